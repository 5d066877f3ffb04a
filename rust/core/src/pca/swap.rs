//! A column's products with the principal components of all the other columns.
//!
//! In the basis of the old components the rows' Gram matrix is diagonal, and the swap turns it
//! into diag − xxᵀ + zzᵀ: two rank-one updates, the first of which serves every z for that x.
//! The first gives the components of the other columns. The second gives those of the data with z
//! in it, which say which of the former to test z against.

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
    /// For each leading component, whether it is tested or only adjusted for.
    pub tested: &'a [bool],
    /// A direction with no larger an eigenvalue is no component.
    pub floor: f64,
}

/// `out[i, k]` gets the products, with the added column and with each probe, of the other columns'
/// component that stands in for component k. They are zero if there is none left.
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
    let (mut rotated, mut matches) = (vec![], vec![]);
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
        let n_components = poles.partition_point(|&pole| pole > swaps.floor);
        match_components(&with.vectors, swaps.tested, n_components, &mut matches);
        let (mut front, mut back) = (0, matches.len());
        for (mut line, &tested) in products.outer_iter_mut().zip(swaps.tested) {
            back -= usize::from(!tested);
            let component = matches[if tested { front } else { back }].component;
            front += usize::from(tested);
            let targets = [rotated.as_slice()].into_iter().chain(probes.chunks(size));
            for (product, target) in line.iter_mut().zip(targets) {
                *product = component.map_or(0.0, |component| target[component]);
            }
        }
    }
    Ok(())
}

/// The shares of a component of the other columns that lie in the tested and the adjusted ones.
#[derive(Clone, Copy, Default)]
struct Match {
    component: Option<usize>,
    tested: f64,
    adjusted: f64,
}

/// Picks as many of the first `n_components` axes as there are `vectors`: those that lie most
/// nearly in their span. The ones that lean most to the tested vectors come first.
fn match_components(vectors: &[f64], tested: &[bool], n_components: usize, out: &mut Vec<Match>) {
    out.clear();
    out.extend((0..n_components).map(|component| Match {
        component: Some(component),
        ..Match::default()
    }));
    for (vector, &is_tested) in vectors.chunks(vectors.len() / tested.len()).zip(tested) {
        for (each, entry) in out.iter_mut().zip(vector) {
            let share = if is_tested {
                &mut each.tested
            } else {
                &mut each.adjusted
            };
            *share += entry * entry;
        }
    }
    out.sort_by(|a, b| (b.tested + b.adjusted).total_cmp(&(a.tested + a.adjusted)));
    out.resize(tested.len(), Match::default());
    out.sort_by(|a, b| (b.tested - b.adjusted).total_cmp(&(a.tested - a.adjusted)));
}
