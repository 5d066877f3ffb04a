//! The mixture's parameters and posterior, and EM.

use std::array::from_fn;
use std::ops::Range;

use fearless_simd::{Simd, dispatch};

use super::terms::{Column, FLEXIBLE, PLAIN, PerTerm, SHIFT, Terms};
use super::{add_scaled, copula, product};
use crate::parallel::{Cancelled, Context};
use crate::rows::dot;

const RIDGE: f64 = 1e-2;
const LONGEST_MOVE: f64 = 2.0;
const FEWEST_STEPS: usize = 4;
/// With more clusters than this, the flexible terms are too many to learn.
const MOST_FLEXIBLE: usize = 4;

/// A line for each new cluster, with its share of each row.
pub type Shares = Vec<Vec<f64>>;

/// A soft cut between the rows with high scores and those with low ones.
pub fn halves(scores: &[f64]) -> Shares {
    let high: Vec<f64> = scores
        .iter()
        .map(|score| 1.0 / (1.0 + (-2.0 * score).exp()))
        .collect();
    let low = high.iter().map(|share| 1.0 - share).collect();
    vec![high, low]
}

#[derive(Clone)]
pub struct Fit<'a> {
    pub terms: &'a Terms,
    /// The posterior: a line for each cluster. A row with no chance in a cluster never gets one.
    pub chances: Vec<Vec<f64>>,
    /// For each column and cluster.
    pub slopes: Vec<Vec<PerTerm>>,
    pub n_terms: usize,
    /// Columns that may be correlated inside the clusters.
    pub linked: Vec<usize>,
    pub outcome: Option<Vec<u32>>,
    /// The log likelihood, less that of independent columns.
    pub gain: f64,
}

impl<'a> Fit<'a> {
    pub fn starting_at(terms: &'a Terms, chances: Vec<Vec<f64>>) -> Self {
        Self {
            terms,
            slopes: vec![vec![PerTerm::default(); chances.len()]; terms.columns.len()],
            chances,
            n_terms: PLAIN,
            linked: Vec::new(),
            outcome: None,
            gain: 0.0,
        }
    }

    pub fn whole(terms: &'a Terms) -> Self {
        Self::starting_at(terms, vec![vec![1.0; terms.rows.len()]])
    }

    /// Each row's weight in a cluster.
    #[inline(always)]
    pub fn mass(&self, cluster: usize) -> Vec<f64> {
        product(&self.chances[cluster], &self.terms.weights)
    }

    /// Each row keeps the first share of its chance in `cluster`. The others start new clusters.
    pub fn divide(&mut self, cluster: usize, shares: &[Vec<f64>]) {
        let mut parts = shares.iter().map(|shares| {
            let chances = self.chances[cluster].iter().zip(shares);
            chances
                .map(|(chance, share)| chance * share.max(1e-12))
                .collect()
        });
        let (first, others): (_, Vec<_>) = (parts.next(), parts.collect());
        self.chances[cluster] = first.unwrap_or_default();
        self.chances.extend(others);
        for slopes in &mut self.slopes {
            slopes[cluster][0] -= (shares.len() as f64).ln();
            slopes.resize(self.chances.len(), slopes[cluster]);
        }
    }

    /// EM, until a step gains less than what `floor` asks of the gain that it has reached.
    pub fn improve(
        &mut self,
        n_steps: usize,
        floor: impl Fn(f64) -> f64,
        context: &Context,
    ) -> Result<(), Cancelled> {
        let mut tilts: Vec<Tilt> = (self.terms.columns.iter().zip(&self.slopes))
            .map(|(column, slopes)| Tilt::of(column, slopes, self.n_terms))
            .collect();
        for step in 1..=n_steps {
            context.check()?;
            let before = self.gain;
            dispatch!(context.level, simd => self.step(simd, &mut tilts));
            if step >= FEWEST_STEPS && (self.gain - before).abs() < floor(self.gain) {
                break;
            }
        }
        Ok(())
    }

    /// Converges roughly, and takes up the flexible terms if they gain more than their number.
    pub fn settle(&mut self, context: &Context) -> Result<(), Cancelled> {
        let (tolerance, k) = (self.terms.tolerance(), self.chances.len());
        self.improve(30, |_| tolerance, context)?;
        if self.n_terms == PLAIN && k <= MOST_FLEXIBLE {
            let mut richer = self.clone();
            richer.n_terms = FLEXIBLE;
            richer.improve(20, |_| 3.0 * tolerance, context)?;
            if richer.gain - self.gain > ((FLEXIBLE - PLAIN) * self.slopes.len() * (k - 1)) as f64 {
                *self = richer;
            }
        }
        Ok(())
    }

    /// The last fit. An outcome joins only here, so it sharpens the clusters but adds none.
    pub fn finish(
        mut self,
        outcome: Option<Vec<u32>>,
        context: &Context,
    ) -> Result<Vec<Vec<f64>>, Cancelled> {
        let floor = self.terms.tolerance() / 10.0;
        self.outcome = outcome;
        self.improve(100, |_| floor, context)?;
        Ok(self.chances)
    }

    #[inline(always)]
    fn step<S: Simd>(&mut self, simd: S, tilts: &mut [Tilt]) {
        let terms = self.terms;
        let masses: Vec<_> = (0..self.chances.len()).map(|c| self.mass(c)).collect();
        let sizes: Vec<f64> = (masses.iter())
            .map(|mass| mass.iter().sum::<f64>() + 1e-9)
            .collect();
        let spans: Vec<_> = masses.iter().map(|mass| span(mass)).collect();
        let mut offsets: Vec<f64> = sizes.iter().map(|size| (size / terms.total).ln()).collect();
        let mut logits = vec![vec![0.0; terms.rows.len()]; sizes.len()];
        self.gain = 0.0;
        for (index, (slopes, tilt)) in self.slopes.iter_mut().zip(tilts).enumerate() {
            let column = &terms.columns[index];
            for (cluster, slopes) in slopes.iter_mut().enumerate() {
                let mut sums = [sizes[cluster]; 1 + FLEXIBLE];
                for (term, sum) in sums.iter_mut().enumerate().skip(1).take(self.n_terms) {
                    let span = spans[cluster].clone();
                    *sum = dot(
                        &terms.by_row(term).row(index)[span.clone()],
                        &masses[cluster][span],
                    );
                }
                let given = tilt.given_bin[cluster..].iter().step_by(sizes.len());
                match self.n_terms {
                    SHIFT => newton_step::<{ 1 + SHIFT }>(column, given, &sums, slopes),
                    PLAIN => newton_step::<{ 1 + PLAIN }>(column, given, &sums, slopes),
                    _ => newton_step::<{ 1 + FLEXIBLE }>(column, given, &sums, slopes),
                }
            }
            tilt.update(column, slopes, self.n_terms);
            self.gain -= tilt.log_sum;
            for (cluster, slopes) in slopes.iter().enumerate() {
                offsets[cluster] += slopes[0] - (tilt.sizes[cluster] / terms.total).ln();
                for (term, &slope) in slopes.iter().enumerate().skip(1).take(self.n_terms) {
                    let span = spans[cluster].clone();
                    add_scaled(
                        &mut logits[cluster][span.clone()],
                        slope,
                        &terms.by_row(term).row(index)[span],
                    );
                }
            }
        }
        if !self.linked.is_empty() {
            let columns: Vec<_> = (self.linked.iter().map(|&i| terms.by_row(1).row(i))).collect();
            copula::add_log_density(simd, &columns, &masses, &spans, &mut logits);
        }
        if let Some(outcome) = &self.outcome {
            add_outcome(outcome, &masses, &mut logits);
        }
        let mut line = vec![0.0; sizes.len()];
        for (row, weight) in terms.weights.iter().enumerate() {
            for (cluster, logit) in line.iter_mut().enumerate() {
                let barred = self.chances[cluster][row] == 0.0;
                *logit = if barred {
                    f64::NEG_INFINITY
                } else {
                    logits[cluster][row] + offsets[cluster]
                };
            }
            self.gain += weight * softmax(&mut line);
            for (chances, &chance) in self.chances.iter_mut().zip(&line) {
                chances[row] = chance;
            }
        }
    }
}

/// From the first row with some weight to the last. The others need no work.
fn span(mass: &[f64]) -> Range<usize> {
    let end = mass
        .iter()
        .rposition(|&mass| mass > 0.0)
        .map_or(0, |last| last + 1);
    mass.iter().position(|&mass| mass > 0.0).unwrap_or(0)..end
}

/// What one column's regression predicts.
#[derive(Default)]
struct Tilt {
    /// Each cluster's chance in each bin. Clusters vary fastest.
    given_bin: Vec<f64>,
    sizes: Vec<f64>,
    /// Over the rows, the sum of the logarithms of what the chances were divided by.
    log_sum: f64,
}

impl Tilt {
    fn of(column: &Column, slopes: &[PerTerm], n_terms: usize) -> Self {
        let mut tilt = Self::default();
        tilt.given_bin.resize(column.bins.len() * slopes.len(), 0.0);
        tilt.sizes.resize(slopes.len(), 0.0);
        tilt.update(column, slopes, n_terms);
        tilt
    }

    #[inline(always)]
    fn update(&mut self, column: &Column, slopes: &[PerTerm], n_terms: usize) {
        self.sizes.fill(0.0);
        self.log_sum = 0.0;
        for (bin, line) in column
            .bins
            .iter()
            .zip(self.given_bin.chunks_exact_mut(slopes.len()))
        {
            for (logit, slopes) in line.iter_mut().zip(slopes) {
                *logit = (0..=n_terms)
                    .map(|term| slopes[term] * bin.terms[term])
                    .sum();
            }
            self.log_sum += bin.size * softmax(line);
            add_scaled(&mut self.sizes, bin.size, line);
        }
    }
}

/// One damped step of one cluster's regression on one column, towards these `sums` of its terms.
///
/// Twice the diagonal blocks bound the whole Hessian, and for two clusters the step is exact.
#[inline(always)]
fn newton_step<'a, const N: usize>(
    column: &Column,
    given_bin: impl Iterator<Item = &'a f64>,
    sums: &PerTerm,
    slopes: &mut PerTerm,
) {
    let mut step: [f64; N] = from_fn(|term| sums[term] - RIDGE * slopes[term]);
    let mut curvature: [[f64; N]; N] = from_fn(|i| from_fn(|j| RIDGE * f64::from(i == j)));
    for (bin, chance) in column.bins.iter().zip(given_bin) {
        add_scaled(&mut step, -bin.size * chance, &bin.terms);
        let variance = 2.0 * bin.size * chance * (1.0 - chance);
        for (line, term) in curvature.iter_mut().zip(bin.terms) {
            add_scaled(line, variance * term, &bin.terms);
        }
    }
    // Gauss–Jordan on the stack: this runs for every column, cluster and step.
    for i in 0..N {
        let pivot = curvature[i];
        for j in (0..N).filter(|&j| j != i) {
            let ratio = curvature[j][i] / pivot[i];
            add_scaled(&mut curvature[j], -ratio, &pivot);
            step[j] -= ratio * step[i];
        }
    }
    let step: [f64; N] = from_fn(|i| step[i] / curvature[i][i]);
    let longest = step
        .iter()
        .fold(LONGEST_MOVE, |most, step| most.max(step.abs()));
    add_scaled(slopes, LONGEST_MOVE / longest, &step);
}

fn add_outcome(outcome: &[u32], masses: &[Vec<f64>], logits: &mut [Vec<f64>]) {
    let n_classes = outcome.iter().max().map_or(0, |&last| last as usize + 1);
    for (mass, logits) in masses.iter().zip(logits) {
        let mut table = vec![1e-9; n_classes];
        for (&class, mass) in outcome.iter().zip(mass) {
            table[class as usize] += mass;
        }
        let size: f64 = table.iter().sum();
        table
            .iter_mut()
            .for_each(|share| *share = (*share / size).ln());
        for (logit, &class) in logits.iter_mut().zip(outcome) {
            *logit += table[class as usize];
        }
    }
}

/// Turns logits into chances, and gives the logarithm of what they were divided by.
#[inline(always)]
fn softmax(logits: &mut [f64]) -> f64 {
    let top = logits
        .iter()
        .fold(f64::NEG_INFINITY, |top, &logit| top.max(logit));
    let mut sum = 0.0;
    for logit in logits.iter_mut() {
        *logit = match *logit - top {
            0.0 => 1.0,
            f64::NEG_INFINITY => 0.0,
            // The floor keeps clear of zeros and of subnormal numbers, which are slow.
            gap => gap.max(-60.0).exp(),
        };
        sum += *logit;
    }
    if sum == 1.0 {
        return top;
    }
    logits.iter_mut().for_each(|chance| *chance /= sum);
    top + sum.ln()
}
