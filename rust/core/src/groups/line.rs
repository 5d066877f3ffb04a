//! The linear discriminant of two clusters, moved by EM to where their rows divide.

use fearless_simd::dispatch;
use rayon::prelude::*;

use super::FOLDS;
use super::sample::{Entry, Sample};
use crate::rows::{Rows, dot};
use crate::simd::Level;

/// EM steps from the labels. With none, the line keeps the faults of a k-means cut.
const STEPS: usize = 5;
/// These only save time: the share of a side that must change for another step, and the log odds
/// that leave no doubt.
const SETTLED: f64 = 1e-3;
const CERTAIN: f64 = 25.0;

/// One fold's fit. The position of a row is `direction` · row − `offset`.
struct Plane {
    direction: Vec<f64>,
    offset: f64,
    /// The first centre less the second.
    gap: Vec<f64>,
}

/// Positions at which the first cluster's centre is 1/2, and the second's −1/2.
pub struct Line {
    planes: Vec<Plane>,
    /// The rows that it was fitted to.
    pub entries: Vec<Entry>,
}

impl Line {
    /// Each side needs at least `FOLDS` rows.
    pub fn fit(rows: Rows, sides: [&[u32]; 2], repeat: usize, reach: f64, level: Level) -> Self {
        let sample = dispatch!(level, _ => Sample::new(rows, &sides, repeat, reach));
        let planes = (0..FOLDS).into_par_iter();
        let planes = planes
            .map(|fold| dispatch!(level, _ => fit_plane(&sample, fold)))
            .collect();
        Self {
            planes,
            entries: sample.entries,
        }
    }

    /// The position of a row, by the fit that left its fold out.
    #[inline(always)]
    pub fn place(&self, row: &[f64], fold: usize) -> f64 {
        dot(row, &self.planes[fold].direction) - self.planes[fold].offset
    }

    /// The move that adds one to a position.
    pub fn step(&self) -> Vec<f64> {
        let width = self.planes[0].gap.len();
        let sum: Vec<f64> = (0..width)
            .map(|j| self.planes.iter().map(|p| p.gap[j]).sum())
            .collect();
        let gain: f64 = self
            .planes
            .iter()
            .map(|plane| dot(&plane.direction, &sum))
            .sum();
        let scale = if gain > 0.0 { FOLDS as f64 / gain } else { 0.0 };
        sum.iter().map(|value| value * scale).collect()
    }
}

#[inline(always)]
fn fit_plane(sample: &Sample, fold: usize) -> Plane {
    let (training, width) = (sample.without(fold), sample.origin.len());
    let sides = sample.entries.iter().zip(&training.weights);
    // Each row's weight, times its chance of being on the first side.
    let mut first: Vec<f64> = sides
        .map(|(e, weight)| weight * f64::from(e.side == 0))
        .collect();
    let mut plane = Plane {
        direction: vec![0.0; width],
        offset: 0.0,
        gap: vec![0.0; width],
    };
    let mut odds = vec![0.0; first.len()];
    for step in 0..=STEPS {
        let share: f64 = first.iter().sum();
        let (mut gap, mut middle) = (sample.sum(&first), training.mean.clone());
        for (gap, middle) in gap.iter_mut().zip(&mut middle) {
            *gap = (*gap / share - *middle) / (1.0 - share);
            *middle += (0.5 - share) * *gap;
        }
        let direction = training.whitener.solve(&gap);
        let length = dot(&direction, &gap);
        if !(length.is_normal() && length > 0.0 && share < 1.0) {
            break; // the centres coincide, or one side has lost all its rows
        }
        let border = dot(&direction, &middle);
        plane.direction = direction
            .iter()
            .map(|d| d / (length * sample.unit))
            .collect();
        plane.offset = border / length + dot(&plane.direction, &sample.origin);
        plane.gap = gap.iter().map(|value| value * sample.unit).collect();
        if step == STEPS {
            break;
        }
        // Sherman–Morrison turns the inverse of the total covariance into that within the sides.
        let between = (1.0 - sample.shrinkage) * share * (1.0 - share) * length;
        let gain = (1.0 - between).max(f64::EPSILON).recip();
        odds.fill(-border);
        for (column, slope) in sample.columns().iter().zip(&direction) {
            odds.iter_mut()
                .zip(column)
                .for_each(|(odds, value)| *odds += slope * value);
        }
        let against = (1.0 - share) / share;
        let mut moved = 0.0;
        for ((first, weight), odds) in first.iter_mut().zip(&training.weights).zip(&odds) {
            let next = match gain * odds {
                odds if odds > CERTAIN => *weight,
                odds if odds < -CERTAIN => 0.0,
                odds => weight / (1.0 + against * (-odds).exp()),
            };
            moved += (next - std::mem::replace(first, next)).abs();
        }
        if moved < SETTLED * share.min(1.0 - share) {
            break;
        }
    }
    plane
}
