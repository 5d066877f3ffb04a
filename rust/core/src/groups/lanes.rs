//! The vector kernels of the pair lines. Each lane sums in a fixed order and fuses no product, so
//! the bits are the same on every CPU.

use std::f64::consts::{LN_2, LOG2_E};

use fearless_simd::{Simd, f64x4, f64x8, prelude::*, u64x8};

use crate::rows::Rows;

/// Rows, or columns, that go through a product together: enough sums to keep the adders busy.
pub const TILE: usize = 8;
pub type Four = [f64; 4];
pub type Eight = [f64; TILE];

/// The first `table.len()` values of each row, times the four columns of `table`.
#[inline(always)]
pub fn rows_times<S: Simd>(simd: S, rows: &[&[f64]; TILE], table: &[Four]) -> [Four; TILE] {
    for row in rows {
        assert!(row.len() >= table.len()); // checked here, so that the loop below is not
    }
    let mut sums = [f64x4::splat(simd, 0.0); TILE];
    for (column, weights) in table.iter().enumerate() {
        let weights = f64x4::load_array_ref(simd, weights);
        for slot in 0..TILE {
            sums[slot] += weights * rows[slot][column];
        }
    }
    sums.map(|sum| *sum)
}

/// Four weighted sums of each of the last `out.len()` columns. That and the width are whole tiles.
#[inline(always)]
pub fn column_sums<S: Simd>(simd: S, rows: Rows, weights: &[Four], out: &mut [Four]) {
    let tiles = (rows.width - out.len()) / TILE..;
    for (tile, out) in tiles.zip(out.as_chunks_mut::<TILE>().0) {
        let mut sums = [f64x4::splat(simd, 0.0); TILE];
        for (row, weights) in rows.iter().zip(weights) {
            let weights = f64x4::load_array_ref(simd, weights);
            for (sum, &value) in sums.iter_mut().zip(&row.as_chunks::<TILE>().0[tile]) {
                *sum += weights * value;
            }
        }
        *out = sums.map(|sum| *sum);
    }
}

/// Up to a tile of values; the other lanes are zero.
#[inline(always)]
pub fn padded<S: Simd>(simd: S, values: &[f64]) -> f64x8<S> {
    let mut lanes = [0.0; TILE];
    match values.first_chunk() {
        Some(whole) => lanes = *whole,
        None => lanes[..values.len()].copy_from_slice(values),
    }
    f64x8::load_array(simd, lanes)
}

/// The exponential function to 13 digits, for powers of at most 700 in size. Each step of its
/// series waits for the one before, so several vectors take little longer than one.
#[inline(always)]
pub fn exp<S: Simd, const N: usize>(powers: [f64x8<S>; N]) -> [f64x8<S>; N] {
    // Adding this rounds a number, and leaves it in the low bits with the bias of an exponent.
    const ROUNDER: f64 = (3_u64 << 51) as f64 + 1023.0;
    let (mut rounded, mut rests) = (powers, powers);
    for (rounded, rest) in rounded.iter_mut().zip(&mut rests) {
        let power = rest.max(-700.0).min(700.0);
        *rounded = power * LOG2_E + ROUNDER;
        *rest = power - (*rounded - ROUNDER) * LN_2;
    }
    let mut coefficient = 1.0 / 39_916_800.0;
    let mut series = [f64x8::splat(powers[0].simd, coefficient); N];
    for degree in (1..=11).rev() {
        coefficient *= f64::from(degree);
        for (series, &rest) in series.iter_mut().zip(&rests) {
            *series = *series * rest + coefficient;
        }
    }
    for (series, rounded) in series.iter_mut().zip(rounded) {
        *series *= (rounded.bitcast::<u64x8<S>>() << 52).bitcast::<f64x8<S>>();
    }
    series
}

#[cfg(test)]
mod tests {
    use fearless_simd::dispatch;

    use super::*;

    #[test]
    fn exp_agrees_with_the_standard_library() {
        for (_, level) in crate::simd::levels() {
            for power in (-7000..=7000).map(|tenths| f64::from(tenths) * 0.0999) {
                let found = dispatch!(level, simd => exp([f64x8::splat(simd, power)])[0][0]);
                assert!((found / power.exp() - 1.0).abs() < 2e-13, "{power}");
            }
        }
    }
}
