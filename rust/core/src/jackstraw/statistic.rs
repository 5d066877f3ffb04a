//! The F statistic of a row against its centre, with the sign of the slope.

use fearless_simd::dispatch;
use rayon::prelude::*;

use crate::parallel::{Cancelled, Context};
use crate::rows::{Rows, dot, piece_rows};

/// A sum of squares this far below that of the values it came from is rounding.
const ROUNDING: f64 = 1e-27;
/// All fits closer than this count as equally perfect, so F stays finite.
const PERFECT_FIT: f64 = 1e-12;

/// What a row is compared with its centre apart from.
pub struct Frame {
    /// Orthonormal rows that span the intercept and the covariates.
    pub nuisance: Vec<f64>,
    pub degrees_of_freedom: f64,
}

impl Frame {
    /// Writes what the nuisance terms leave of `row`, and returns its sum of squares.
    #[inline(always)]
    fn residual(&self, row: &[f64], out: &mut [f64]) -> f64 {
        out.copy_from_slice(row);
        let mut removed = 0.0;
        for direction in self.nuisance.chunks_exact(row.len()) {
            let along = dot(out, direction);
            removed += along * along;
            out.iter_mut()
                .zip(direction)
                .for_each(|(out, unit)| *out -= along * unit);
        }
        let squares = dot(out, out);
        if squares > ROUNDING * removed {
            squares
        } else {
            0.0
        }
    }

    /// Writes the residual of `centre` at unit length; zeros if there is none.
    #[inline(always)]
    fn direction(&self, centre: &[f64], out: &mut [f64]) {
        let squares = self.residual(centre, out);
        let scale = if squares > 0.0 {
            squares.sqrt().recip()
        } else {
            0.0
        };
        out.iter_mut().for_each(|value| *value *= scale);
    }

    #[inline(always)]
    fn signed_f(&self, row: &[f64], direction: &[f64], buffer: &mut [f64]) -> f64 {
        let total = self.residual(row, buffer);
        if total == 0.0 {
            return 0.0;
        }
        let along = dot(buffer, direction);
        let explained = (along * along / total).min(1.0 - PERFECT_FIT);
        (self.degrees_of_freedom * explained / (1.0 - explained)).copysign(along)
    }

    pub fn score(&self, row: &[f64], centre: &[f64]) -> f64 {
        let (mut direction, mut buffer) = (vec![0.0; row.len()], vec![0.0; row.len()]);
        self.direction(centre, &mut direction);
        self.signed_f(row, &direction, &mut buffer)
    }

    /// The statistic of each row against the centre that its label names.
    pub fn write_statistics(
        &self,
        rows: Rows,
        labels: &[u32],
        centres: Rows,
        out: &mut [f64],
        context: &Context,
    ) -> Result<(), Cancelled> {
        let (width, piece) = (rows.width, piece_rows(rows.width));
        let mut directions = vec![0.0; centres.values.len()];
        for (centre, out) in centres.iter().zip(directions.chunks_exact_mut(width)) {
            self.direction(centre, out);
        }
        let directions = Rows::new(&directions, width);
        out.par_chunks_mut(piece)
            .enumerate()
            .try_for_each(|(number, out)| {
                let mut buffer = vec![0.0; width];
                dispatch!(context.level, _ => for (index, out) in (number * piece..).zip(out) {
                    let direction = directions.row(labels[index] as usize);
                    *out = self.signed_f(rows.row(index), direction, &mut buffer);
                });
                context.check()
            })
    }
}
