//! The programs of `examples/` and `benchmarks/` give right answers and sound statistics.

use std::path::Path;

use serde_json::json;

use crate::support::{Run, Toolchain, example, warpsim};

/// Runs a program without races in both modes, which must execute the same instructions, and returns
/// the timed run.
fn in_both_modes(program: &Path) -> Run {
    let timed = warpsim(&[]).run(program);
    let functional = warpsim(&["--mode", "functional"]).run(program);
    timed.assert_correct();
    functional.assert_correct();
    assert_eq!(timed.kernel_names(), functional.kernel_names());
    for (timed, functional) in timed.kernels().iter().zip(functional.kernels()) {
        assert!(timed["cycles"].as_u64() > Some(0), "{timed}");
        assert!(functional["cycles"].is_null(), "{functional}");
        assert!(timed["thread_instructions"].as_u64() > Some(0), "{timed}");
        assert_eq!(
            timed["thread_instructions"],
            functional["thread_instructions"]
        );
    }
    timed
}

macro_rules! examples_with {
    ($module:ident, $toolchain:expr) => {
        mod $module {
            use super::*;

            #[test]
            fn saxpy() {
                let run = in_both_modes(&example($toolchain, "saxpy"));
                let [kernel] = run.kernels() else {
                    panic!("{run}")
                };
                assert_eq!(kernel["name"], "saxpy(int, float, float const*, float*)");
                assert_eq!(kernel["isa"], "ptx");
                assert_eq!(kernel["grid"], json!([4096, 1, 1]));
                assert_eq!(kernel["block"], json!([256, 1, 1]));
            }

            #[test]
            fn matmul() {
                let run = in_both_modes(&example($toolchain, "matmul"));
                assert_eq!(run.kernel_names(), ["matmul_naive", "matmul_tiled"]);
            }

            #[test]
            fn histogram() {
                let run = in_both_modes(&example($toolchain, "histogram"));
                assert_eq!(run.kernel_names(), ["histogram", "sum"]);
            }

            #[test]
            fn tensor_gemm() {
                let run = in_both_modes(&example($toolchain, "tensor_gemm"));
                assert_eq!(run.kernel_names(), ["tensor_gemm"]);
            }
        }
    };
}

examples_with!(cuda13, Toolchain::Cuda13);
examples_with!(cuda12, Toolchain::Cuda12);

#[test]
fn lenet_on_cudnn7() {
    let run = in_both_modes(&Toolchain::Cudnn7.compile("examples/lenet.cpp", &[]));
    let names = run.kernel_names();
    for part in ["convolve_sgemm", "fft2d", "pooling", "gemv", "softmax"] {
        assert!(
            names.iter().any(|name| name.contains(part)),
            "no {part} in {names:#?}"
        );
    }
}

#[test]
fn the_h200_preset_runs_an_example() {
    let run = warpsim(&["--gpu", "h200"]).run(&example(Toolchain::Cuda13, "histogram"));
    run.assert_correct();
    assert_eq!(run.stats.unwrap()["config"]["sm"]["count"], 132);
}

#[test]
fn fewer_sms_take_more_cycles() {
    let matmul = example(Toolchain::Cuda13, "matmul");
    let [few, many] = ["sm.count=8", "sm.count=80"].map(|setting| {
        let run = warpsim(&["--set", setting]).run(&matmul);
        run.assert_correct();
        run.kernels()[1]["cycles"].as_u64().unwrap()
    });
    assert!(few > 4 * many, "{few} cycles on 8 SMs and {many} on 80");
}

#[test]
fn the_speed_benchmark_computes_right_answers() {
    let program = Toolchain::Cuda13.compile("benchmarks/kernels.cu", &[]);
    for kernel in ["compute", "divergent", "shared", "dram"] {
        let run = warpsim(&[]).run_with(&program, &[kernel, "3"]);
        run.assert_correct();
        assert_eq!(run.kernel_names(), [kernel]);
    }
}
