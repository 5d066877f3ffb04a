//! The shrunken covariance of one or two samples together, for all folds at once.

use fearless_simd::{Simd, f64x8, prelude::*};

use super::FOLDS;
use super::cholesky::factorize;
use super::sample::Sample;
use crate::rows::squared_distance;

/// A variance this far below the total is rounding.
const ROUNDING: f64 = 1e-12;

/// Lane f leaves fold f out. Lengths are in multiples of `unit`, from the first sample's centre.
pub struct Pooled<S: Simd> {
    pub unit: f64,
    pub total: f64x8<S>,
    pub mean: Vec<f64x8<S>>,
    /// How far the covariance is shrunk towards a sphere with the variance within the samples.
    pub shrinkage: f64,
    /// The Cholesky factor of the covariance of all the rows, whatever their sample.
    pub factor: Vec<f64x8<S>>,
}

impl<S: Simd> Pooled<S> {
    #[inline(always)]
    pub fn new(simd: S, samples: &[&Sample]) -> Self {
        let (first, last) = (samples[0], samples[samples.len() - 1]);
        let (origin, zero) = (&first.core.centre, f64x8::splat(simd, 0.0));
        let squared_unit = first.core.typical + squared_distance(origin, &last.core.centre);
        let unit = if squared_unit > 0.0 {
            squared_unit.sqrt()
        } else {
            1.0
        };
        let mut total = zero;
        for sample in samples {
            total += f64x8::load_array(simd, sample.total);
        }
        let (mut factor, scale) = (
            vec![zero; first.scatter.len()],
            (total * unit * unit).recip(),
        );
        for sample in samples {
            for (sum, scatter) in factor.iter_mut().zip(&sample.scatter) {
                *sum += f64x8::load_array_ref(simd, scatter) * scale;
            }
        }
        let (shrinkage, variance) = ledoit_wolf(&factor, samples, total[FOLDS], unit);

        // With one sample, the gap is zero.
        let share = f64x8::load_array(simd, last.total) / total;
        let (mut mean, mut gap) = (vec![zero; origin.len()], vec![zero; origin.len()]);
        for j in 0..origin.len() {
            let own = f64x8::load_array(simd, first.mean[j]);
            let other = f64x8::load_array(simd, last.mean[j]) + (last.core.centre[j] - origin[j]);
            gap[j] = (other - own) / unit;
            mean[j] = own / unit + share * gap[j];
        }
        let mut entries = factor.iter_mut();
        for j in 0..gap.len() {
            let between = gap[j] * (share - share * share);
            for (&gap, entry) in gap[j..].iter().zip(&mut entries) {
                *entry = (*entry + between * gap) * (1.0 - shrinkage);
            }
        }
        factorize(&mut factor, gap.len(), (shrinkage * variance).max(ROUNDING));
        Self {
            unit,
            total,
            mean,
            shrinkage,
            factor,
        }
    }
}

/// Ledoit and Wolf (2004), for weighted rows: the share of the covariance's distance from a sphere
/// that is sampling noise, and that sphere's variance.
#[inline(always)]
fn ledoit_wolf<S: Simd>(
    within: &[f64x8<S>],
    samples: &[&Sample],
    total: f64,
    unit: f64,
) -> (f64, f64) {
    let width = samples[0].mean.len();
    let (mut variance, mut squares, mut start) = (0.0, 0.0, 0);
    for length in (1..=width).rev() {
        let (diagonal, column) = (within[start][FOLDS], &within[start + 1..start + length]);
        variance += diagonal / width as f64;
        squares += diagonal * diagonal + 2.0 * column.iter().map(|c| c[FOLDS].powi(2)).sum::<f64>();
        start += length;
    }
    let noise_of = |sample: &&Sample| {
        let [weights, radii] = sample.core.squares(unit);
        (radii - weights * squares) / (total * total)
    };
    let noise: f64 = samples.iter().map(noise_of).sum();
    let distance = squares - width as f64 * variance * variance;
    let shrinkage = if noise < distance {
        (noise / distance).max(0.0)
    } else {
        1.0
    };
    (shrinkage, variance)
}
