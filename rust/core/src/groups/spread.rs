//! How far a row lies from its group, in the group's own shape and on its own scale.

use fearless_simd::dispatch;
use rayon::prelude::*;

use super::cholesky::Whitener;
use super::sample::{REACH, Sample};
use super::{FOLDS, folds_of, in_pieces, members_of, quantile};
use crate::parallel::{Cancelled, Context};
use crate::rows::{Rows, dot};
use crate::simd::Level;

/// The upper quartile of the standard normal distribution.
const QUARTILE: f64 = 0.674_489_750_196_081_7;

pub struct Spread {
    /// Each fold's centre and whitener, which works in multiples of `unit`.
    fits: Vec<(Vec<f64>, Whitener)>,
    unit: f64,
    /// The median of the members' log radii, and their standard deviation above it.
    median: f64,
    deviation: f64,
}

impl Spread {
    /// The group needs at least `FOLDS` rows.
    pub fn fit(rows: Rows, members: &[u32], level: Level) -> Self {
        dispatch!(level, _ => {
            let sample = Sample::new(rows, &[members], 0, REACH);
            let mut spread = Self { fits: Vec::new(), unit: sample.unit, median: 0.0, deviation: 1.0 };
            for fold in 0..FOLDS {
                let training = sample.without(fold);
                let centre = (sample.origin.iter().zip(&training.mean)).map(|(o, m)| o + m * sample.unit);
                spread.fits.push((centre.collect(), training.whitener));
            }
            let (mut buffer, mut radii) = (vec![0.0; rows.width], Vec::new());
            for entry in &sample.entries {
                radii.push(spread.log_ratio(rows.row(entry.row), entry.fold, &mut buffer));
            }
            radii.retain(|radius| radius.is_finite());
            spread.median = quantile(&mut radii, 0.5).unwrap_or(0.0);
            let upper = quantile(&mut radii, 0.75).unwrap_or(0.0);
            // Ties aside, the log radii are no more alike than those of a Gaussian.
            let gaussian = (2.0 * rows.width as f64).sqrt().recip();
            spread.deviation = ((upper - spread.median) / QUARTILE).max(gaussian);
            spread
        })
    }

    /// The logarithm of the row's Mahalanobis distance over the members' median one.
    #[inline(always)]
    pub fn log_ratio(&self, row: &[f64], fold: usize, buffer: &mut [f64]) -> f64 {
        let ((centre, whitener), per_unit) = (&self.fits[fold], self.unit.recip());
        whitener.whiten(
            row.iter().zip(centre).map(|(x, c)| (x - c) * per_unit),
            buffer,
        );
        0.5 * dot(buffer, buffer).ln() - self.median
    }
}

/// A z-score for each row's `log_ratio` in its own group; zero in a group too small for a fit.
pub fn remoteness(
    rows: Rows,
    labels: &[u32],
    k: usize,
    context: &Context,
) -> Result<Vec<f64>, Cancelled> {
    let groups = members_of(labels, k);
    let fit = |members: &Vec<u32>| {
        (members.len() >= FOLDS).then(|| Spread::fit(rows, members, context.level))
    };
    let spreads: Vec<_> = groups.par_iter().map(fit).collect();
    let folds = folds_of(&groups, labels.len());
    in_pieces(labels.len(), context, |_, indices, out| {
        let mut buffer = vec![0.0; rows.width];
        dispatch!(context.level, _ => for index in indices {
            out.push(match spreads.get(labels[index] as usize) {
                Some(Some(spread)) => spread.log_ratio(rows.row(index), folds[index].into(), &mut buffer) / spread.deviation,
                _ => 0.0,
            });
        });
    })
}
