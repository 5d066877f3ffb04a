//! Kernels for the principal components of data with permuted columns or flipped signs.

pub mod flips;
pub mod permute;
pub mod secular;
pub mod sparse;
pub mod swap;
