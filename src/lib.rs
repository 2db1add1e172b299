//! A GPU that runs CUDA kernels and counts their cycles.

pub mod exec;
pub mod preload;
