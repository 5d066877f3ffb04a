//! Refits each border that rows may cross, as a mixture of its two groups.
//!
//! The chances of the groups' own lines would cut skewed groups into slices with dependent columns.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::fit::Fit;
use super::terms::Terms;
use super::{Data, Sides};
use crate::groups::{FOLDS, members_of};
use crate::parallel::{Cancelled, Context};
use crate::rows::dot;

/// A border that fewer rows than this are expected to cross keeps the chances of its line.
const FEWEST_CROSSINGS: f64 = 0.5;
/// This bounds the cost of allowing for correlations inside the groups.
const MOST_LINKED: usize = 64;

/// Each row's new doubt.
pub fn refit(data: Data, sides: Sides, context: &Context) -> Result<Vec<f64>, Cancelled> {
    let members = members_of(sides.own, sides.n_groups());
    let mut crossings = BTreeMap::new();
    for (row, &doubt) in sides.doubt.iter().enumerate() {
        *crossings.entry(border_of(sides, row)).or_insert(0.0) += doubt.min(1.0 - doubt);
    }
    let refits = (crossings.into_par_iter())
        .filter(|&(border, crossings)| {
            crossings >= FEWEST_CROSSINGS && border.iter().all(|&g| members[g].len() >= FOLDS)
        })
        .map(|(border, _)| refit_one(data, sides, border, &members, context))
        .collect::<Result<Vec<_>, _>>()?;
    let mut doubt = sides.doubt.to_vec();
    for (row, chance) in refits.into_iter().flatten() {
        doubt[row] = chance;
    }
    Ok(doubt)
}

fn border_of(sides: Sides, row: usize) -> [usize; 2] {
    let (own, rival) = (sides.own[row] as usize, sides.rival[row] as usize);
    [own.min(rival), own.max(rival)]
}

/// The rows that face the border, with their doubts.
fn refit_one(
    data: Data,
    sides: Sides,
    border: [usize; 2],
    members: &[Vec<u32>],
    context: &Context,
) -> Result<Vec<(usize, f64)>, Cancelled> {
    let faces = |row: usize| border_of(sides, row) == border;
    let [first, second] = border.map(|group| members[group].iter().map(|&row| row as usize));
    // With the rows that may cross in the middle, each group's rows lie together.
    let (mut rows, mut rest): (Vec<_>, Vec<_>) = (first.collect(), second.collect());
    rows.sort_by_key(|&row| faces(row));
    rest.sort_by_key(|&row| !faces(row));
    rows.extend(rest);
    let terms = Terms::unweighted(data.values, rows, context)?;
    if terms.columns.len() < 2 {
        return Ok(Vec::new());
    }
    let chance = |group: usize, row: usize| {
        let doubt = if faces(row) { sides.doubt[row] } else { 0.0 };
        if sides.own[row] as usize == group {
            1.0 - doubt
        } else {
            doubt
        }
    };
    let start = border.map(|group| terms.rows.iter().map(|&row| chance(group, row)).collect());
    let n_first = members[border[0]].len();
    let mut fit = Fit::starting_at(&terms, start.into());
    fit.linked = most_telling(&terms, n_first);
    let chances = fit.finish(data.outcome_of(&terms.rows), context)?;
    Ok((terms.rows.iter().enumerate())
        .filter(|&(_, &row)| faces(row))
        .map(|(place, &row)| (row, chances[usize::from(place < n_first)][place]))
        .collect())
}

/// The columns in which the first rows differ most from the others.
fn most_telling(terms: &Terms, n_first: usize) -> Vec<usize> {
    let gaps: Vec<f64> = (terms.by_row(1).iter())
        .map(|column| dot(&column[..n_first], &terms.weights[..n_first]).abs())
        .collect();
    let mut order: Vec<usize> = (0..gaps.len()).collect();
    order.sort_by(|&a, &b| gaps[b].total_cmp(&gaps[a]));
    order.truncate(MOST_LINKED);
    order
}
