//! A Gaussian copula that all clusters share.
//!
//! Allowing for correlations inside the clusters keeps one from bending them, which would hide it
//! and make other pairs look dependent.

use std::ops::Range;

use fearless_simd::{f64x8, prelude::*};

use super::add_scaled;
use crate::groups::cholesky::{factorize, whiten};
use crate::rows::dot;

/// This many rows of every column stay in cache.
const BLOCK: usize = 128;

/// Adds the copula's log density to `logits`. They and `masses` have a line for each cluster,
/// which counts only over its span.
///
/// The correlations are shrunk by James and Stein's rule, so independent columns get almost none.
#[inline(always)]
pub fn add_log_density<S: Simd>(
    simd: S,
    columns: &[&[f64]],
    masses: &[Vec<f64>],
    spans: &[Range<usize>],
    logits: &mut [Vec<f64>],
) {
    let width = columns.len();
    let (mut links, mut total) = (vec![0.0; width * width], 0.0);
    let (mut scores, mut line) = (vec![0.0; width * BLOCK], [0.0; BLOCK]);
    let mut scales = Vec::new();
    for (mass, span) in masses.iter().zip(spans) {
        let mass = &mass[span.clone()];
        let size = mass.iter().sum::<f64>() + 1e-9;
        let mut scale = Vec::with_capacity(width);
        for column in columns {
            let column = &column[span.clone()];
            let weighted = super::product(mass, column);
            let mean = dot(mass, column) / size;
            scale.push((
                mean,
                (dot(&weighted, column) / size - mean * mean + 1e-3)
                    .sqrt()
                    .recip(),
            ));
        }
        for (start, mass) in (span.start..).step_by(BLOCK).zip(mass.chunks(BLOCK)) {
            let (count, line) = (mass.len(), &mut line[..mass.len()]);
            standard_block(columns, &scale, start..start + count, &mut scores);
            for i in 1..width {
                for ((line, mass), score) in line.iter_mut().zip(mass).zip(&scores[i * BLOCK..]) {
                    *line = mass * score;
                }
                for j in 0..i {
                    links[i * width + j] += dot(line, &scores[j * BLOCK..][..count]);
                }
            }
        }
        scales.push(scale);
        total += size;
    }
    let noise = (width * (width - 1)) as f64 / total;
    let kept = 1.0 - noise / noise.max(2.0 * dot(&links, &links) / (total * total));
    let entry = |i: usize, j: usize| {
        if i == j {
            1.0
        } else {
            links[i * width + j] * kept / total
        }
    };
    let mut factor: Vec<_> = (0..width)
        .flat_map(|j| (j..width).map(move |i| f64x8::splat(simd, entry(i, j))))
        .collect();
    factorize(&mut factor, width, 1e-9);
    let factor: Vec<f64> = factor.iter().map(|entry| entry[0]).collect();
    let constant: f64 = (0..width)
        .map(|j| factor[j * (2 * width + 1 - j) / 2].ln())
        .sum();

    let mut lanes = vec![f64x8::splat(simd, 0.0); width];
    for ((scale, logits), span) in scales.iter().zip(logits).zip(spans) {
        let blocks = logits[span.clone()].chunks_mut(BLOCK);
        for (start, logits) in (span.start..).step_by(BLOCK).zip(blocks) {
            standard_block(columns, scale, start..start + logits.len(), &mut scores);
            for (first, logits) in (0..).step_by(8).zip(logits.chunks_mut(8)) {
                let mut twice = f64x8::splat(simd, 2.0 * constant);
                for (lane, line) in lanes.iter_mut().zip(scores.chunks_exact(BLOCK)) {
                    *lane = f64x8::from_slice(simd, &line[first..first + 8]);
                    twice += *lane * *lane;
                }
                whiten(&factor, &mut lanes);
                for &lane in &lanes {
                    twice -= lane * lane;
                }
                add_scaled(logits, 0.5, twice.as_slice());
            }
        }
    }
}

#[inline(always)]
fn standard_block(
    columns: &[&[f64]],
    scale: &[(f64, f64)],
    rows: Range<usize>,
    scores: &mut [f64],
) {
    for ((column, (mean, factor)), line) in columns.iter().zip(scale).zip(scores.chunks_mut(BLOCK))
    {
        for (score, value) in line.iter_mut().zip(&column[rows.clone()]) {
            *score = (value - mean) * factor;
        }
    }
}
