//! The pair line: one piece of geometry for "are these two clusters distinct?" and "which side is
//! this row on?". docs/split.md and docs/membership.md describe the method.
//!
//! Nothing here is random but the synthetic rows: the folds are a fixed function of position.

pub mod borders;
pub(crate) mod cholesky;
mod kinds;
mod lanes;
mod line;
pub mod neighbours;
mod pooled;
mod sample;
pub mod spread;
pub mod synthetic;
mod tiles;
mod tube;
pub mod valley;
pub mod verdicts;

use rayon::prelude::*;

use crate::parallel::{Cancelled, Context};
pub use sample::{Core, REACH};

/// A row is always placed by a fit to the other folds. A cluster needs a row for each fold.
pub const FOLDS: usize = 5;
const PIECE_ROWS: usize = 4096;

/// The rows of each of `k` groups, in ascending order. Labels of `k` or more are in no group.
pub fn members_of(labels: &[u32], k: usize) -> Vec<Vec<u32>> {
    let mut members = vec![Vec::new(); k];
    for (row, &label) in labels.iter().enumerate() {
        if let Some(rows) = members.get_mut(label as usize) {
            rows.push(row as u32);
        }
    }
    members
}

/// The fold of the member at `position`. Each run of `FOLDS` members covers all the folds, from a
/// scrambled start, so that no order of the rows can bias a fold.
#[inline(always)]
fn fold_of(position: usize, repeat: usize) -> usize {
    (position + scramble(position / FOLDS + (repeat << 32))) % FOLDS
}

/// The fold of each of `n_rows` rows.
fn folds_of(groups: &[Vec<u32>], n_rows: usize) -> Vec<u8> {
    let mut folds = vec![0; n_rows];
    for (position, &row) in groups.iter().flat_map(|members| members.iter().enumerate()) {
        folds[row as usize] = fold_of(position, 0) as u8;
    }
    folds
}

#[inline(always)]
fn scramble(number: usize) -> usize {
    let mixed = (number as u64 + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    ((mixed ^ mixed >> 29).wrapping_mul(0xBF58_476D_1CE4_E5B9) >> 40) as usize
}

/// The value that a share `level` of `values` lie below. It reorders them.
fn quantile(values: &mut [f64], level: f64) -> Option<f64> {
    let rank = (level * values.len() as f64) as usize;
    (!values.is_empty()).then(|| *values.select_nth_unstable_by(rank, f64::total_cmp).1)
}

/// Two columns of `count` entries, which `work(first index, its part of each)` fills in pieces.
fn in_pieces<T: Send + Clone + Default, U: Send + Clone + Default>(
    count: usize,
    context: &Context,
    work: impl Fn(usize, &mut [T], &mut [U]) + Sync,
) -> Result<(Vec<T>, Vec<U>), Cancelled> {
    let (mut first, mut second) = (vec![T::default(); count], vec![U::default(); count]);
    let pieces = (first.par_chunks_mut(PIECE_ROWS)).zip(second.par_chunks_mut(PIECE_ROWS));
    pieces
        .enumerate()
        .try_for_each(|(piece, (first, second))| {
            work(piece * PIECE_ROWS, first, second);
            context.check()
        })?;
    Ok((first, second))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_run_of_members_covers_the_folds() {
        for (run, repeat) in (0..50).zip([0, 1, 2].into_iter().cycle()) {
            let mut folds: Vec<_> = (0..FOLDS)
                .map(|i| fold_of(run * FOLDS + i, repeat))
                .collect();
            folds.sort();
            assert_eq!(folds, [0, 1, 2, 3, 4]);
        }
    }
}
