//! How far a row lies from its group, in the group's own shape and on its own scale.

use fearless_simd::{Level, Simd, dispatch, f64x8, prelude::*};
use rayon::prelude::*;

use super::cholesky::whiten;
use super::lanes::{Eight, TILE};
use super::pooled::Pooled;
use super::sample::{Core, REACH, Sample};
use super::{FOLDS, folds_of, in_pieces, members_of, quantile, tiles};
use crate::parallel::{Cancelled, Context};
use crate::rows::Rows;

/// The upper quartile of the standard normal distribution.
const QUARTILE: f64 = 0.674_489_750_196_081_7;

pub struct Spread {
    /// Each fold's centre and Cholesky factor, which works in multiples of `unit`.
    fits: Vec<(Vec<f64>, Vec<f64>)>,
    unit: f64,
    /// The median of the members' log radii, and their standard deviation above it.
    median: f64,
    deviation: f64,
}

impl Spread {
    /// The group needs at least `FOLDS` rows.
    pub fn fit(rows: Rows, members: &[u32], level: Level) -> Self {
        let core = Core::new(rows, members, REACH, level);
        let sample = Sample::new(&core, 0, level);
        let mut spread =
            dispatch!(level, simd => Self::unscaled(&Pooled::new(simd, &[&sample]), &core));
        let mut radii = Vec::new();
        for fold in 0..FOLDS {
            let chosen = sample.positions(sample.fold(fold));
            let chosen: Vec<u32> = chosen.map(|position| members[position]).collect();
            radii.extend(spread.log_ratios(rows, &chosen, fold, level));
        }
        radii.retain(|radius| radius.is_finite());
        spread.median = quantile(&mut radii, 0.5).unwrap_or(0.0);
        let upper = quantile(&mut radii, 0.75).unwrap_or(0.0);
        // Ties aside, the log radii are no more alike than those of a Gaussian.
        let gaussian = (2.0 * rows.width as f64).sqrt().recip();
        spread.deviation = ((upper - spread.median) / QUARTILE).max(gaussian);
        spread
    }

    fn unscaled<S: Simd>(pooled: &Pooled<S>, core: &Core) -> Self {
        let fit = |fold: usize| {
            let pairs = core.centre.iter().zip(&pooled.mean);
            let centre = pairs.map(|(c, mean)| c + mean[fold] * pooled.unit);
            let factor = pooled.factor.iter().map(|lanes| lanes[fold]);
            (centre.collect(), factor.collect())
        };
        Self {
            fits: (0..FOLDS).map(fit).collect(),
            unit: pooled.unit,
            median: 0.0,
            deviation: 1.0,
        }
    }

    /// The logarithm of each chosen row's Mahalanobis distance over the members' median one.
    pub fn log_ratios(&self, rows: Rows, chosen: &[u32], fold: usize, level: Level) -> Vec<f64> {
        let mut ratios = Vec::with_capacity(chosen.len());
        dispatch!(level, simd => {
            let mut buffer = vec![f64x8::splat(simd, 0.0); rows.width];
            for tile in chosen.chunks(TILE) {
                let squares = self.squared_distances(simd, &tiles::rows_of(rows, tile), fold, &mut buffer);
                ratios.extend(squares[..tile.len()].iter().map(|square| 0.5 * square.ln() - self.median));
            }
        });
        ratios
    }

    #[inline(always)]
    fn squared_distances<S: Simd>(
        &self,
        simd: S,
        rows: &[&[f64]; TILE],
        fold: usize,
        buffer: &mut [f64x8<S>],
    ) -> Eight {
        let ((centre, factor), per_unit) = (&self.fits[fold], self.unit.recip());
        for (j, (out, &centre)) in buffer.iter_mut().zip(centre).enumerate() {
            *out = (f64x8::load_array(simd, std::array::from_fn(|slot| rows[slot][j])) - centre)
                * per_unit;
        }
        whiten(factor, buffer);
        let mut squares = f64x8::splat(simd, 0.0);
        for &white in buffer.iter() {
            squares += white * white;
        }
        *squares
    }
}

/// A z-score for each row's log ratio in the group that `labels` gives it; zero in a group too
/// small for a fit. The groups are those of `fitted`.
pub fn remoteness(
    rows: Rows,
    fitted: &[u32],
    labels: &[u32],
    k: usize,
    context: &Context,
) -> Result<Vec<f64>, Cancelled> {
    let groups = members_of(fitted, k);
    let fit = |members: &Vec<u32>| {
        (members.len() >= FOLDS).then(|| Spread::fit(rows, members, context.level))
    };
    let (spreads, folds): (Vec<_>, _) = rayon::join(
        || groups.par_iter().map(fit).collect(),
        || folds_of(&groups, labels.len()),
    );
    let scored = in_pieces(labels.len(), context, |start, out, _: &mut [()]| {
        let key = |index: usize| (labels[index], folds[index]);
        for (group, fold, chosen) in tiles::Sorted::new(start..start + out.len(), k, key).iter() {
            let Some(spread) = &spreads[group] else {
                continue;
            };
            let ratios = spread.log_ratios(rows, chosen, fold, context.level);
            for (&index, ratio) in chosen.iter().zip(ratios) {
                out[index as usize - start] = ratio / spread.deviation;
            }
        }
    });
    Ok(scored?.0)
}
