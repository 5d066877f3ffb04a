//! K-means, by Lloyd's algorithm or by mini-batches.

mod bounds;
pub mod lloyd;
pub mod minibatch;
mod screen;
pub mod seeding;

use rayon::prelude::*;

use crate::parallel::{Cancelled, Context};
use crate::rows::{Rows, to_centres};
pub use screen::assign;

/// A clustering, and the sum that it tried to make small.
pub struct Fit {
    pub labels: Vec<u32>,
    pub centres: Vec<f64>,
    pub cost: f64,
}

impl Fit {
    /// Each row with its nearest centre.
    pub fn around(
        rows: Rows,
        centres: Vec<f64>,
        cost: fn(f64) -> f64,
        context: &Context,
    ) -> Result<Self, Cancelled> {
        let view = Rows::new(&centres, rows.width);
        let labels = assign(rows, view, None, context)?;
        let cost = to_centres(rows, &labels, view, context.level)
            .into_iter()
            .map(cost)
            .sum();
        Ok(Self {
            labels,
            centres,
            cost,
        })
    }
}

/// The first of the cheapest outcomes of `n_starts` attempts, each a (cost, outcome).
pub fn best_of<T: Send>(
    n_starts: usize,
    attempt: impl Fn(u64) -> Result<(f64, T), Cancelled> + Sync + Send,
) -> Result<T, Cancelled> {
    let starts = (0..n_starts.max(1) as u64).into_par_iter();
    let outcomes: Vec<_> = starts.map(attempt).collect::<Result<_, _>>()?;
    let best = outcomes.into_iter().min_by(|a, b| a.0.total_cmp(&b.0));
    Ok(best.expect("there is at least one start").1)
}
