//! The leading principal components after one column is swapped for another.
//!
//! In the basis of the old components the rows' Gram matrix is diagonal, and the swap turns it
//! into diag − xxᵀ + zzᵀ: two rank-one updates, the first of which serves every z for that x.

use ndarray::{ArrayView2, ArrayViewMut3};

use super::secular::{RankOne, dot, refill};
use crate::parallel::{Cancelled, Context};

/// Swap i takes out line i of `removed`, and puts in line i of `added`.
pub struct Swaps<'a> {
    /// Descending.
    pub eigenvalues: &'a [f64],
    pub removed: ArrayView2<'a, f64>,
    pub added: ArrayView2<'a, f64>,
    pub probes: ArrayView2<'a, f64>,
}

/// `out[i, k]` gets the products of the new component k with the added column and with each probe.
pub fn swap_columns(
    swaps: &Swaps,
    mut out: ArrayViewMut3<f64>,
    context: &Context,
) -> Result<(), Cancelled> {
    let size = swaps.eigenvalues.len();
    // Subtracting xxᵀ is adding it to the negated matrix, whose order is the reverse.
    let negated: Vec<f64> = swaps.eigenvalues.iter().rev().map(|d| -d).collect();
    let (mut without, mut with) = (RankOne::default(), RankOne::default());
    let (mut poles, mut reversed, mut weights, mut probes) = (vec![], vec![], vec![], vec![]);
    let mut rotated = vec![];
    for (index, mut products) in out.outer_iter_mut().enumerate() {
        context.check()?;
        let removed = swaps.removed.row(index);
        if index == 0 || removed != swaps.removed.row(index - 1) {
            refill(&mut reversed, removed.iter().rev().copied());
            without.solve(&negated, &reversed, size);
            without.vectors.reverse(); // restores the order of the vectors and of their entries
            refill(&mut poles, without.values.iter().rev().map(|d| -d));
            probes.clear();
            for probe in swaps.probes.rows() {
                refill(&mut weights, probe.iter().copied());
                probes.extend(without.vectors.chunks(size).map(|v| dot(v, &weights)));
            }
        }
        refill(&mut weights, swaps.added.row(index).iter().copied());
        let coordinates = without.vectors.chunks(size).map(|v| dot(v, &weights));
        refill(&mut rotated, coordinates);
        with.solve(&poles, &rotated, products.nrows());
        for (mut line, vector) in products.outer_iter_mut().zip(with.vectors.chunks(size)) {
            let targets = [rotated.as_slice()].into_iter().chain(probes.chunks(size));
            for (product, target) in line.iter_mut().zip(targets) {
                *product = dot(vector, target);
            }
        }
    }
    Ok(())
}
