//! Finds the classes that overlap too much for a valley. docs/null-models.md describes the method.
//!
//! A cluster is divided if two classes with independent columns explain its rows clearly better
//! than a continuous factor does, and leave next to nothing for such a factor to explain.

use rayon::prelude::*;
use statrs::distribution::{ChiSquared, ContinuousCDF};

use super::factor::{Factor, TOLERANCE};
use super::fit::{Fit, Shares, halves};
use super::terms::{PLAIN, SHIFT, Terms};
use super::{Data, Sides, add_scaled, product};
use crate::groups::FOLDS;
use crate::parallel::{Cancelled, Context};
use crate::rows::dot;

/// The level of the test of two classes against a factor.
const LEVEL: f64 = 0.01;
/// The classes' lead must be this many times what they leave over. Less takes weak skewed factors
/// for classes, and more misses classes that hold a real correlation. This and the next constants
/// were set on the calibration tables `shapes` and `factors`.
const LEAD_OVER_LEFTOVER: f64 = 4.0;
/// The same for more than two classes, whose leftover counts as no less than chance would give.
const LEAD_OF_SEVERAL: f64 = 60.0;
const LEFTOVER_BY_CHANCE: f64 = 1.0 / 3.0;
/// In standard deviations. The slices of a continuous factor leave nothing over only if closer.
const LEAST_SEPARATION: f64 = 2.2;
/// Still more classes in a row could imitate any factor.
const MOST_AT_ONCE: usize = 4;
/// In independent columns, the likeliest factor gains about 1 for each. This is beyond chance.
const LEAST_GAIN_PER_COLUMN: f64 = 2.0;
/// Classes are sought along this many factors, so that one real correlation does not hide them.
const FACTORS: usize = 2;
/// More classes are tried while each leaves at most this share of the dependence before it.
const SHRINKAGE: f64 = 0.6;
/// A group with this many classes is divided no further. It bounds the cost.
const ENOUGH_CLASSES: usize = 32;
/// A row with less weight in a class is left out of that class's tests.
const LEAST_MASS: f64 = 1e-2;
/// A row is not counted in a class where its chance is smaller.
const LEAST_CHANCE: f64 = 1e-3;

/// The rows that may be in a cluster, each with its chance.
pub type Members = Vec<(usize, f64)>;

/// The classes of all the groups. A group that is not divided is one class.
pub fn classes(data: Data, sides: Sides, context: &Context) -> Result<Vec<Members>, Cancelled> {
    let mut groups = vec![Members::new(); sides.n_groups()];
    for (row, &doubt) in sides.doubt.iter().enumerate() {
        for (group, chance) in [(sides.own[row], 1.0 - doubt), (sides.rival[row], doubt)] {
            if chance >= LEAST_CHANCE {
                groups[group as usize].push((row, chance));
            }
        }
    }
    let divided = (groups.into_par_iter().with_max_len(1))
        .map(|members| classes_of(data, members, context))
        .collect::<Result<Vec<_>, _>>()?;
    Ok(divided.into_iter().flatten().collect())
}

fn classes_of(data: Data, members: Members, context: &Context) -> Result<Vec<Members>, Cancelled> {
    let (rows, weights) = members.into_iter().unzip();
    let terms = Terms::new(data.values, rows, weights, context)?;
    let mut fit = Fit::whole(&terms);
    let mut divisions = vec![division(data, &terms, context)?];
    while divisions.iter().any(Option::is_some) {
        for (class, shares) in divisions.into_iter().enumerate() {
            if let Some(shares) = shares {
                fit.divide(class, &shares);
            }
        }
        fit.settle(context)?;
        if fit.chances.len() >= ENOUGH_CLASSES {
            break;
        }
        divisions = (0..fit.chances.len())
            .into_par_iter()
            .map(|class| {
                let part = Part::of(data, &fit, class, context)?;
                let found = division(data, &part.terms, context)?;
                Ok(found.map(|shares| part.in_whole(&shares)))
            })
            .collect::<Result<_, _>>()?;
    }
    let chances = match fit.chances.len() {
        1 => fit.chances,
        _ => fit.finish(data.outcome_of(&terms.rows), context)?,
    };
    let members = |chances: &Vec<f64>| {
        (terms.rows.iter().copied())
            .zip(product(chances, &terms.weights))
            .filter(|&(_, chance)| chance >= LEAST_CHANCE)
            .collect()
    };
    Ok(chances.iter().map(members).collect())
}

/// One class of a fit, as data of its own.
struct Part {
    terms: Terms,
    /// Where its rows lie among the fit's, and how many those are.
    places: Vec<usize>,
    n_whole: usize,
}

impl Part {
    fn of(data: Data, fit: &Fit, class: usize, context: &Context) -> Result<Self, Cancelled> {
        let mass = fit.mass(class);
        let places: Vec<usize> = (0..mass.len()).filter(|&i| mass[i] >= LEAST_MASS).collect();
        let (rows, weights) = places.iter().map(|&i| (fit.terms.rows[i], mass[i])).unzip();
        Ok(Self {
            terms: Terms::new(data.values, rows, weights, context)?,
            places,
            n_whole: mass.len(),
        })
    }

    /// Rows outside the part get equal shares.
    fn in_whole(&self, shares: &[Vec<f64>]) -> Shares {
        let mut whole = vec![vec![1.0 / shares.len() as f64; self.n_whole]; shares.len()];
        for (whole, shares) in whole.iter_mut().zip(shares) {
            for (&place, &share) in self.places.iter().zip(shares) {
                whole[place] = share;
            }
        }
        whole
    }
}

/// The classes that these rows hide, if any.
fn division(data: Data, terms: &Terms, context: &Context) -> Result<Option<Shares>, Cancelled> {
    match in_two(terms, context)? {
        Attempt::Independent => Ok(None),
        Attempt::Won(shares) => Ok(Some(shares)),
        Attempt::Lost(fit, factor_gain) => in_several(data, fit, factor_gain, context),
    }
}

enum Attempt<'a> {
    Independent,
    Won(Shares),
    /// The two classes along the first factor, and that factor's gain.
    Lost(Fit<'a>, f64),
}

/// The next factor, if it is beyond chance.
fn next_factor(
    terms: &Terms,
    earlier: &[Factor],
    context: &Context,
) -> Result<Option<Factor>, Cancelled> {
    let width = terms.columns.len();
    if width < 2 || terms.total < (2 * FOLDS) as f64 {
        return Ok(None);
    }
    let factor = Factor::fit(terms, earlier, context)?;
    Ok((factor.gain >= LEAST_GAIN_PER_COLUMN * width as f64).then_some(factor))
}

/// Tests two classes against a factor.
fn in_two<'a>(terms: &'a Terms, context: &Context) -> Result<Attempt<'a>, Cancelled> {
    let (mut factors, mut attempt) = (Vec::new(), Attempt::Independent);
    while factors.len() < FACTORS
        && let Some(factor) = next_factor(terms, &factors, context)?
    {
        let (mut fit, own_gain) = (Fit::whole(terms), factor.gain);
        fit.divide(0, &halves(&factor.scores));
        factors.push(factor);
        for n_terms in [SHIFT, PLAIN] {
            // The classes have a share that the factor lacks, and then a spread for each column.
            let bar = by_chance(1 + (n_terms - SHIFT) * terms.columns.len());
            fit.n_terms = n_terms;
            // EM stops once it is too slow to clear the bar, or to matter beyond it.
            fit.improve(
                60,
                |gain| TOLERANCE + (gain - own_gain - bar).abs() / 25.0,
                context,
            )?;
            let lead = fit.gain - rival_gain(&factors, &fit) - bar;
            if lead > 0.0 && lead > LEAD_OVER_LEFTOVER * leftover(&fit) {
                return Ok(Attempt::Won(fit.chances));
            }
        }
        if factors.len() == 1 {
            attempt = Attempt::Lost(fit, own_gain);
        }
    }
    Ok(attempt)
}

/// Two classes cannot stand for three in a row, so this adds more until no dependence is left.
/// So many can also imitate a skewed factor, and more is asked of them.
fn in_several(
    data: Data,
    mut fit: Fit,
    factor_gain: f64,
    context: &Context,
) -> Result<Option<Shares>, Cancelled> {
    let mut left_before = factor_gain;
    fit.n_terms = SHIFT;
    loop {
        let mut dependent = Vec::new();
        for class in 0..fit.chances.len() {
            let part = Part::of(data, &fit, class, context)?;
            if let Some(factor) = next_factor(&part.terms, &[], context)? {
                dependent.push((factor.gain, class, part.in_whole(&halves(&factor.scores))));
            }
        }
        let left: f64 = dependent.iter().map(|(gain, ..)| gain).sum();
        let most_dependent = dependent.into_iter().max_by(|a, b| a.0.total_cmp(&b.0));
        let Some((_, class, shares)) = most_dependent else {
            break;
        };
        if left > SHRINKAGE * left_before || fit.chances.len() == MOST_AT_ONCE {
            return Ok(None);
        }
        left_before = left;
        fit.divide(class, &shares);
        fit.improve(60, |_| TOLERANCE + left / 300.0, context)?;
    }
    let added = fit.chances.len() - 2;
    let lead = fit.gain - factor_gain - by_chance(1 + added * (1 + fit.slopes.len()));
    let won = added > 0
        && lead > LEAD_OF_SEVERAL * leftover(&fit).max(LEFTOVER_BY_CHANCE)
        && separation(&fit) >= LEAST_SEPARATION;
    Ok(won.then_some(fit.chances))
}

/// The distance from a row's class to the nearest other, on average. It is in standard deviations
/// of two Gaussians that have the same Bhattacharyya coefficient.
fn separation(fit: &Fit) -> f64 {
    let masses: Vec<_> = (0..fit.chances.len()).map(|c| fit.mass(c)).collect();
    let sizes: Vec<f64> = masses
        .iter()
        .map(|mass| mass.iter().sum::<f64>() + 1e-9)
        .collect();
    let roots: Vec<Vec<f64>> = (masses.iter().zip(&sizes))
        .map(|(mass, size)| mass.iter().map(|mass| (mass / size).sqrt()).collect())
        .collect();
    let overlaps: Vec<f64> = (0..roots.len())
        .map(|class| {
            let others = (0..roots.len()).filter(|&other| other != class);
            others
                .map(|other| dot(&roots[class], &roots[other]))
                .fold(0.0, f64::max)
        })
        .collect();
    (-8.0 * (dot(&overlaps, &sizes) / fit.terms.total).ln()).sqrt()
}

/// The log likelihood that so many needless parameters exceed with the chance `LEVEL`.
fn by_chance(parameters: usize) -> f64 {
    ChiSquared::new(parameters as f64).map_or(0.0, |law| law.inverse_cdf(1.0 - LEVEL) / 2.0)
}

/// The gain of the best factor along which two classes differ. EM may leave the one it starts from.
fn rival_gain(factors: &[Factor], fit: &Fit) -> f64 {
    let mass = fit.mass(0);
    let gap = |factor: &Factor| dot(&factor.scores, &mass).abs();
    let widest = factors.iter().map(gap).fold(0.0, f64::max);
    let along = factors.iter().filter(|factor| gap(factor) >= widest / 2.0);
    along.map(|factor| factor.gain).fold(0.0, f64::max)
}

/// The log likelihood that a factor would still gain inside the classes, by its score test. Each
/// column has a part in a row's log odds against the nearest class, and the parts are independent.
fn leftover(fit: &Fit) -> f64 {
    let (terms, mut covariance, mut variance) = (fit.terms, 0.0, 1e-300);
    for class in 0..fit.chances.len() {
        let mass = fit.mass(class);
        let overlap = |other: usize| dot(&mass, &fit.chances[other]);
        let others = (0..fit.chances.len()).filter(|&other| other != class);
        let nearest = others
            .max_by(|&a, &b| overlap(a).total_cmp(&overlap(b)))
            .unwrap_or(class);
        let size = mass.iter().sum::<f64>() + 1e-9;
        let (mut odds, mut sum, mut squares) = (vec![0.0; mass.len()], 0.0, 0.0);
        for (column, slopes) in fit.slopes.iter().enumerate() {
            let mut part = vec![0.0; mass.len()];
            for (term, (own, other)) in
                (1..=fit.n_terms).zip(slopes[class][1..].iter().zip(&slopes[nearest][1..]))
            {
                add_scaled(&mut part, own - other, terms.by_row(term).row(column));
            }
            let mean = dot(&part, &mass) / size;
            part.iter_mut().for_each(|part| *part -= mean);
            let spread = dot(&product(&part, &mass), &part);
            add_scaled(&mut odds, 1.0, &part);
            sum += spread;
            squares += spread * spread;
        }
        covariance += dot(&product(&odds, &mass), &odds) - sum;
        variance += 2.0 * (sum * sum - squares) / size;
    }
    f64::max(covariance, 0.0).powi(2) / variance / 2.0
}
