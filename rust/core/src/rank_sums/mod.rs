//! Rank sums of every column for every group, within strata (van Elteren, 1960), with the exact
//! cumulants of their permutation distributions.
//!
//! Each column is sorted once. Zeros are only counted, so a sparse column costs what it stores.

mod columns;
mod design;
mod sort;
mod sums;

pub use columns::{Compressed, Index, Matrix, Number, has_distinct_positions};
pub use design::{Design, Kind, NO_KIND};
pub use sums::{FIELDS, Record};
