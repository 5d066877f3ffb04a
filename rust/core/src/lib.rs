//! The numeric kernels of nullstraw. Nothing here knows about Python.

pub mod correlation;
pub mod margins;
pub mod parallel;
pub mod ranks;
pub mod rng;
pub mod shuffle;
pub mod jackstraw;
pub mod kmeans;
pub mod medoids;
pub mod parallel;
pub mod rng;
pub mod rows;
pub mod simd;
pub mod subsets;
