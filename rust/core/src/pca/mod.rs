//! Kernels for the principal components of data with permuted columns.

pub mod permute;
pub mod secular;
pub mod sparse;
pub mod swap;
