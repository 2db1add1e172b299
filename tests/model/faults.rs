//! A kernel that goes wrong says how and where, in both modes; the host's state is not its concern.

use warpsim::exec::{Fault, Launch};

use crate::harness::*;
use crate::workloads::TRIANGLE;

fn describe(fault: &Fault) -> String {
    format!("{fault}\n  help: {}\n", fault.help())
}

/// Runs `instruction`, on line 2, in thread 37 of block 1 alone.
fn in_one_thread(declarations: &str, instruction: &str) -> Launch {
    let body = format!("{SETUP} setp.ne.u32 %p1, %index, 101; @%p1 ret;\n{instruction}");
    launch_of(2, 64, program(declarations, &body))
}

#[test]
fn each_fault_names_its_cause_thread_and_line() {
    let assertion =
        ".extern .func __assertfail(.param .b64 message, .param .b64 file, .param .b32 line,
                     .param .b64 function, .param .b64 size);";
    let large_frame = ".func deep() { .local .b8 frame[100000]; call deep; ret; }";
    let cases = [
        ("", "ld.global.u32 %r1, [%data+1048576];"),
        ("", "mov.u64 %rd1, 0; st.u64 [%rd1], %rd1;"),
        ("", "red.global.add.u32 [%data+-4], 1;"),
        ("", "ld.global.v2.u32 {%r1, %r2}, [%data+4];"),
        ("", "atom.global.add.u32 %r1, [%data+2], 1;"),
        ("", "st.shared.u32 [tile+8192], 1;"),
        ("", "ld.shared.u16 %r1, [tile+1];"),
        ("", ".local .u32 spill[4]; st.local.u32 [spill+16], 1;"),
        ("", "trap;"),
        (
            "",
            "cases: .branchtargets only; brx.idx %thread, cases; only:",
        ),
        ("", "shape: .callprototype _ (); call %data, shape;"),
        (
            "",
            "mov.u64 %rd1, 9; tex.1d.v4.u32.s32 {%r1, %r2, %r3, %r4}, [%rd1, {%thread}];",
        ),
        (TRIANGLE, "call (%r1), triangle, (5000);"),
        (large_frame, "call deep;"),
        (
            assertion,
            // The strings are "x<1", "a.cu" and "f".
            "st.global.v4.u32 [%data], {0x313c78, 0x75632e61, 0, 0x66}; \
             add.u64 %rd1, %data, 4; add.u64 %rd2, %data, 12; \
             call __assertfail, (%data, %rd1, 12, %rd2, 1);",
        ),
    ];
    let report = cases.map(|(declarations, instruction)| {
        let fault = outcome(&in_one_thread(declarations, instruction), 0).expect_err(instruction);
        format!("{instruction}\n  {}", describe(&fault))
    });
    insta::assert_snapshot!(report.join("\n"));
}

#[test]
fn a_deadlock_says_who_waits_where() {
    let barriers =
        "setp.lt.u32 %p1, %thread, 64; @%p1 bra other;\n bar.sync 0; ret;\n other: bar.sync 1;";
    let members = "setp.lt.u32 %p1, %thread, 8; @%p1 bra other;\n bar.sync 0; ret;\n other: bar.warp.sync -1;";
    let report = [launch(1, 96, barriers), launch(1, 32, members)].map(|launch| {
        // The thread that is blamed is the last to arrive, and that depends on the mode.
        let timed = Bench::new(&small(&[])).try_timed(&launch).unwrap_err();
        let functional = Bench::new(&small(&[])).functional(&launch).unwrap_err();
        assert_eq!(timed.kind, functional.kind);
        describe(&functional)
    });
    insta::assert_snapshot!(report.join("\n"));
}

#[test]
fn a_lane_that_is_switched_off_may_hold_any_address() {
    let body =
        "setp.eq.u32 %p1, %thread, 5; selp.u64 %rd1, %data, 3, %p1; @%p1 st.global.u32 [%rd1], 9;
                @%p1 ld.u32 %r1, [%rd1]; @%p1 red.global.add.u32 [%rd1], %r1;";
    assert_eq!(results(32, 1, body), [18]);
}

#[test]
fn a_fault_names_its_kernel_and_leaves_the_gpu_as_new() {
    let (config, store) = (small(&[]), launch(2, 32, "st.global.u32 [%own], 1;"));
    let mut bench = Bench::new(&config);
    bench.gpu.start(7, launch(1, 32, "nanosleep.u32 9000;"));
    bench
        .gpu
        .start(8, launch(1, 32, "ld.global.u32 %r1, [%own]; trap;"));
    let (id, _) = bench
        .gpu
        .advance(&mut bench.memory, &bench.workers, None)
        .unwrap_err();
    assert_eq!((id, bench.gpu.is_idle()), (8, true));
    assert_eq!(bench.cycles(&store), cycles(&config, &store));
}

#[cfg(target_arch = "x86_64")]
#[test]
fn the_hosts_rounding_and_flushing_reach_no_kernel_and_are_left_as_they_were() {
    use warpsim::exec::Workers;

    /// Rounds up, and flushes subnormal inputs and results; all exceptions are masked.
    const ODD: u32 = 0x1f80 | 0x4000 | 0x8040;
    const STATUS_FLAGS: u32 = 0x3f;
    fn swap_control_register(new: u32) -> u32 {
        let mut old = 0;
        // SAFETY: this is what a C program may do before it calls the simulator, and the test itself
        // does no floating-point arithmetic until it has restored the register.
        unsafe { std::arch::asm!("stmxcsr [{}]", "ldmxcsr [{}]", in(reg) &mut old, in(reg) &new) };
        old
    }

    let body = "add.rn.f32 %f1, 0f3F800000, 0f30000000; mul.rn.f32 %f2, 0f00000004, 0f3F000000;
                mad.wide.u32 %rd1, %index, 8, %data; st.global.v2.f32 [%rd1], {%f1, %f2};";
    let (kernel, config) = (launch(8, 1, body), small(&["sm.count=8"]));
    for (threads, timed) in [(1, true), (1, false), (3, true), (3, false)] {
        let mut bench = Bench {
            workers: Workers::new(threads),
            ..Bench::new(&config)
        };
        let standard = swap_control_register(ODD);
        let ran = if timed {
            bench.try_timed(&kernel).is_ok()
        } else {
            bench.functional(&kernel).is_ok()
        };
        let left = swap_control_register(standard);
        assert_eq!((ran, left & !STATUS_FLAGS), (true, ODD));
        assert_eq!(bench.words(16), [0x3f80_0000, 2].repeat(8));
    }
}
