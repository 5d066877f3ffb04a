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

/// Some rows, each with its squared distance from the nearest seed.
struct Piece<'a> {
    rows: Rows<'a>,
    gaps: Vec<f64>,
    /// For every four candidates in turn: the gaps if each were a seed, and their sums.
    trials: Vec<[f64; 4]>,
    totals: Vec<[f64; 4]>,
}

impl Piece<'_> {
    fn gaps_with(&self, candidate: usize) -> impl Iterator<Item = f64> {
        let trials = self.trials.iter().skip(candidate / 4 * self.gaps.len());
        (trials.take(self.gaps.len())).map(move |four| four[candidate % 4])
    }

    fn total_with(&self, candidate: usize) -> f64 {
        self.totals.as_flattened()[candidate]
    }

    #[inline(always)]
    fn try_out<S: Simd>(&mut self, simd: S, blocks: &[Vec<[f64; 4]>]) {
        let (rows, n) = (self.rows, self.gaps.len());
        self.trials.resize(n * blocks.len(), [0.0; 4]);
        self.totals.clear();
        for (block, trials) in blocks.iter().zip(self.trials.chunks_mut(n)) {
            let mut total = f64x4::splat(simd, 0.0);
            for (first, trials) in (0..).step_by(TILE).zip(trials.chunks_mut(TILE)) {
                let tile = from_fn(|slot| rows.row((first + slot).min(n - 1)));
                let found = squared_distances(simd, &tile, block);
                for ((trial, found), &gap) in trials.iter_mut().zip(found).zip(&self.gaps[first..])
                {
                    (*trial, total) = (*found.min(gap), total + found.min(gap));
                }
            }
            self.totals.push(*total);
        }
    }
}

/// The place at which `weights` add up to more than `left`, which loses those before it.
fn passing(mut weights: impl Iterator<Item = f64>, left: &mut f64) -> Option<usize> {
    weights.position(|weight| {
        let passes = weight > *left;
        *left -= if passes { 0.0 } else { weight };
        passes
    })
}

/// The numbers of `k` rows to start from. Some repeat if there are fewer distinct rows.
pub fn spread_out(
    rows: Rows,
    k: usize,
    stream: &mut Stream,
    context: &Context,
) -> Result<Vec<usize>, Cancelled> {
    let (n, size) = (
        rows.count(),
        piece_rows(8 * rows.width).next_multiple_of(TILE),
    );
    let piece_of = |rows| Piece {
        rows,
        gaps: vec![f64::INFINITY; rows.count()],
        trials: Vec::new(),
        totals: Vec::new(),
    };
    let parts = rows.values.chunks(size * rows.width);
    let mut pieces: Vec<_> = parts
        .map(|part| piece_of(Rows::new(part, rows.width)))
        .collect();
    let (mut chosen, mut candidates) = (Vec::new(), vec![stream.random_range(0..n)]);
    let mut last_best = None;
    while chosen.len() < k {
        context.check()?;
        let blocks: Vec<_> = (candidates.chunks(4).map(|four| by_column(rows, four))).collect();
        pieces.par_iter_mut().for_each(|piece| {
            if let Some(best) = last_best {
                piece.gaps = piece.gaps_with(best).collect();
            }
            dispatch!(context.level, simd => piece.try_out(simd, &blocks));
        });
        let totals = |candidate| pieces.iter().map(move |piece| piece.total_with(candidate));
        let (best, total) = (0..candidates.len())
            .map(|candidate| (candidate, totals(candidate).sum::<f64>()))
            .min_by(|a, b| a.1.total_cmp(&b.1))
            .expect("there is a candidate");
        chosen.push(candidates[best]);
        last_best = Some(best);
        let mut draw = || {
            let mut left = stream.random::<f64>() * total;
            let piece = passing(totals(best), &mut left)?;
            Some(piece * size + passing(pieces[piece].gaps_with(best), &mut left)?)
        };
        candidates = (0..2 + (k as f64).ln() as usize)
            .map(|_| draw().unwrap_or(n - 1))
            .collect();
    }
    Ok(chosen)
}
