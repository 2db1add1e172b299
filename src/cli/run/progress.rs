//! A line at the foot of the terminal that shows how far a long run has come.
//!
//! The program writes to the same terminal without our knowing. So the last row is taken out of
//! the scrolling region, where the program's output can neither garble it nor be erased by it.

use std::io::{IsTerminal, stderr};
use std::time::{Duration, Instant};

use nix::unistd::{getpgrp, tcgetpgrp};
use terminal_size::{Height, Width, terminal_size_of};
use warpsim::diagnostic::print_to_stderr;
use warpsim::stats::text::{clipped, duration, grouped, launches, short_name};
use warpsim::stats::{Entry, Folder, JournalReader};

const INTERVAL: Duration = Duration::from_millis(250);
/// Shorter runs are over before anyone wonders.
const QUIET: Duration = Duration::from_secs(1);

const SAVE_CURSOR: &str = "\x1b7";
const RESTORE_CURSOR: &str = "\x1b8";
/// Scrolls if the cursor is in the last row, and leaves it where it was in the text.
const MAKE_ROOM: &str = "\x1bD\x1bM";
const SCROLL_EVERYTHING: &str = "\x1b[r";
const ERASE_ROW: &str = "\x1b[2K";

/// The progress line, and the totals behind it.
pub struct Progress {
    enabled: bool,
    journals: JournalReader,
    started: Instant,
    launches: u64,
    cycles: u64,
    last_kernel: String,
    /// The row that the line holds.
    row: Option<u16>,
}

impl Progress {
    pub fn new(folder: &Folder) -> Self {
        Self {
            enabled: stderr().is_terminal() && anstyle_query::term_supports_color(),
            journals: JournalReader::new(&folder.journals()),
            started: Instant::now(),
            launches: 0,
            cycles: 0,
            last_kernel: String::new(),
            row: None,
        }
    }

    /// How often to call [`Progress::draw`], if at all.
    pub fn interval(&self) -> Option<Duration> {
        self.enabled.then_some(INTERVAL)
    }

    pub fn draw(&mut self) {
        let in_foreground = tcgetpgrp(stderr()) == Ok(getpgrp());
        if !self.enabled || !in_foreground || self.started.elapsed() < QUIET {
            return;
        }
        let Some((Width(columns), Height(rows @ 3..))) = terminal_size_of(stderr()) else {
            return;
        };
        let line = clipped(&self.line(), usize::from(columns).saturating_sub(1));
        if self.row != Some(rows) {
            self.erase();
            print_to_stderr(&format!(
                "{MAKE_ROOM}{SAVE_CURSOR}\x1b[1;{}r{RESTORE_CURSOR}",
                rows - 1
            ));
            self.row = Some(rows);
        }
        print_to_stderr(&format!(
            "{SAVE_CURSOR}\x1b[{rows};1H{ERASE_ROW}{line}{RESTORE_CURSOR}"
        ));
    }

    /// Gives the whole terminal back.
    pub fn erase(&mut self) {
        if let Some(row) = self.row.take() {
            print_to_stderr(&format!(
                "{SAVE_CURSOR}{SCROLL_EVERYTHING}\x1b[{row};1H{ERASE_ROW}{RESTORE_CURSOR}"
            ));
        }
    }

    fn line(&mut self) -> String {
        // A journal that cannot be read is reported at the end of the run.
        let _ = self.journals.read(|entry| {
            if let Entry::Kernel(kernel) = entry {
                self.launches += 1;
                self.cycles += kernel.cycles.unwrap_or(0);
                self.last_kernel = kernel.info.name;
            }
        });
        let elapsed = duration(self.started.elapsed().as_secs_f64());
        let mut line = format!("warpsim: {elapsed}, {} done", launches(self.launches));
        if self.cycles > 0 {
            line += &format!(", {} cycles", grouped(self.cycles));
        }
        if self.launches > 0 {
            line += &format!(", last {}", short_name(&self.last_kernel, 40));
        }
        line
    }
}
