//! The rows of one cluster that its lines and its spread are fitted to: their weights and moments.

use std::ops::Range;

use fearless_simd::{Level, Simd, dispatch, f64x4, f64x8, prelude::*};
use rayon::prelude::*;

use super::lanes::{Eight, TILE, column_sums};
use super::{FOLDS, fold_of, quantile, scramble};
use crate::rows::{Rows, squared_distance};

/// The most rows of one cluster in a fit. It bounds the cost; every row is still placed.
pub const FIT_ROWS: usize = 1000;
/// No row counts for more in a covariance than one at this many times the median distance.
pub const REACH: f64 = 3.0;
/// Rounds of reweighting. Three bring a centre back from rows thousands of SDs away.
const ROUNDS: usize = 3;

/// Up to `FIT_ROWS` rows of a cluster, spread evenly over it, around their robust centre.
pub struct Core {
    /// The places of the rows among the cluster's members.
    positions: Vec<usize>,
    pub centre: Vec<f64>,
    /// The rows less the centre, filled up with zeros to whole tiles of columns.
    offsets: Vec<f64>,
    /// How many members a row stands for, and what is left of that beyond `reach`.
    pub mass: f64,
    weights: Vec<f64>,
    squared_radii: Vec<f64>,
    /// The median of the positive squared radii in all the cores, or zero.
    pub typical: f64,
}

impl Core {
    pub fn new(rows: Rows, members: &[u32], reach: f64, level: Level) -> Self {
        Self::of_all(rows, &[members], reach, level).swap_remove(0)
    }

    /// Weights fall with the squared distance beyond `reach` times the median one of all the cores.
    /// A cluster that is looser than the others, as one with many non-members is, is cut the most.
    pub fn of_all(rows: Rows, clusters: &[&[u32]], reach: f64, level: Level) -> Vec<Self> {
        let gather = |members: &&[u32]| dispatch!(level, _ => Self::gather(rows, members));
        let mut cores: Vec<Self> = clusters.par_iter().map(gather).collect();
        for round in 0..=ROUNDS {
            let recentre = |core: &mut Self| dispatch!(level, _ => core.recentre(round == ROUNDS));
            cores.par_iter_mut().for_each(recentre);
            let radii = cores.iter().flat_map(|core| &core.squared_radii);
            let mut positive: Vec<f64> = radii.copied().filter(|&radius| radius > 0.0).collect();
            let Some(typical) = quantile(&mut positive, 0.5) else {
                continue;
            };
            for core in &mut cores {
                core.typical = typical;
                for (weight, radius) in core.weights.iter_mut().zip(&core.squared_radii) {
                    let share = (reach * reach * typical / radius).clamp(f64::MIN_POSITIVE, 1.0);
                    *weight = core.mass * share;
                }
            }
        }
        cores
    }

    /// The first row stands in for the centre, so that data far from zero lose no digits.
    #[inline(always)]
    fn gather(rows: Rows, members: &[u32]) -> Self {
        let (n, count) = (members.len(), members.len().min(FIT_ROWS));
        let (stride, mass) = (rows.width.next_multiple_of(TILE), n as f64 / count as f64);
        let position = |i: usize| {
            let (start, end) = (i * n / count, (i + 1) * n / count);
            start + scramble(i) % (end - start)
        };
        let positions: Vec<usize> = (0..count).map(position).collect();
        let centre = rows.row(members[positions[0]] as usize).to_vec();
        let mut offsets = vec![0.0; count * stride];
        for (out, &position) in offsets.chunks_exact_mut(stride).zip(&positions) {
            let row = rows.row(members[position] as usize);
            for ((out, value), centre) in out.iter_mut().zip(row).zip(&centre) {
                *out = value - centre;
            }
        }
        Self {
            positions,
            centre,
            offsets,
            mass,
            weights: vec![mass; count],
            squared_radii: vec![0.0; count],
            typical: 0.0,
        }
    }

    /// Measures the radii from the weighted mean. The last time, that becomes the centre.
    #[inline(always)]
    fn recentre(&mut self, is_last: bool) {
        let (stride, total) = (self.stride(), self.weights.iter().sum::<f64>());
        let (offsets, mut shift) = (Rows::new(&self.offsets, stride), vec![0.0; stride]);
        for (tile, shift) in shift.as_chunks_mut::<TILE>().0.iter_mut().enumerate() {
            let mut sums = [0.0; TILE];
            for (row, weight) in offsets.iter().zip(&self.weights) {
                for (sum, value) in sums.iter_mut().zip(row.as_chunks::<TILE>().0[tile]) {
                    *sum += weight * value;
                }
            }
            *shift = sums.map(|sum| sum / total);
        }
        for (radius, row) in self.squared_radii.iter_mut().zip(offsets.iter()) {
            *radius = squared_distance(row, &shift);
        }
        if is_last {
            for row in self.offsets.chunks_exact_mut(stride) {
                row.iter_mut().zip(&shift).for_each(|(x, s)| *x -= s);
            }
            (self.centre.iter_mut().zip(&shift)).for_each(|(c, s)| *c += s);
        }
    }

    pub fn stride(&self) -> usize {
        self.centre.len().next_multiple_of(TILE)
    }

    /// The sums of the squared weights, and of the squares of weight × squared radius / `unit`².
    pub fn squares(&self, unit: f64) -> [f64; 2] {
        let (mut sums, scale) = ([0.0; 2], unit.powi(-2));
        for (weight, radius) in self.weights.iter().zip(&self.squared_radii) {
            sums[0] += weight * weight;
            sums[1] += (weight * radius * scale).powi(2);
        }
        sums
    }
}

/// A core, dealt into folds. Lane f of a moment leaves fold f out, and lane `FOLDS` has all rows.
pub struct Sample<'a> {
    pub core: &'a Core,
    /// The core's rows in the order of their folds, and where each fold ends.
    order: Vec<usize>,
    ends: [usize; FOLDS],
    /// The core's offsets and weights in that order. A tile of zero rows follows the offsets.
    offsets: Vec<f64>,
    pub weights: Vec<f64>,
    pub total: Eight,
    /// The mean offset, and the weighted products around it as a lower triangle by columns.
    pub mean: Vec<Eight>,
    pub scatter: Vec<Eight>,
}

impl<'a> Sample<'a> {
    /// The core needs a row for each fold.
    pub fn new(core: &'a Core, repeat: usize, level: Level) -> Self {
        let (width, stride) = (core.centre.len(), core.stride());
        let folds: Vec<usize> = core.positions.iter().map(|&p| fold_of(p, repeat)).collect();
        let (mut order, mut ends) = (Vec::with_capacity(folds.len()), [0; FOLDS]);
        for (fold, end) in ends.iter_mut().enumerate() {
            order.extend((0..folds.len()).filter(|&i| folds[i] == fold));
            *end = order.len();
        }
        let mut offsets = Vec::with_capacity((order.len() + TILE) * stride);
        for &i in &order {
            offsets.extend_from_slice(&core.offsets[i * stride..][..stride]);
        }
        offsets.resize((order.len() + TILE) * stride, 0.0);
        let mut sample = Self {
            core,
            weights: order.iter().map(|&i| core.weights[i]).collect(),
            order,
            ends,
            offsets,
            total: [0.0; TILE],
            mean: vec![[0.0; TILE]; width],
            scatter: vec![[0.0; TILE]; width * (width + 1) / 2],
        };
        dispatch!(level, simd => sample.find_moments(simd));
        sample
    }

    pub fn fold(&self, fold: usize) -> Range<usize> {
        fold.checked_sub(1).map_or(0, |last| self.ends[last])..self.ends[fold]
    }

    /// The offsets from row `start` on.
    #[inline(always)]
    pub fn rows_from(&self, start: usize) -> Rows<'_> {
        let stride = self.core.stride();
        Rows::new(&self.offsets[start * stride..], stride)
    }

    /// The places of the rows among the cluster's members.
    pub fn positions(&self, rows: Range<usize>) -> impl Iterator<Item = usize> {
        self.order[rows].iter().map(|&i| self.core.positions[i])
    }

    #[inline(always)]
    fn find_moments<S: Simd>(&mut self, simd: S) {
        let (width, stride) = (self.mean.len(), self.core.stride());
        let zero = f64x8::splat(simd, 0.0);
        let (mut total, mut sums) = (zero, vec![zero; stride]);
        let mut products = vec![zero; self.scatter.len()];
        let (mut weighted, mut block) = (Vec::new(), vec![[0.0; 4]; stride]);
        for fold in 0..FOLDS {
            let range = self.fold(fold);
            let (rows, weights) = (self.rows_from(range.start), &self.weights[range]);
            let counted = f64x8::from_fn(simd, |lane| f64::from(lane != fold));
            total += counted * weights.iter().sum::<f64>();
            weighted.resize(weights.len(), [0.0; 4]);
            let mut products = products.iter_mut();
            for first in (0..width).step_by(4) {
                let mut sum = f64x4::splat(simd, 0.0);
                for ((out, row), &weight) in weighted.iter_mut().zip(rows.iter()).zip(weights) {
                    let values = f64x4::from_slice(simd, &row[first..first + 4]) * weight;
                    (*out, sum) = (*values, sum + values);
                }
                column_sums(simd, rows, &weighted, &mut block[first / TILE * TILE..]);
                for j in first..width.min(first + 4) {
                    sums[j] += counted * sum[j % 4];
                    for (found, product) in block[j..width].iter().zip(&mut products) {
                        *product += counted * found[j % 4];
                    }
                }
            }
        }
        let mut pairs = self.scatter.iter_mut().zip(products);
        for j in 0..width {
            let mean = sums[j] / total;
            self.mean[j] = *mean;
            for (&sum, (out, product)) in sums[j..width].iter().zip(&mut pairs) {
                *out = *(product - sum * mean);
            }
        }
        self.total = *total;
    }
}
