//! The functions of each column that the regressions use. They are constant within bins.

use std::f64::consts::{PI, SQRT_2};
use std::sync::OnceLock;

use statrs::function::erf::erfc_inv;

use crate::parallel::{Cancelled, Context};
use crate::rows::Rows;

const BINS_BY_RANK: f64 = 28.0;
const BINS_BY_VALUE: f64 = 20.0;
/// This keeps the bins' edges off evenly spaced values, which rounding would put on either side.
const ODD_OFFSET: f64 = 0.137;

/// A location for each cluster and column.
pub const SHIFT: usize = 1;
/// A spread as well: enough for Gaussian, Poisson, lognormal.
pub const PLAIN: usize = 2;
/// Cosines of the rank as well, for shapes such as a shifted exponential.
pub const FLEXIBLE: usize = 6;

/// A number for the constant, and one for each term.
pub type PerTerm = [f64; 1 + FLEXIBLE];

pub struct Bin {
    pub size: f64,
    pub terms: PerTerm,
    /// The mean normal score, standardized over the column.
    normal: f64,
}

pub struct Column {
    pub bins: Vec<Bin>,
    bin_of_row: Vec<u8>,
}

/// Some rows, each of which counts by its weight, and the columns that vary among them.
pub struct Terms {
    pub rows: Vec<usize>,
    pub weights: Vec<f64>,
    pub total: f64,
    pub columns: Vec<Column>,
    by_row: [OnceLock<Vec<f64>>; FLEXIBLE],
    normal: OnceLock<Vec<f64>>,
}

impl Terms {
    pub fn new(
        values: Rows,
        rows: Vec<usize>,
        weights: Vec<f64>,
        context: &Context,
    ) -> Result<Self, Cancelled> {
        let total = weights.iter().sum();
        let mut sorted = Vec::with_capacity(rows.len());
        let mut columns = Vec::new();
        for column in 0..values.width {
            context.check()?;
            sorted.clear();
            sorted.extend(rows.iter().map(|&row| values.row(row)[column]).zip(0..));
            sorted.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
            columns.extend(Column::new(&sorted, &weights, total));
        }
        Ok(Self {
            rows,
            weights,
            total,
            columns,
            by_row: Default::default(),
            normal: OnceLock::new(),
        })
    }

    pub fn unweighted(
        values: Rows,
        rows: Vec<usize>,
        context: &Context,
    ) -> Result<Self, Cancelled> {
        let weights = vec![1.0; rows.len()];
        Self::new(values, rows, weights, context)
    }

    /// A gain in log likelihood that is too small to go on for.
    pub fn tolerance(&self) -> f64 {
        self.total * self.columns.len() as f64 / 200.0
    }

    /// A line for each column, with its value of this term in each row. Terms count from 1.
    #[inline(always)]
    pub fn by_row(&self, term: usize) -> Rows<'_> {
        let values = self.by_row[term - 1].get_or_init(|| self.spread(|bin| bin.terms[term]));
        Rows::new(values, self.rows.len())
    }

    /// A line for each column.
    pub fn normal_scores(&self) -> Rows<'_> {
        let values = self.normal.get_or_init(|| self.spread(|bin| bin.normal));
        Rows::new(values, self.rows.len())
    }

    fn spread(&self, value: impl Fn(&Bin) -> f64) -> Vec<f64> {
        let mut lines = Vec::with_capacity(self.columns.len() * self.rows.len());
        for Column { bins, bin_of_row } in &self.columns {
            lines.extend(bin_of_row.iter().map(|&bin| value(&bins[usize::from(bin)])));
        }
        lines
    }
}

impl Column {
    /// From each value with its place among the rows, in ascending order. None if all are equal.
    fn new(sorted: &[(f64, u32)], weights: &[f64], total: f64) -> Option<Self> {
        if total <= 1.0 {
            return None;
        }
        let (low, high) = (sorted.first()?.0, sorted.last()?.0);
        let ties = || sorted.chunk_by(|a, b| a.0 == b.0);
        let sizes: Vec<f64> = ties()
            .map(|tie| tie.iter().map(|&(_, row)| weights[row as usize]).sum())
            .collect();
        let mut normal: Vec<f64> = middles(sizes.iter().copied())
            .map(|rank| -SQRT_2 * erfc_inv(2.0 * rank.max(0.5).min(total - 0.5) / total))
            .collect();
        let (first, span) = (normal[0], normal[normal.len() - 1] - normal[0]);
        if span <= 0.0 {
            return None;
        }
        let mut plain: Vec<f64> = ties().map(|tie| (tie[0].0 - low) / (high - low)).collect();
        // Steps in rank resolve the bulk, and steps in value the gaps.
        let steps: Vec<u8> = (normal.iter().zip(&plain))
            .map(|(normal, plain)| {
                (BINS_BY_RANK * (normal - first) / span + ODD_OFFSET) as u8
                    + (BINS_BY_VALUE * plain + ODD_OFFSET) as u8
            })
            .collect();
        // Ranks tame the tails, and values keep the gaps between clusters.
        standardize(&mut normal, &sizes);
        standardize(&mut plain, &sizes);
        let mut scale = plain;
        for (scale, normal) in scale.iter_mut().zip(&normal) {
            *scale = scale.clamp(-4.0, 4.0) + normal;
        }
        standardize(&mut scale, &sizes);

        let (mut bin_of_row, mut sums) = (vec![0; sorted.len()], Vec::new());
        for (index, tie) in ties().enumerate() {
            if index == 0 || steps[index] != steps[index - 1] {
                sums.push([0.0; 3]);
            }
            let bin = sums.len() - 1;
            super::add_scaled(
                &mut sums[bin],
                sizes[index],
                &[1.0, scale[index], normal[index]],
            );
            tie.iter()
                .for_each(|&(_, row)| bin_of_row[row as usize] = bin as u8);
        }
        let sizes: Vec<f64> = sums.iter().map(|sum| sum[0]).collect();
        let mut normal: Vec<f64> = sums.iter().map(|sum| sum[2] / sum[0]).collect();
        standardize(&mut normal, &sizes);
        let bins = (sums.iter().zip(normal).zip(middles(sizes.into_iter())))
            .map(|((&[size, scale, _], normal), rank)| Bin {
                size,
                terms: terms_at(scale / size, rank / total),
                normal,
            })
            .collect();
        Some(Self { bins, bin_of_row })
    }
}

fn terms_at(scale: f64, quantile: f64) -> PerTerm {
    let once = (PI * quantile).cos();
    let twice = 2.0 * once * once - 1.0;
    let (thrice, fourfold) = (once * (2.0 * twice - 1.0), 2.0 * twice * twice - 1.0);
    [
        1.0,
        scale,
        (scale * scale - 1.0) / 2.0,
        once,
        twice,
        thrice,
        fourfold,
    ]
}

/// The middle of each of these lengths, laid end to end.
fn middles(sizes: impl Iterator<Item = f64>) -> impl Iterator<Item = f64> {
    sizes.scan(0.0, |end, size| {
        *end += size;
        Some(*end - size / 2.0)
    })
}

fn standardize(values: &mut [f64], sizes: &[f64]) {
    let total: f64 = sizes.iter().sum();
    let mean = crate::rows::dot(values, sizes) / total;
    let squares = values
        .iter()
        .zip(sizes)
        .map(|(value, size)| size * (value - mean).powi(2));
    let scale = (total / (squares.sum::<f64>() + 1e-300)).sqrt();
    values
        .iter_mut()
        .for_each(|value| *value = (*value - mean) * scale);
}
