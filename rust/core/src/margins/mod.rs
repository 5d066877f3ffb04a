//! The Margins chain: Metropolis-Hastings over matrices, with a stationary law proportional to
//! exp(−weight · E), where E compares cumulative row and column histograms with a target's.
//!
//! N. Vuokko and P. Kaski, "Testing the Significance of Patterns in Data with Cluster Structure",
//! ICDM 2010.
//!
//! Values are whole-numbered levels. The chain keeps only the *drift* of each row and column: its
//! cumulative count at each bin edge, less the target's. E is the sum of the absolute drifts.

mod group;
mod schedule;
mod step;
#[cfg(test)]
mod tests;
mod tile;

use ndarray::{ArrayView2, ArrayViewMut3, Axis};
use rayon::prelude::*;

use crate::parallel::{Cancelled, Context};
use group::Group;
use step::Rule;
pub use step::{LEVELS_PER_BIN, MAX_BINS};
pub use tile::most_chains;

/// One leg of the chain.
#[derive(Debug, Clone, Copy)]
pub struct Leg {
    pub bins: u16,
    pub weight: f64,
    pub sweeps: u64,
    /// Fixes the order in which cells are visited. Legs that meet at a hub must share it.
    pub order_seed: u64,
    /// With a chain's index, fixes its proposals and its decisions.
    pub seed: u64,
    /// Visits the cells in the opposite order, which reverses the chain in time.
    pub backward: bool,
    /// Fixes random offsets of the target's counts. Legs that meet at a hub must share it.
    pub blur_seed: Option<u64>,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Outcome {
    /// Accepted steps, over all chains.
    pub accepted: u64,
    /// Each chain's E at its end, from the drifts that it kept.
    pub errors: Vec<u64>,
}

/// Walks from `start` once for each matrix of `ends`. The chains have indices from `first` on, and
/// a chain's end depends on its index alone.
pub fn walk<'a>(
    leg: &Leg,
    mut start: ArrayView2<'a, u16>,
    mut target: ArrayView2<'a, u16>,
    first: u64,
    mut ends: ArrayViewMut3<u16>,
    context: &Context,
) -> Result<Outcome, Cancelled> {
    // The law treats rows and columns alike, and the schedule suits tall matrices.
    if start.ncols() > start.nrows() {
        start.swap_axes(0, 1);
        target.swap_axes(0, 1);
        ends.swap_axes(1, 2);
    }
    let rule = Rule::new(leg.bins, leg.weight);
    let per_thread = ends.len_of(Axis(0)).div_ceil(rayon::current_num_threads());
    let size = per_thread.clamp(1, most_chains(context.level));
    let groups: Vec<_> = ends.axis_chunks_iter_mut(Axis(0), size).collect();
    let outcomes = groups.into_par_iter().enumerate().map(|(index, ends)| {
        let first = first + (index * size) as u64;
        let indices = first..first + ends.len_of(Axis(0)) as u64;
        let mut group = Group::new(start, target, leg.seed, indices, context)?;
        if let Some(seed) = leg.blur_seed {
            group.blur_target(leg, seed);
        }
        let accepted = group.walk(leg, rule, context)?;
        group.write(ends, context)?;
        let errors = group.errors();
        Ok(Outcome { accepted, errors })
    });
    outcomes.try_reduce(Outcome::default, |mut all, next| {
        all.accepted += next.accepted;
        all.errors.extend(next.errors);
        Ok(all)
    })
}
