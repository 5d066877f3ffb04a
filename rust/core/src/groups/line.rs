//! The linear discriminant of two clusters, moved by EM to where their rows divide.
//!
//! The fits to all folds are made at once, a fit a lane.

use fearless_simd::{Level, Simd, dispatch, f64x4, f64x8, prelude::*};

use super::FOLDS;
use super::cholesky::solve;
use super::lanes::{Four, TILE, column_sums, exp, rows_times};
use super::pooled::Pooled;
use super::sample::Sample;
use crate::rows::dot;

/// EM steps from the labels. With none, the line keeps the faults of a k-means cut.
const STEPS: usize = 5;
/// This only saves time: the share of a side that must change for another step.
const SETTLED: f64 = 1e-3;
/// Log odds that leave no doubt. Larger ones would make subnormal weights, which are slow.
const CERTAIN: f64 = 60.0;

/// One fold's fit. The position of a row is `direction` · row − `offset`.
#[derive(Clone)]
pub struct Plane {
    pub direction: Vec<f64>,
    pub offset: f64,
}

/// Positions at which the first cluster's centre is 1/2, and the second's −1/2.
pub struct Line {
    pub planes: Vec<Plane>,
    /// The move that adds one to a position.
    pub step: Vec<f64>,
}

impl Line {
    pub fn fit(samples: [&Sample; 2], level: Level) -> Self {
        let (planes, gaps) = dispatch!(level, simd => fit_planes(simd, samples));
        let mut step: Vec<f64> = (0..gaps[0].len())
            .map(|j| gaps.iter().map(|gap| gap[j]).sum())
            .collect();
        let gain: f64 = planes.iter().map(|p| dot(&p.direction, &step)).sum();
        let scale = if gain > 0.0 { FOLDS as f64 / gain } else { 0.0 };
        step.iter_mut().for_each(|value| *value *= scale);
        Self { planes, step }
    }

    /// The position of a row, by the fit that left its fold out.
    #[inline(always)]
    pub fn place(&self, row: &[f64], fold: usize) -> f64 {
        dot(row, &self.planes[fold].direction) - self.planes[fold].offset
    }

    /// The same, for all the rows of a sample.
    #[inline(always)]
    pub fn place_sample(&self, sample: &Sample) -> Vec<f64> {
        let mut places = Vec::with_capacity(sample.weights.len());
        for (fold, plane) in self.planes.iter().enumerate() {
            let (range, centre) = (sample.fold(fold), self.place(&sample.core.centre, fold));
            for row in sample.rows_from(range.start).iter().take(range.len()) {
                places.push(centre + dot(&row[..self.step.len()], &plane.direction));
            }
        }
        places
    }
}

/// Each fold's plane, and its first centre less its second.
#[inline(always)]
fn fit_planes<S: Simd>(simd: S, samples: [&Sample; 2]) -> (Vec<Plane>, Vec<Vec<f64>>) {
    let (pooled, origin) = (Pooled::new(simd, &samples), &samples[0].core.centre);
    let (width, unit, zero) = (origin.len(), pooled.unit, f64x8::splat(simd, 0.0));
    let empty = Plane {
        direction: vec![0.0; width],
        offset: 0.0,
    };
    let (mut planes, mut gaps) = (vec![empty; FOLDS], vec![vec![0.0; width]; FOLDS]);
    let mut sides = [0, 1].map(|side| Side::new(samples[side], origin, side == 0));
    // The weight of the rows on the first side, and their mean.
    let mut weight = f64x8::load_array(simd, samples[0].total);
    let mut first = vec![zero; width];
    for (first, mean) in first.iter_mut().zip(&samples[0].mean) {
        *first = f64x8::load_array_ref(simd, mean) / unit;
    }
    let (mut open, mut gap) = ([true; FOLDS], vec![zero; width]);
    for step in 0..=STEPS {
        let share = weight / pooled.total;
        let rest = -share + 1.0;
        for j in 0..width {
            gap[j] = (first[j] - pooled.mean[j]) / rest;
        }
        let mut direction = gap.clone();
        solve(&pooled.factor, &mut direction);
        let (mut length, mut border) = (zero, zero);
        for j in 0..width {
            length += direction[j] * gap[j];
            border += direction[j] * (pooled.mean[j] + (rest - 0.5) * gap[j]);
        }
        for (fold, plane) in planes.iter_mut().enumerate() {
            // The centres may coincide, or one side may have lost all its rows.
            open[fold] &= length[fold].is_normal() && length[fold] > 0.0 && share[fold] < 1.0;
            if open[fold] {
                let scale = (length[fold] * unit).recip();
                for j in 0..width {
                    plane.direction[j] = direction[j][fold] * scale;
                    gaps[fold][j] = gap[j][fold];
                }
                plane.offset = border[fold] / length[fold] + dot(&plane.direction, origin);
            }
        }
        if step == STEPS {
            break;
        }
        // Sherman–Morrison turns the inverse of the total covariance into that within the sides.
        let between = share * rest * length * (1.0 - pooled.shrinkage);
        let gain = (-between + 1.0).max(f64::EPSILON).recip();
        let prior = f64x8::from_fn(simd, |lane| (share[lane] / rest[lane]).ln());
        for slope in &mut direction {
            *slope *= gain / unit;
        }
        let mut moved = zero;
        for side in &mut sides {
            moved += side.reassign(simd, &direction, prior - gain * border);
        }
        for (fold, open) in open.iter_mut().enumerate() {
            *open &= moved[fold] >= SETTLED * pooled.total[fold] * share[fold].min(rest[fold]);
        }
        if !open.contains(&true) {
            break;
        }
        first.fill(zero);
        weight = sides[0].add_first(simd, &mut first) + sides[1].add_first(simd, &mut first);
        for mean in &mut first {
            *mean /= weight * unit;
        }
    }
    (planes, gaps)
}

/// A sample in the EM steps. A row counts in the four fits that do not leave its fold out.
struct Side<'a> {
    sample: &'a Sample<'a>,
    /// The sample's centre less the origin.
    shift: Vec<f64>,
    /// Each row's weight, times its chance of being on the first side.
    first: Vec<Four>,
    columns: Vec<Four>,
}

impl<'a> Side<'a> {
    fn new(sample: &'a Sample, origin: &[f64], is_first: bool) -> Self {
        let start = |weight: &f64| [weight * f64::from(is_first); 4];
        Self {
            sample,
            shift: (sample.core.centre.iter().zip(origin).map(|(c, o)| c - o)).collect(),
            first: sample.weights.iter().map(start).collect(),
            columns: vec![[0.0; 4]; sample.core.stride()],
        }
    }

    /// Gives the rows their chances by these log odds, and returns the weight that moved.
    #[inline(always)]
    fn reassign<S: Simd>(&mut self, simd: S, slopes: &[f64x8<S>], mut base: f64x8<S>) -> f64x8<S> {
        for (&slope, &shift) in slopes.iter().zip(&self.shift) {
            base += slope * shift;
        }
        let mut moved = f64x8::splat(simd, 0.0);
        for fold in 0..FOLDS {
            let table = &mut self.columns[..slopes.len()];
            for (out, slope) in table.iter_mut().zip(slopes) {
                *out = others(slope, fold);
            }
            let (range, base) = (self.sample.fold(fold), others(&base, fold));
            let (base, mut change) = (f64x4::load_array(simd, base), f64x4::splat(simd, 0.0));
            for start in range.clone().step_by(TILE) {
                let rows = self.sample.rows_from(start);
                let odds = rows_times(simd, &std::array::from_fn(|slot| rows.row(slot)), table);
                let mut against = [base.combine(base); TILE / 2];
                for (against, two) in against.iter_mut().zip(odds.as_flattened().chunks(TILE)) {
                    *against = -(f64x8::from_slice(simd, two) + *against)
                        .max(-CERTAIN)
                        .min(CERTAIN);
                }
                let (against, firsts) = (exp(against), self.first[start..range.end].iter_mut());
                let against = against.iter().flat_map(|two| two.as_chunks().0);
                for ((first, &weight), against) in
                    firsts.zip(&self.sample.weights[start..]).zip(against)
                {
                    let next =
                        f64x4::splat(simd, weight) / (f64x4::load_array_ref(simd, against) + 1.0);
                    change += (next - f64x4::load_array_ref(simd, first)).abs();
                    *first = *next;
                }
            }
            moved += spread_out(simd, &change, fold);
        }
        moved
    }

    /// Adds the first side's rows, from the origin, to `sums`, and returns their weight.
    #[inline(always)]
    fn add_first<S: Simd>(&mut self, simd: S, sums: &mut [f64x8<S>]) -> f64x8<S> {
        let mut weight = f64x8::splat(simd, 0.0);
        for fold in 0..FOLDS {
            let range = self.sample.fold(fold);
            let (rows, first) = (self.sample.rows_from(range.start), &self.first[range]);
            column_sums(simd, rows, first, &mut self.columns);
            for (sum, found) in sums.iter_mut().zip(&self.columns) {
                *sum += spread_out(simd, found, fold);
            }
            let mut total = f64x4::splat(simd, 0.0);
            for first in first {
                total += f64x4::load_array_ref(simd, first);
            }
            weight += spread_out(simd, &total, fold);
        }
        for (sum, &shift) in sums.iter_mut().zip(&self.shift) {
            *sum += weight * shift;
        }
        weight
    }
}

/// The lanes of the fits that count the rows of `fold`. The last fit takes the place of its own.
#[inline(always)]
fn others(lanes: &[f64; TILE], fold: usize) -> Four {
    std::array::from_fn(|lane| lanes[if lane == fold { FOLDS - 1 } else { lane }])
}

/// Undoes `others`, with zeros in the remaining lanes.
#[inline(always)]
fn spread_out<S: Simd>(simd: S, values: &Four, fold: usize) -> f64x8<S> {
    let lane = |lane: usize| match lane {
        _ if lane == fold || lane >= FOLDS => 0.0,
        4 => values[fold],
        _ => values[lane],
    };
    f64x8::load_array(simd, std::array::from_fn(lane))
}
