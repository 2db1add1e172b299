//! Lowering, execution and timing, on hand-written PTX and without a CUDA toolchain.

mod caches;
mod determinism;
mod divergence;
mod faults;
mod harness;
mod launches;
mod limits;
mod lowering;
mod ordering;
mod pipeline;
mod random_programs;
mod workloads;
