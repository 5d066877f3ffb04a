//! Fits a given number of clusters, one split at a time.

use fearless_simd::dispatch;
use rand::RngExt;
use rayon::prelude::*;

use super::fit::{Fit, halves};
use super::terms::{PLAIN, Terms};
use super::{Data, add_scaled};
use crate::groups::members_of;
use crate::parallel::{Cancelled, Context};
use crate::rng::{self, Stream};
use crate::rows::dot;

const FEWEST_ROWS_TO_SPLIT: usize = 4;
const POWER_STEPS: usize = 30;
const TRIES: usize = 2;

/// The rows' chances in `k` clusters, or in fewer where none is left to split: a line for each.
/// `groups` are their chances in at most `k` groups that valleys divide.
pub fn fit(
    data: Data,
    k: usize,
    groups: Vec<Vec<f64>>,
    seed: u64,
    context: &Context,
) -> Result<Vec<Vec<f64>>, Cancelled> {
    let terms = Terms::unweighted(data.values, (0..data.values.count()).collect(), context)?;
    let (whole, mut stream) = (Fit::whole(&terms), rng::stream(seed, 0));
    if terms.columns.len() < 2 {
        return Ok(whole.chances);
    }
    let mut best = grown(whole, k, &mut stream, context)?;
    if groups.len() > 1 {
        // The mixture is blind to a gap in one column. So a fit that starts from the groups is
        // preferred, unless the other is better by the BIC of a cluster.
        let mut start = Fit::starting_at(&terms, groups);
        start.settle(context)?;
        let grouped = grown(start, k, &mut stream, context)?;
        let price = (PLAIN * terms.columns.len() + 1) as f64 * terms.total.ln() / 2.0;
        if best.gain - grouped.gain < price {
            best = grouped;
        }
    }
    best.finish(data.outcome_of(&terms.rows), context)
}

/// Splits clusters until there are `k`, trying those whose columns are most dependent.
fn grown<'a>(
    mut fit: Fit<'a>,
    k: usize,
    stream: &mut Stream,
    context: &Context,
) -> Result<Fit<'a>, Cancelled> {
    let (terms, tolerance) = (fit.terms, fit.terms.tolerance());
    while fit.chances.len() < k {
        let mut splits = Vec::new();
        for (cluster, rows) in drawn_members(&fit, stream).into_iter().enumerate() {
            if rows.len() >= FEWEST_ROWS_TO_SPLIT {
                let scores = leading_scores(terms, &rows, stream, context)?;
                let variance = (dot(&scores, &scores) / rows.len() as f64).max(1.0);
                let promise = rows.len() as f64 * (variance - 1.0 - variance.ln());
                splits.push((promise, cluster, rows, scores));
            }
        }
        splits.sort_by(|a, b| b.0.total_cmp(&a.0));
        splits.truncate(TRIES);
        let trials = splits.into_par_iter().map(|(_, cluster, rows, scores)| {
            let mut everywhere = vec![0.0; terms.rows.len()];
            for (row, score) in rows.into_iter().zip(scores) {
                everywhere[row as usize] = score;
            }
            let mut trial = fit.clone();
            trial.divide(cluster, &halves(&everywhere));
            trial.improve(60, |gain| tolerance.max(0.003 * (gain - fit.gain)), context)?;
            Ok(trial)
        });
        let trials = trials.collect::<Result<Vec<_>, _>>()?;
        match trials.into_iter().max_by(|a, b| a.gain.total_cmp(&b.gain)) {
            Some(best) => fit = best,
            None => break,
        }
        fit.settle(context)?;
    }
    Ok(fit)
}

/// Drawn labels leave no dependence behind if the fit is right. The likeliest ones would.
fn drawn_members(fit: &Fit, stream: &mut Stream) -> Vec<Vec<u32>> {
    let labels: Vec<u32> = (0..fit.terms.rows.len())
        .map(|row| {
            let mut luck = stream.random::<f64>();
            let passed = fit.chances[..fit.chances.len() - 1]
                .iter()
                .take_while(|chances| {
                    luck -= chances[row];
                    luck > 0.0
                });
            passed.count() as u32
        })
        .collect();
    members_of(&labels, fit.chances.len())
}

/// The rows' scores along roughly the first principal axis of their terms. EM does the rest.
fn leading_scores(
    terms: &Terms,
    rows: &[u32],
    stream: &mut Stream,
    context: &Context,
) -> Result<Vec<f64>, Cancelled> {
    let lines = whitened(terms, rows);
    let mut direction: Vec<f64> = lines.iter().map(|_| stream.random::<f64>() - 0.5).collect();
    let mut scores = vec![0.0; rows.len()];
    for _ in 0..=POWER_STEPS {
        context.check()?;
        dispatch!(context.level, _ => {
            let length = dot(&direction, &direction).sqrt() + 1e-300;
            scores.fill(0.0);
            for (line, weight) in lines.iter().zip(&direction) {
                add_scaled(&mut scores, weight / length, line);
            }
            for (line, weight) in lines.iter().zip(&mut direction) {
                *weight = dot(line, &scores);
            }
        });
    }
    Ok(scores)
}

/// Each column's two plain terms in these rows, uncorrelated and of unit variance.
fn whitened(terms: &Terms, rows: &[u32]) -> Vec<Vec<f64>> {
    let count = rows.len() as f64;
    let centred = |line: &[f64]| -> Vec<f64> {
        let mean = rows.iter().map(|&row| line[row as usize]).sum::<f64>() / count;
        rows.iter().map(|&row| line[row as usize] - mean).collect()
    };
    let normalize = |line: &mut [f64], floor: f64| {
        let spread = (dot(line, line) / count + floor).sqrt();
        line.iter_mut().for_each(|value| *value /= spread);
    };
    (terms.by_row(1).iter().zip(terms.by_row(2).iter()))
        .flat_map(|(location, spread)| {
            let (mut location, mut spread) = (centred(location), centred(spread));
            normalize(&mut location, 1e-6);
            let shared = dot(&location, &spread) / count;
            add_scaled(&mut spread, -shared, &location);
            normalize(&mut spread, 1e-3);
            [location, spread]
        })
        .collect()
}
