//! The numeric kernels of nullstraw. Nothing here knows about Python.

pub mod coarse;
pub mod correlation;
pub mod groups;
pub mod jackstraw;
pub mod kmeans;
pub mod leiden;
pub mod margins;
pub mod medoids;
pub mod mixture;
pub mod parallel;
pub mod pca;
pub mod rank_sums;
pub mod ranks;
pub mod rng;
pub mod rows;
pub mod shuffle;
pub mod simd;
pub mod subsets;
