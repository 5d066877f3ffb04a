//! Greedy k-means++ (Arthur and Vassilvitskii, SODA 2007).

use std::array::from_fn;

use fearless_simd::{dispatch, f64x4, prelude::*};
use rand::RngExt;
use rayon::prelude::*;

use crate::parallel::{Cancelled, Context};
use crate::rng::Stream;
use crate::rows::{Rows, piece_rows};

/// Rows that meet the candidates together: enough sums to keep the adders busy.
const TILE: usize = 8;

/// The values of up to four rows, a row a lane.
fn by_column(rows: Rows, four: &[usize]) -> Vec<[f64; 4]> {
    let lanes: [_; 4] = from_fn(|lane| rows.row(four[lane.min(four.len() - 1)]));
    (0..rows.width)
        .map(|column| lanes.map(|row| row[column]))
        .collect()
}

#[inline(always)]
fn squared_distances<S: Simd>(
    simd: S,
    tile: &[&[f64]; TILE],
    block: &[[f64; 4]],
) -> [f64x4<S>; TILE] {
    for row in tile {
        assert!(row.len() == block.len()); // checked here, so that the loop below is not
    }
    let mut sums = [f64x4::splat(simd, 0.0); TILE];
    for (column, values) in block.iter().enumerate() {
        for slot in 0..TILE {
            let gaps = f64x4::load_array_ref(simd, values) - tile[slot][column];
            sums[slot] += gaps * gaps;
        }
    }
    sums
}

/// The numbers of `k` rows to start from. Some repeat if there are fewer distinct rows.
pub fn spread_out(
    rows: Rows,
    k: usize,
    stream: &mut Stream,
    context: &Context,
) -> Result<Vec<usize>, Cancelled> {
    let n = rows.count();
    let mut gaps = vec![f64::INFINITY; n];
    let mut chosen = Vec::with_capacity(k);
    let mut candidates = vec![stream.random_range(0..n)];
    let mut trials = Vec::new();
    while chosen.len() < k {
        context.check()?;
        let blocks: Vec<_> = candidates
            .chunks(4)
            .map(|four| by_column(rows, four))
            .collect();
        let (count, piece) = (
            blocks.len(),
            piece_rows(rows.width * candidates.len()).next_multiple_of(TILE),
        );
        trials.resize(n * count, [0.0; 4]);
        let pieces = trials.par_chunks_mut(piece * count).enumerate();
        pieces.for_each(|(number, trials)| {
            dispatch!(context.level, simd => for (first, out) in (number * piece..).step_by(TILE).zip(trials.chunks_mut(TILE * count)) {
                let tile = from_fn(|slot| rows.row((first + slot).min(n - 1)));
                for (place, block) in blocks.iter().enumerate() {
                    let found = squared_distances(simd, &tile, block);
                    for ((out, found), &gap) in out.chunks_exact_mut(count).zip(found).zip(&gaps[first..]) {
                        out[place] = *found.min(gap);
                    }
                }
            });
        });
        let mut totals = vec![0.0; candidates.len()];
        for (place, totals) in totals.chunks_mut(4).enumerate() {
            let of_block = trials.chunks_exact(count).map(|row| row[place]);
            let sums = of_block.fold([0.0; 4], |sums, gaps| {
                from_fn(|lane| sums[lane] + gaps[lane])
            });
            totals.copy_from_slice(&sums[..totals.len()]);
        }
        let (best, total) = (totals.into_iter().enumerate())
            .min_by(|a, b| a.1.total_cmp(&b.1))
            .expect("there is a candidate");
        for (gap, row) in gaps.iter_mut().zip(trials.chunks_exact(count)) {
            *gap = row[best / 4][best % 4];
        }
        chosen.push(candidates[best]);
        candidates = (0..2 + (k as f64).ln() as usize)
            .map(|_| {
                let mut left = stream.random::<f64>() * total;
                let passes = |gap: &f64| {
                    left -= gap;
                    left < 0.0
                };
                gaps.iter().position(passes).unwrap_or(n - 1)
            })
            .collect();
    }
    Ok(chosen)
}
