//! The few lines that end a run: where the cycles went, and why.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;

use anstyle::Style;

use super::record::ratio;
use super::text::{clipped, duration, grouped, launches, short_name, short_names, size};
use super::{Counters, KernelRecord, Stats};
use crate::config::{Hertz, Mode};
use crate::diagnostic::{print_to_stderr, stderr_has_colour};

const WIDTH: usize = 100;
const KERNEL_ROWS: usize = 10;
const FAILURE_ROWS: usize = 5;
const SECTOR: u64 = 32;

/// Prints the summary to standard error.
pub fn print_summary(stats: &Stats, file: &Path) {
    let here = std::env::current_dir().unwrap_or_default();
    let file = file.strip_prefix(here).unwrap_or(file);
    print_to_stderr(&format!("\n{}", summary(stats, file, stderr_has_colour())));
}

/// The summary of a run whose results are in `file`, at most 100 columns wide.
pub fn summary(stats: &Stats, file: &Path, colour: bool) -> String {
    let mut page = Page {
        text: String::new(),
        colour,
    };
    let total = Total::of(&stats.kernels);
    page.heading(&headline(stats, &total));
    if !stats.kernels.is_empty() {
        kernels(&mut page, stats);
    }
    if total.cycles > 0 {
        page.line("");
        page.line(&format!(
            "  stalls    {}",
            stalls(&total.counters, WIDTH - 12)
        ));
        memory(&mut page, &total.counters);
    }
    failures(&mut page, stats);
    if !stats.run.notices.is_empty() {
        page.line("");
        stats
            .run
            .notices
            .iter()
            .for_each(|notice| page.line(&format!("  note: {notice}")));
    }
    // Never clipped: the path is there to be copied.
    page.text + &format!("\n  results: {}\n", file.display())
}

struct Page {
    text: String,
    colour: bool,
}

impl Page {
    fn line(&mut self, line: &str) {
        self.text += &format!("{}\n", clipped(line.trim_end(), WIDTH));
    }

    fn heading(&mut self, line: &str) {
        let style = if self.colour {
            Style::new().bold()
        } else {
            Style::new()
        };
        self.text += &format!("{style}{}{style:#}\n", clipped(line.trim_end(), WIDTH));
    }
}

/// The sum of some launches.
#[derive(Default)]
struct Total {
    launches: u64,
    cycles: u64,
    warp_instructions: u64,
    thread_instructions: u64,
    host_seconds: f64,
    /// Achieved occupancy times the active SM cycles that it held for.
    occupied: f64,
    counters: Counters,
}

impl Total {
    fn of<'a>(kernels: impl IntoIterator<Item = &'a KernelRecord>) -> Self {
        let mut total = Self::default();
        for kernel in kernels {
            let counters = kernel.counters.unwrap_or_default();
            total.launches += 1;
            total.cycles += kernel.cycles.unwrap_or(0);
            total.warp_instructions += kernel.warp_instructions;
            total.thread_instructions += kernel.thread_instructions;
            total.host_seconds += kernel.host_seconds;
            total.occupied +=
                kernel.occupancy.achieved.unwrap_or(0.0) * counters.sm.active_cycles as f64;
            total.counters += &counters;
        }
        total
    }
}

fn headline(stats: &Stats, total: &Total) -> String {
    let gpu = stats.run.config["name"].as_str().unwrap_or("the GPU");
    if total.launches == 0 {
        return format!("warpsim: no kernel ran to its end on {gpu}");
    }
    let clock = stats.run.config["clock"]["sm"]
        .as_str()
        .and_then(|text| text.parse().ok());
    let time = clock.and_then(|Hertz(hertz)| ratio(total.cycles, hertz));
    let cycles = match time {
        _ if total.cycles == 0 => "not timed".to_owned(),
        Some(time) => {
            format!("{} cycles ({})", grouped(total.cycles), duration(time))
        }
        None => format!("{} cycles", grouped(total.cycles)),
    };
    let (count, host) = (launches(total.launches), duration(total.host_seconds));
    format!("warpsim: {count} on {gpu}, {cycles}, simulated in {host}")
}

fn kernels(page: &mut Page, stats: &Stats) {
    let mut by_name: BTreeMap<&str, Vec<&KernelRecord>> = BTreeMap::new();
    for kernel in &stats.kernels {
        by_name.entry(&kernel.info.name).or_default().push(kernel);
    }
    let mut groups: Vec<_> = by_name
        .into_iter()
        .map(|(name, all)| (name, Total::of(all.iter().copied()), all))
        .collect();
    groups.sort_by_key(|(_, total, _)| Reverse((total.cycles, total.warp_instructions)));
    // A row that stands for a single other kernel would save nothing.
    let shown = if groups.len() <= KERNEL_ROWS + 1 {
        groups.len()
    } else {
        KERNEL_ROWS
    };
    let rest = groups.split_off(shown);

    let timed = stats.run.mode == Mode::Timing;
    let names: Vec<_> = groups.iter().map(|&(name, ..)| name).collect();
    let names = short_names(&names, if timed { 32 } else { 44 });
    let totals = groups.into_iter().map(|(_, total, _)| total);
    let mut rows: Vec<_> = names.into_iter().zip(totals).collect();
    if !rest.is_empty() {
        let total = Total::of(rest.iter().flat_map(|(_, _, all)| all.iter().copied()));
        rows.push((format!("({} other kernels)", rest.len()), total));
    }

    let header: &[&str] = if timed {
        &["launches", "cycles", "IPC", "occupancy"]
    } else {
        &["launches", "warp instructions", "thread instructions"]
    };
    let mut table = vec![(
        "kernel",
        header.iter().map(|&title| title.to_owned()).collect(),
    )];
    table.extend(
        rows.iter()
            .map(|(name, total)| (name.as_str(), figures(total, timed))),
    );
    let lines = aligned(&table);

    page.line("");
    page.heading(&format!(
        "{}  {}",
        lines[0],
        if timed { "top stalls" } else { "" }
    ));
    for (line, (_, total)) in lines[1..].iter().zip(&rows) {
        let room = WIDTH.saturating_sub(line.chars().count() + 2);
        page.line(&format!(
            "{line}  {}",
            stalls(&total.counters, room.min(40))
        ));
    }
}

fn figures(total: &Total, timed: bool) -> Vec<String> {
    if !timed {
        let counts = [
            total.launches,
            total.warp_instructions,
            total.thread_instructions,
        ];
        return counts.map(grouped).into();
    }
    let active = total.counters.sm.active_cycles;
    let ipc = ratio(total.warp_instructions, total.cycles);
    vec![
        grouped(total.launches),
        ipc.map_or("-".to_owned(), |_| grouped(total.cycles)),
        ipc.map_or("-".to_owned(), |ipc| {
            format!("{ipc:.*}", if ipc < 10.0 { 2 } else { 1 })
        }),
        percent((active > 0).then(|| total.occupied / active as f64)),
    ]
}

/// Lines of one length, with labels to the left and figures to the right of their columns.
fn aligned(table: &[(&str, Vec<String>)]) -> Vec<String> {
    let labels = table
        .iter()
        .map(|(label, _)| label.chars().count())
        .max()
        .unwrap_or(0);
    let line = |(label, cells): &(&str, Vec<String>)| {
        let mut line = format!("  {label:<labels$}");
        for (column, cell) in cells.iter().enumerate() {
            let width = table
                .iter()
                .map(|(_, cells)| cells[column].len())
                .max()
                .unwrap_or(0);
            line += &format!("  {cell:>width$}");
        }
        line
    };
    table.iter().map(line).collect()
}

/// The commonest reasons for which warps did not issue, as shares of all their cycles.
fn stalls(counters: &Counters, room: usize) -> String {
    let mut reasons = counters.stalls.entries();
    let all: u64 = reasons.iter().map(|&(_, _, cycles)| cycles).sum();
    reasons.retain(|&(name, _, cycles)| name != "selected" && cycles > 0 && cycles >= all / 100);
    reasons.sort_by_key(|&(_, _, cycles)| Reverse(cycles));
    let mut text = String::new();
    for (name, _, cycles) in reasons {
        let separator = if text.is_empty() { "" } else { ", " };
        let item = format!(
            "{separator}{} {}",
            name.replace('_', " "),
            percent(ratio(cycles, all))
        );
        if text.len() + item.len() > room {
            break;
        }
        text += &item;
    }
    text
}

fn memory(page: &mut Page, counters: &Counters) {
    let Counters {
        shared,
        constant,
        l1,
        crossbar,
        l2,
        dram,
        ..
    } = counters;
    let cache = |read: u64, written: u64, atomic: u64, hits: u64| {
        let [a, b, c] = [read, written, atomic].map(|sectors| size(sectors * SECTOR));
        vec![a, b, c, percent(ratio(hits, read))]
    };
    let link = |read: u64, written: u64, hits: String| {
        vec![size(read), size(written), String::new(), hits]
    };
    let row_hits = percent(ratio(dram.row_hits, dram.row_hits + dram.row_misses));
    let lines = aligned(&[
        (
            "memory",
            ["read", "written", "atomic", "hit rate"]
                .map(String::from)
                .into(),
        ),
        (
            "L1",
            cache(
                l1.read_sectors,
                l1.write_sectors,
                l1.atomic_sectors,
                l1.read_hits,
            ),
        ),
        (
            "crossbar",
            link(crossbar.reply_bytes, crossbar.request_bytes, String::new()),
        ),
        (
            "L2",
            cache(
                l2.read_sectors,
                l2.write_sectors,
                l2.atomic_sectors,
                l2.read_hits,
            ),
        ),
        ("DRAM", link(dram.read_bytes, dram.write_bytes, row_hits)),
    ]);
    page.line("");
    page.heading(&lines[0]);
    lines[1..].iter().for_each(|line| page.line(line));
    if shared.requests > 0 {
        let [requests, conflicts] = [shared.requests, shared.bank_conflicts].map(grouped);
        page.line(&format!(
            "  shared    {requests} requests, {conflicts} bank conflicts"
        ));
    }
    if constant.accesses > 0 {
        let hits = percent(ratio(constant.hits, constant.accesses));
        page.line(&format!(
            "  constant  {} reads, {hits} hit",
            grouped(constant.accesses)
        ));
    }
}

fn failures(page: &mut Page, stats: &Stats) {
    let failed = &stats.run.failed_launches;
    if failed.is_empty() {
        return;
    }
    let mut by_name: BTreeMap<&str, (u64, &str)> = BTreeMap::new();
    for launch in failed {
        by_name.entry(&launch.name).or_insert((0, &launch.error)).0 += 1;
    }
    page.line("");
    page.heading(&format!("  {} failed", launches(failed.len() as u64)));
    for (name, (count, error)) in by_name.iter().take(FAILURE_ROWS) {
        let times = if *count > 1 {
            format!(" ({count} times)")
        } else {
            String::new()
        };
        let error = error.lines().next().unwrap_or("");
        page.line(&format!("  {}{times}: {error}", short_name(name, 44)));
    }
    if by_name.len() > FAILURE_ROWS {
        page.line(&format!("  (and {} more)", by_name.len() - FAILURE_ROWS));
    }
}

fn percent(fraction: Option<f64>) -> String {
    fraction.map_or("-".to_owned(), |fraction| {
        format!("{:.0}%", fraction * 100.0)
    })
}
