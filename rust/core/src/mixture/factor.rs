//! The rival of two hidden classes: a plain correlation, as one Gaussian factor behind the columns'
//! normal scores.

use fearless_simd::dispatch;

use super::terms::Terms;
use super::{add_scaled, product};
use crate::parallel::{Cancelled, Context};
use crate::rows::{Rows, dot};

const MOST_SWEEPS: usize = 30;
/// A gain in log likelihood that can hardly change a test.
pub const TOLERANCE: f64 = 0.05;
/// A column that is the factor itself would have an infinite likelihood.
const LARGEST_LOADING: f64 = 0.995;
/// With longer moves, the first column would take the whole factor, and be slow to give it back.
const LONGEST_MOVE: f64 = 0.15;

pub struct Factor {
    loadings: Vec<f64>,
    /// Each row's place along the factor, with unit variance.
    pub scores: Vec<f64>,
    /// The log likelihood, less that of independent columns.
    pub gain: f64,
}

impl Factor {
    /// The likeliest factor of the correlations that the `earlier` ones leave.
    pub fn fit(terms: &Terms, earlier: &[Self], context: &Context) -> Result<Self, Cancelled> {
        let normal = terms.normal_scores();
        let mut factor = Self {
            loadings: vec![0.1; normal.count()],
            scores: vec![0.0; normal.width],
            gain: f64::NEG_INFINITY,
        };
        factor.set_scores(normal, pull);
        for _ in 0..MOST_SWEEPS {
            context.check()?;
            let before = factor.gain;
            dispatch!(context.level, _ => factor.sweep(terms, normal, earlier));
            if (factor.gain - before).abs() < TOLERANCE {
                break;
            }
        }
        factor.set_scores(normal, |loading| loading);
        let variance = dot(&product(&factor.scores, &terms.weights), &factor.scores) / terms.total;
        let spread = variance.sqrt() + 1e-300;
        factor.scores.iter_mut().for_each(|score| *score /= spread);
        Ok(factor)
    }

    fn set_scores(&mut self, normal: Rows, weight: impl Fn(f64) -> f64) {
        self.scores.fill(0.0);
        for (column, &loading) in normal.iter().zip(&self.loadings) {
            add_scaled(&mut self.scores, weight(loading), column);
        }
    }

    /// Solves each column's likelihood equation in turn. With ψ = 1 − λ², it says that the sum over
    /// the other columns i of (r_ij − λ_i λ_j) λ_i / ψ_i is zero.
    #[inline(always)]
    fn sweep(&mut self, terms: &Terms, normal: Rows, earlier: &[Self]) {
        let mut pulls: Vec<f64> = self.loadings.iter().map(|&loading| pull(loading)).collect();
        for (j, column) in normal.iter().enumerate() {
            let before = std::mem::take(&mut pulls[j]);
            let mut shared =
                dot(&product(column, &terms.weights), &self.scores) / terms.total - before;
            for other in earlier {
                shared -= other.loadings[j] * dot(&other.loadings, &pulls);
            }
            let loading = shared / (dot(&self.loadings, &pulls) + 1e-9);
            let step = (loading - self.loadings[j]).clamp(-LONGEST_MOVE, LONGEST_MOVE);
            self.loadings[j] = (self.loadings[j] + step).clamp(-LARGEST_LOADING, LARGEST_LOADING);
            pulls[j] = pull(self.loadings[j]);
            add_scaled(&mut self.scores, pulls[j] - before, column);
        }
        let strength = dot(&self.loadings, &pulls);
        let unique: f64 = self
            .loadings
            .iter()
            .map(|loading| (1.0 - loading * loading).ln())
            .sum();
        let squares = dot(&product(&self.scores, &terms.weights), &self.scores);
        self.gain = (squares / (1.0 + strength)
            - terms.total * (unique + strength.ln_1p() + strength))
            / 2.0;
    }
}

/// λ / ψ: what a column counts for in the factor's estimate.
#[inline(always)]
fn pull(loading: f64) -> f64 {
    loading / (1.0 - loading * loading)
}
