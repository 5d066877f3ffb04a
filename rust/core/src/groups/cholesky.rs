//! Cholesky factors of several small covariance matrices at once, a matrix a lane.
//!
//! A matrix is its lower triangle, column after column. A factor holds the reciprocals of its
//! diagonal.

use std::ops::Mul;

use fearless_simd::{Simd, f64x8, prelude::*};

/// Turns `matrix` into the factor of `matrix` + `ridge` · I. `ridge` must be positive.
#[inline(always)]
pub fn factorize<S: Simd>(matrix: &mut [f64x8<S>], width: usize, ridge: f64) {
    let mut start = 0;
    for length in (1..=width).rev() {
        let (before, rest) = matrix.split_at_mut(start);
        let (column, mut end) = (&mut rest[..length], 0);
        for longer in (length + 1..=width).rev() {
            end += longer;
            let earlier = &before[end - length..end];
            let scale = earlier[0];
            for (entry, &other) in column.iter_mut().zip(earlier) {
                *entry -= other * scale;
            }
        }
        // No pivot is below the ridge, but for rounding.
        let scale = (column[0].max(0.0) + ridge).sqrt().recip();
        for entry in column.iter_mut() {
            *entry *= scale;
        }
        column[0] = scale;
        start += length;
    }
}

/// Divides by the factor, which maps the covariance to the identity. With one lane's factor, the
/// lanes of `vector` can be rows.
#[inline(always)]
pub fn whiten<S: Simd, T: Copy>(factor: &[T], vector: &mut [f64x8<S>])
where
    f64x8<S>: Mul<T, Output = f64x8<S>>,
{
    let mut start = 0;
    for j in 0..vector.len() {
        let column = &factor[start..][..vector.len() - j];
        let value = vector[j] * column[0];
        vector[j] = value;
        for (later, &entry) in vector[j + 1..].iter_mut().zip(&column[1..]) {
            *later -= value * entry;
        }
        start += column.len();
    }
}

/// Divides by the covariance.
#[inline(always)]
pub fn solve<S: Simd>(factor: &[f64x8<S>], vector: &mut [f64x8<S>]) {
    whiten(factor, vector);
    let mut end = factor.len();
    for j in (0..vector.len()).rev() {
        let column = &factor[end - (vector.len() - j)..end];
        let mut value = vector[j];
        for (&later, &entry) in vector[j + 1..].iter().zip(&column[1..]).rev() {
            value -= later * entry;
        }
        vector[j] = value * column[0];
        end -= column.len();
    }
}

#[cfg(test)]
mod tests {
    use fearless_simd::{Level, dispatch};

    use super::*;
    use crate::rows::dot;

    #[test]
    fn solving_undoes_multiplying() {
        let matrix = [[3.0, 1.0, -1.0], [1.0, 2.0, 0.5], [-1.0, 0.5, 4.0]];
        let wanted = [1.0, -2.0, 0.25];
        let solved = dispatch!(Level::new(), simd => {
            let splat = |value| f64x8::splat(simd, value);
            let mut vector = [0, 1, 2].map(|i| splat(dot(&matrix[i], &wanted) + 0.5 * wanted[i]));
            let mut factor = [3.0, 1.0, -1.0, 2.0, 0.5, 4.0].map(splat);
            factorize(&mut factor, 3, 0.5);
            solve(&factor, &mut vector);
            vector.map(|lanes| lanes[2])
        });
        assert!((0..3).all(|i| (solved[i] - wanted[i]).abs() < 1e-12));
    }
}
