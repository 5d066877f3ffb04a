//! Greedy k-means++ (Arthur and Vassilvitskii, SODA 2007).

use fearless_simd::dispatch;
use rand::RngExt;

use crate::parallel::{Cancelled, Context};
use crate::rng::Stream;
use crate::rows::{Rows, squared_distance};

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
        trials.resize(candidates.len() * n, 0.0);
        dispatch!(context.level, _ => for (index, row) in rows.iter().enumerate() {
            for (trial, &candidate) in candidates.iter().enumerate() {
                let distance = squared_distance(row, rows.row(candidate));
                trials[trial * n + index] = distance.min(gaps[index]);
            }
        });
        let totals = trials.chunks_exact(n).map(|gaps| gaps.iter().sum::<f64>());
        let (best, total) = (totals.enumerate())
            .min_by(|a, b| a.1.total_cmp(&b.1))
            .expect("there is a candidate");
        gaps.copy_from_slice(&trials[best * n..][..n]);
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
