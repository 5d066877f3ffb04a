//! The numeric kernels of nullstraw. Nothing here knows about Python.

pub mod correlation;
pub mod parallel;
pub mod rng;
pub mod shuffle;
pub mod simd;
