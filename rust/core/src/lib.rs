//! The numeric kernels of nullstraw. Nothing here knows about Python.

pub mod parallel;
pub mod rng;
pub mod simd;
