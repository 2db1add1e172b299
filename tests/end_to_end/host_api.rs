//! The ways a program reaches the simulator: preloading, `dlopen`, host threads, streams and events.

use crate::support::{Toolchain, example, program, warpsim};

#[test]
fn plain_preloading_gives_the_same_cycles_as_the_launcher() {
    let histogram = example(Toolchain::Cuda13, "histogram");
    let script = r#"eval "$("$1" env)"; WARPSIM_OUT=out "$2""#;
    let preloaded = warpsim(&[]).shell(script, &histogram);
    preloaded.assert_correct();
    assert_eq!(preloaded.kernel_names(), ["histogram", "sum"]);
    let launched = warpsim(&[]).run(&histogram);
    assert_eq!(
        preloaded.kernels()[1]["cycles"],
        launched.kernels()[1]["cycles"]
    );
}

fn open_library(host: Toolchain, library: Toolchain) {
    let library = library.compile("tests/programs/plugin.cu", &["-shared", "-Xcompiler=-fPIC"]);
    let arguments = ["open", library.to_str().unwrap()];
    let run = warpsim(&[]).run_with(&program(host, "host"), &arguments);
    run.assert_correct();
    assert_eq!(run.kernel_names(), ["first_kernel", "reverse_bits"]);
}

#[test]
fn a_library_opened_with_dlopen() {
    open_library(Toolchain::Cuda13, Toolchain::Cuda13);
}

#[test]
fn a_cuda12_library_in_a_cuda13_program() {
    open_library(Toolchain::Cuda13, Toolchain::Cuda12);
}

#[test]
fn several_host_threads() {
    for mode in ["timing", "functional"] {
        let run = warpsim(&["--mode", mode]).run(&program(Toolchain::Cuda13, "host_threads"));
        run.assert_correct();
        assert_eq!(run.kernel_names(), ["advance"; 40]);
    }
}

#[test]
fn events_measure_simulated_time_and_streams_overlap() {
    let run = warpsim(&[]).run(&program(Toolchain::Cuda13, "streams"));
    run.assert_correct();
    // Each of two kernels spins for 120,000 cycles, which is 100 microseconds at 1,200 MHz.
    assert!(
        (200.0..215.0).contains(&run.figure("one_stream_microseconds")),
        "{run}"
    );
    assert!(
        (100.0..115.0).contains(&run.figure("two_streams_microseconds")),
        "{run}"
    );
}

#[test]
fn streams_keep_their_order_in_functional_mode() {
    let streams = program(Toolchain::Cuda13, "streams");
    warpsim(&["--mode", "functional"])
        .run(&streams)
        .assert_correct();
}

#[test]
fn the_program_keeps_its_output_and_exit_status() {
    let run = warpsim(&[]).run(&program(Toolchain::Cuda13, "host"));
    assert_eq!(run.stdout, "first kernel: correct\n");
    assert_eq!(run.status.code(), Some(2), "{run}");
    assert_eq!(run.stats.unwrap()["exit_status"], 2);
}

#[test]
fn the_log_shows_launches_and_on_request_calls() {
    let saxpy = example(Toolchain::Cuda13, "saxpy");
    for (setting, calls) in [("launches", false), ("calls", true)] {
        let script =
            format!(r#"WARPSIM_LOG={setting} "$1" run --mode functional --out out -- "$2""#);
        let run = warpsim(&[]).shell(&script, &saxpy);
        run.assert_correct();
        assert!(
            run.stderr.contains("warpsim: finished saxpy("),
            "{}",
            run.stderr
        );
        assert_eq!(run.stderr.contains("warpsim: cudaMalloc\n"), calls);
    }
}
