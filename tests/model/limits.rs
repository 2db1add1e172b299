//! Every queue is finite, and every link and clock can be the bottleneck.

use warpsim::exec::Launch;

use crate::harness::*;

const LINES: u64 = 256;

/// Eight warps that together ask for `LINES` lines, and only then use them.
fn stream() -> Launch {
    let loads = (0..LINES / 8).map(|at| format!("ld.global.u32 %r{at}, [%own+{}];", 1024 * at));
    let uses = (0..LINES / 8).map(|at| format!("not.b32 %r{at}, %r{at};"));
    launch(1, 256, &loads.chain(uses).collect::<String>())
}

#[test]
fn a_smaller_queue_or_slower_clock_slows_a_stream_of_loads() {
    let stream = stream();
    let before = cycles(&small(&[]), &stream);
    for change in [
        "l1.miss_entries=4",
        "crossbar.queue=4",
        "l2.miss_entries=1",
        "clock.crossbar=125 MHz",
        "clock.l2=125 MHz",
        "clock.dram=125 MHz",
        "crossbar.reply_width=8 B",
        "l2.width=2 B",
        "dram.bus_width=2 B",
    ] {
        let after = cycles(&small(&[change]), &stream);
        assert!(after > 2 * before, "{change}: {before} to {after} cycles");
    }
}

#[test]
fn a_faster_sm_clock_makes_memory_take_more_of_its_cycles() {
    let [slow, fast] =
        ["clock.sm=1000 MHz", "clock.sm=2000 MHz"].map(|clock| cycles(&small(&[clock]), &stream()));
    assert!(fast > slow * 3 / 2 && fast <= slow * 2, "{slow} and {fast}");
}

#[test]
fn a_dram_bound_stream_runs_at_the_rate_of_the_bus() {
    let config = small(&["l2.slices=1", "dram.channels=1", "dram.bus_width=4 B"]);
    let (on_the_bus, cycles) = (LINES * 128 / (2 * 4), cycles(&config, &stream()));
    assert!(
        (on_the_bus..on_the_bus * 5 / 4).contains(&cycles),
        "{cycles}"
    );
}

#[test]
fn refresh_takes_its_share_of_the_bus() {
    let bound = ["l2.slices=1", "dram.channels=1", "dram.bus_width=4 B"];
    let half = [
        "dram.refresh_interval=400 cycles",
        "dram.refresh_latency=200 cycles",
    ];
    let without = cycles(&small(&bound), &stream());
    let with = cycles(&small(&[&bound[..], &half].concat()), &stream());
    assert!(with > without * 3 / 2, "{without} to {with} cycles");
}

#[test]
fn with_one_miss_entry_each_line_waits_for_the_one_before() {
    let config = small(&["l1.miss_entries=1"]);
    let (mut bench, stream) = (Bench::new(&config), stream());
    bench.cycles(&stream);
    // A cycle to leave, there and back, four in the slice of which the last counts as latency, and
    // four through the SM's port.
    let round_trip = u64::from(1 + 2 * config.crossbar.latency.0 + 3 + config.l2.latency.0 + 4);
    assert_eq!(
        bench.counters(&stream).l1.blocked_cycles,
        (LINES - 1) * (round_trip - 1)
    );
}

#[test]
fn a_full_memory_queue_holds_up_the_arithmetic_behind_it() {
    // Each of the loads takes 32 passes, and the arithmetic could run meanwhile.
    let body = format!(
        "st.shared.u32 [tile], 0; mul.lo.u32 %r1, %thread, 128; {} {}",
        "ld.shared.u32 %r2, [%r1];".repeat(8),
        "add.f32 %f1, %f1, %f1;".repeat(100)
    );
    let [roomy, tight] = ["sm.memory_queue=8", "sm.memory_queue=1"].map(|queue| {
        let config = small(&[queue, "shared.banks=32"]);
        Bench::new(&config)
            .try_timed(&launch(1, 32, &body))
            .unwrap()
    });
    // The first starts at once, and the second takes its place. The other six each wait for 32
    // passes, but for the cycle in which they issue and, for the first of them, one that has gone by.
    let waited = 6 * 31;
    assert_eq!(roomy.counters.stalls.memory_queue, 0);
    assert_eq!(tight.counters.stalls.memory_queue, waited);
    assert_eq!(tight.end - roomy.end, waited);
}

#[test]
fn dram_finds_row_hits_only_as_far_as_it_looks_ahead() {
    // The loads alternate between two rows of one bank.
    let load = |line| {
        format!(
            "ld.global.u32 %r1, [%own+{}];",
            line % 2 * 2048 + line / 2 * 128
        )
    };
    let alternating = launch(1, 32, &(0..32).map(load).collect::<String>());
    let run = |changes: &[&str]| {
        let one_bank = [
            "l2.slices=1",
            "dram.channels=1",
            "dram.banks=1",
            "dram.row_size=2 KiB",
        ];
        let config = small(&[&one_bank, changes].concat());
        let finished = Bench::new(&config).try_timed(&alternating).unwrap();
        (finished.counters.dram.row_hits, finished.end)
    };
    let (hits, reordered) = run(&["dram.scheduler=first-ready", "dram.queue=64"]);
    assert!(hits >= 24, "{hits}");
    for change in ["dram.queue=1", "dram.scheduler=first-come"] {
        let (hits, in_order) = run(&[change]);
        assert_eq!(hits, 0, "{change}");
        assert!(
            in_order > 2 * reordered,
            "{change}: {reordered} to {in_order}"
        );
    }
}
