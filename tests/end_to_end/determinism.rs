//! Output bits, cycles and counters are the same on any number of host threads, even with races.

use serde_json::Value;

use crate::support::{Toolchain, program, warpsim};

fn without_host_times(value: &Value) -> Value {
    match value {
        Value::Object(fields) => {
            let kept = fields.iter().filter(|(key, _)| !key.ends_with("seconds"));
            kept.map(|(key, field)| (key.clone(), without_host_times(field)))
                .collect()
        }
        Value::Array(items) => items.iter().map(without_host_times).collect(),
        other => other.clone(),
    }
}

fn assert_repeatable(name: &str, mode: &str) {
    let program = program(Toolchain::Cuda13, name);
    let outcome = |threads| {
        let run = warpsim(&["--mode", mode, "--threads", threads]).run(&program);
        run.assert_correct();
        let kernels: Vec<_> = run.kernels().iter().map(without_host_times).collect();
        assert!(!kernels.is_empty(), "{run}");
        (run.stdout, kernels)
    };
    let first = outcome("1");
    for threads in ["1", "2", "5"] {
        assert_eq!(outcome(threads), first, "on {threads} threads");
    }
}

#[test]
fn races_in_timing_mode() {
    assert_repeatable("races", "timing");
}

#[test]
fn races_in_functional_mode() {
    assert_repeatable("races", "functional");
}

#[test]
fn spinning_threads() {
    assert_repeatable("progress", "timing");
}

/// Pinned memory is among these, and its address must not follow the host's randomised layout.
#[test]
fn every_state_space() {
    assert_repeatable("spaces", "timing");
}

#[test]
fn streams_and_events() {
    assert_repeatable("streams", "timing");
}
