//! Greedy k-means++ (Arthur and Vassilvitskii, SODA 2007).

use fearless_simd::dispatch;
use rand::RngExt;
use rayon::prelude::*;

use crate::parallel::{Cancelled, Context};
use crate::rng::Stream;
use crate::rows::{Rows, piece_rows, squared_distance};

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
        let (count, mut totals) = (candidates.len(), vec![0.0; candidates.len()]);
        let piece = piece_rows(rows.width * count);
        trials.resize(n * count, 0.0);
        let pieces = trials.par_chunks_mut(piece * count).enumerate();
        pieces.for_each(|(number, trials)| {
            dispatch!(context.level, _ => for (index, out) in (number * piece..).zip(trials.chunks_exact_mut(count)) {
                for (out, &candidate) in out.iter_mut().zip(&candidates) {
                    *out = squared_distance(rows.row(index), rows.row(candidate)).min(gaps[index]);
                }
            });
        });
        for row in trials.chunks_exact(count) {
            totals
                .iter_mut()
                .zip(row)
                .for_each(|(sum, gap)| *sum += gap);
        }
        let (best, total) = (totals.into_iter().enumerate())
            .min_by(|a, b| a.1.total_cmp(&b.1))
            .expect("there is a candidate");
        for (gap, row) in gaps.iter_mut().zip(trials.chunks_exact(count)) {
            *gap = row[best];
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
