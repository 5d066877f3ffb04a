//! Brings together the rows that are placed by the same fits, so that they can fill vector lanes.

use std::ops::Range;

use super::FOLDS;
use super::lanes::TILE;
use crate::rows::Rows;

/// Indices in the order of their groups and folds.
pub struct Sorted {
    indices: Vec<u32>,
    ends: Vec<usize>,
}

impl Sorted {
    /// `key` gives an index's group and fold. Those with a group of `k` or more are left out.
    pub fn new(indices: Range<usize>, k: usize, key: impl Fn(usize) -> (u32, u8)) -> Self {
        let bucket = |index| {
            let (group, fold) = key(index);
            k.min(group as usize) * FOLDS + usize::from(fold)
        };
        let mut ends = vec![0; (k + 1) * FOLDS];
        indices.clone().for_each(|index| ends[bucket(index)] += 1);
        let mut start = 0;
        for count in &mut ends {
            start += std::mem::replace(count, start);
        }
        let mut sorted = vec![0; indices.len()];
        for index in indices {
            let end = &mut ends[bucket(index)];
            sorted[*end] = index as u32;
            *end += 1;
        }
        ends.truncate(k * FOLDS);
        Self {
            indices: sorted,
            ends,
        }
    }

    /// Each group and fold that has any indices, with them.
    pub fn iter(&self) -> impl Iterator<Item = (usize, usize, &[u32])> {
        let ranges = [0].iter().chain(&self.ends).zip(&self.ends).enumerate();
        let filled = ranges.filter(|(_, (start, end))| start < end);
        filled.map(|(n, (&start, &end))| (n / FOLDS, n % FOLDS, &self.indices[start..end]))
    }
}

/// Up to a tile of rows. The last one fills the other slots.
#[inline(always)]
pub fn rows_of<'a>(rows: Rows<'a>, chosen: &[u32]) -> [&'a [f64]; TILE] {
    std::array::from_fn(|slot| rows.row(chosen[slot.min(chosen.len() - 1)] as usize))
}
