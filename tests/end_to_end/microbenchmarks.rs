//! The TITAN V model, measured from within by `benchmarks/micro`, matches the real card.
//!
//! The figures are the Accel-Sim project's microbenchmark results for that card, but for DRAM's
//! latency: its 313 cycles are too low beside the other published measurements.

use crate::support::{Toolchain, warpsim};

fn assert_within_a_tenth(source: &str, published: &[(&str, f64)]) {
    let run = warpsim(&["--gpu", "titan-v"]).run(&Toolchain::Cuda13.compile(source, &[]));
    assert!(run.status.success(), "{run}");
    let misses: Vec<_> = published
        .iter()
        .filter(|&&(name, figure)| !(0.9..=1.1).contains(&(run.figure(name) / figure)))
        .collect();
    assert!(
        misses.is_empty(),
        "over 10% from {misses:?}:\n{}",
        run.stdout
    );
}

#[test]
fn latencies_in_cycles() {
    assert_within_a_tenth(
        "benchmarks/micro/latency.cu",
        &[
            ("fp32_latency", 4.0),
            ("int32_latency", 4.0),
            ("fp16_latency", 6.0),
            ("fp64_latency", 8.0),
            ("special_function_latency", 21.0),
            ("wmma_latency", 35.0),
            ("shared_latency", 27.0),
            ("l1_latency", 34.0),
            ("l2_latency", 211.0),
            ("dram_latency", 420.0),
            ("atomic_latency", 244.0),
        ],
    );
}

#[test]
fn bandwidths_in_bytes_a_cycle() {
    assert_within_a_tenth(
        "benchmarks/micro/bandwidth.cu",
        &[("l2_bandwidth", 1375.0), ("dram_bandwidth", 446.0)],
    );
}
