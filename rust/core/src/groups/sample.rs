//! The rows that a line or a spread is fitted to: their weights, moments and shrinkage.

use std::ops::Range;

use super::cholesky::Whitener;
use super::{FOLDS, fold_of, quantile, scramble};
use crate::rows::{Rows, dot, squared_distance};

/// The most rows of one cluster in a fit. It bounds the cost; every row is still placed.
pub const FIT_ROWS: usize = 1000;
/// No row counts for more in a covariance than one at this many times the median distance.
pub const REACH: f64 = 3.0;
/// Rounds of reweighting. Three bring a centre back from rows thousands of SDs away.
const ROUNDS: usize = 3;
/// A variance this far below the total is rounding.
const ROUNDING: f64 = 1e-12;

/// One sampled row.
#[derive(Clone, Copy)]
pub struct Entry {
    pub row: usize,
    pub side: usize,
    pub fold: usize,
    /// How many rows it stands for.
    pub mass: f64,
}

/// Up to `FIT_ROWS` rows of each side, spread evenly over it, and sorted by fold.
pub fn entries(sides: &[&[u32]], repeat: usize) -> Vec<Entry> {
    let mut entries = Vec::new();
    for (side, members) in sides.iter().enumerate() {
        let (n, count) = (members.len(), members.len().min(FIT_ROWS));
        entries.extend((0..count).map(|i| {
            let (start, end) = (i * n / count, (i + 1) * n / count);
            let position = start + scramble(i) % (end - start);
            Entry {
                row: members[position] as usize,
                side,
                fold: fold_of(position, repeat),
                mass: n as f64 / count as f64,
            }
        }));
    }
    entries.sort_by_key(|entry| entry.fold);
    entries
}

/// Each side's centre, and weights that fall with the squared distance beyond `reach`.
struct Robust {
    centres: Vec<f64>,
    weights: Vec<f64>,
    squared_radii: Vec<f64>,
    /// The median of the positive squared radii.
    typical: Option<f64>,
}

impl Robust {
    #[inline(always)]
    fn fit(rows: Rows, entries: &[Entry], n_sides: usize, reach: f64) -> Self {
        let (width, origin) = (rows.width, rows.row(entries[0].row));
        let mut fit = Self {
            centres: Vec::new(),
            weights: entries.iter().map(|entry| entry.mass).collect(),
            squared_radii: vec![0.0; entries.len()],
            typical: None,
        };
        for _ in 0..=ROUNDS {
            let (mut sums, mut totals) = (vec![0.0; n_sides * width], vec![0.0; n_sides]);
            for (entry, weight) in entries.iter().zip(&fit.weights) {
                totals[entry.side] += weight;
                let sum = &mut sums[entry.side * width..][..width];
                for ((sum, value), origin) in sum.iter_mut().zip(rows.row(entry.row)).zip(origin) {
                    *sum += weight * (value - origin);
                }
            }
            let centre = |i: usize| origin[i % width] + sums[i] / totals[i / width];
            fit.centres = (0..sums.len()).map(centre).collect();
            let centres = Rows::new(&fit.centres, width);
            for (radius, entry) in fit.squared_radii.iter_mut().zip(entries) {
                *radius = squared_distance(rows.row(entry.row), centres.row(entry.side));
            }
            let mut positive = fit.squared_radii.clone();
            positive.retain(|&radius| radius > 0.0);
            fit.typical = quantile(&mut positive, 0.5);
            let Some(typical) = fit.typical else { break };
            for (i, entry) in entries.iter().enumerate() {
                let share =
                    (reach * reach * typical / fit.squared_radii[i]).clamp(f64::MIN_POSITIVE, 1.0);
                fit.weights[i] = entry.mass * share;
            }
        }
        fit
    }
}

/// The centre of a cluster, which a few wild rows do not move.
pub fn robust_centre(rows: Rows, members: &[u32]) -> Vec<f64> {
    Robust::fit(rows, &entries(&[members], 0), 1, 1.0).centres
}

/// The sampled rows as (row − origin) / unit, column by column.
pub struct Sample {
    pub entries: Vec<Entry>,
    pub origin: Vec<f64>,
    pub unit: f64,
    pub columns: Vec<f64>,
    weights: Vec<f64>,
    /// For each fold, the lower triangle of its weighted products.
    products: Vec<Vec<f64>>,
    /// How far the covariance within the sides is shrunk, and the variance that it is shrunk to.
    pub shrinkage: f64,
    ridge: f64,
}

/// What all folds but one say.
pub struct Training {
    /// They add up to one, and are zero in the fold that is left out.
    pub weights: Vec<f64>,
    pub mean: Vec<f64>,
    /// For the shrunken covariance of all the rows, whatever their side.
    pub whitener: Whitener,
}

impl Sample {
    #[inline(always)]
    pub fn new(rows: Rows, sides: &[&[u32]], repeat: usize, reach: f64) -> Self {
        let (entries, width) = (entries(sides, repeat), rows.width);
        let robust = Robust::fit(rows, &entries, sides.len(), reach);
        let centres = Rows::new(&robust.centres, width);
        let gap = squared_distance(centres.row(0), centres.row(sides.len() - 1));
        let squared_unit = robust.typical.unwrap_or(0.0) + gap;
        let unit = if squared_unit > 0.0 {
            squared_unit.sqrt()
        } else {
            1.0
        };
        let total: f64 = robust.weights.iter().sum();
        let weights: Vec<f64> = robust.weights.iter().map(|weight| weight / total).collect();

        let mut shares = vec![0.0; sides.len()];
        for (entry, weight) in entries.iter().zip(&weights) {
            shares[entry.side] += weight;
        }
        let origin: Vec<f64> = (0..width)
            .map(|j| {
                centres
                    .iter()
                    .zip(&shares)
                    .map(|(c, share)| c[j] * share)
                    .sum()
            })
            .collect();
        let (n, per_unit) = (entries.len(), unit.recip());
        let mut columns = vec![0.0; n * width];
        for (i, entry) in entries.iter().enumerate() {
            for (j, (value, origin)) in rows.row(entry.row).iter().zip(&origin).enumerate() {
                columns[j * n + i] = (value - origin) * per_unit;
            }
        }
        let mut sample = Self {
            entries,
            origin,
            unit,
            columns,
            weights,
            products: Vec::new(),
            shrinkage: 0.0,
            ridge: 0.0,
        };
        for fold in 0..FOLDS {
            let products = sample.products_in(sample.fold_range(fold));
            sample.products.push(products);
        }
        sample.shrink(&robust.squared_radii, sides.len());
        sample
    }

    #[inline(always)]
    pub fn columns(&self) -> Rows<'_> {
        Rows::new(&self.columns, self.entries.len())
    }

    /// The sum of the rows, each times its entry of `weights`.
    #[inline(always)]
    pub fn sum(&self, weights: &[f64]) -> Vec<f64> {
        let mut sum = vec![0.0; self.origin.len()];
        for (sum, column) in sum.iter_mut().zip(self.columns().iter()) {
            *sum = dot(column, weights);
        }
        sum
    }

    #[inline(always)]
    pub fn without(&self, fold: usize) -> Training {
        let mut weights = self.weights.clone();
        weights[self.fold_range(fold)].fill(0.0);
        let total: f64 = weights.iter().sum();
        weights.iter_mut().for_each(|weight| *weight /= total);
        let (mean, width) = (self.sum(&weights), self.origin.len());
        let mut covariance = self.products_without(fold);
        for (row, own) in covariance.chunks_exact_mut(width).zip(&mean) {
            for (entry, other) in row.iter_mut().zip(&mean) {
                *entry = (1.0 - self.shrinkage) * (*entry / total - own * other);
            }
        }
        let whitener = Whitener::new(covariance, width, self.ridge);
        Training {
            weights,
            mean,
            whitener,
        }
    }

    fn fold_range(&self, fold: usize) -> Range<usize> {
        let start = |fold| self.entries.partition_point(|entry| entry.fold < fold);
        start(fold)..start(fold + 1)
    }

    #[inline(always)]
    fn products_in(&self, range: Range<usize>) -> Vec<f64> {
        let (width, columns) = (self.origin.len(), self.columns());
        let (mut products, mut weighted) = (vec![0.0; width * width], vec![0.0; range.len()]);
        for i in 0..width {
            let values = columns.row(i)[range.clone()]
                .iter()
                .zip(&self.weights[range.clone()]);
            for (out, (value, weight)) in weighted.iter_mut().zip(values) {
                *out = value * weight;
            }
            for j in 0..=i {
                products[i * width + j] = dot(&weighted, &columns.row(j)[range.clone()]);
            }
        }
        products
    }

    #[inline(always)]
    fn products_without(&self, fold: usize) -> Vec<f64> {
        let mut total = vec![0.0; self.products[0].len()];
        for (_, products) in self.products.iter().enumerate().filter(|(f, _)| *f != fold) {
            total
                .iter_mut()
                .zip(products)
                .for_each(|(sum, more)| *sum += more);
        }
        total
    }

    /// Ledoit and Wolf (2004), for weighted rows: the share of the covariance's distance from a
    /// sphere that is sampling noise.
    #[inline(always)]
    fn shrink(&mut self, squared_radii: &[f64], n_sides: usize) {
        let (width, mut within) = (self.origin.len(), self.products_without(FOLDS));
        for side in 0..n_sides {
            let pairs = self.entries.iter().zip(&self.weights);
            let own: Vec<f64> = pairs.map(|(e, w)| w * f64::from(e.side == side)).collect();
            let (sum, share) = (self.sum(&own), own.iter().sum::<f64>());
            for (row, own) in within.chunks_exact_mut(width).zip(&sum) {
                row.iter_mut()
                    .zip(&sum)
                    .for_each(|(entry, other)| *entry -= own * other / share);
            }
        }
        let (mut variance, mut squares) = (0.0, 0.0);
        for (i, row) in within.chunks_exact(width).enumerate() {
            variance += row[i] / width as f64;
            squares += 2.0 * dot(&row[..i], &row[..i]) + row[i] * row[i];
        }
        let noise: f64 = (self.weights.iter().zip(squared_radii))
            .map(|(w, radius)| (w * radius / self.unit.powi(2)).powi(2) - w * w * squares)
            .sum();
        let distance = squares - width as f64 * variance * variance;
        self.shrinkage = if noise < distance {
            (noise / distance).max(0.0)
        } else {
            1.0
        };
        self.ridge = (self.shrinkage * variance).max(ROUNDING);
    }
}
