//! The F statistic of a row against its centre, with the sign of the slope.

use fearless_simd::{dispatch, f64x4, prelude::*};
use rayon::prelude::*;

use crate::parallel::{Cancelled, Context};
use crate::rows::{Rows, dot, piece_rows, update};

/// A sum of squares this far below that of the values it came from is rounding.
const ROUNDING: f64 = 1e-27;
/// All fits closer than this count as equally perfect, so F stays finite.
const PERFECT_FIT: f64 = 1e-12;
/// Rows that are scored together, so that their sums overlap.
const BATCH: usize = 8;

/// What a row is compared with its centre apart from.
pub struct Frame {
    /// Orthonormal rows that span the intercept and the covariates.
    pub nuisance: Vec<f64>,
    pub degrees_of_freedom: f64,
}

impl Frame {
    /// Writes what the nuisance terms leave of `row`, and returns the sum of squares that they took.
    #[inline(always)]
    fn remove(nuisance: &[f64], row: &[f64], out: &mut [f64]) -> f64 {
        out.copy_from_slice(row);
        let mut removed = 0.0;
        for unit in nuisance.chunks_exact(row.len()) {
            let along = dot(out, unit);
            removed += along * along;
            update(out, unit, unit, |out, unit, _| out - along * unit);
        }
        removed
    }

    /// What the nuisance terms leave of each centre, at unit length; zeros if there is nothing.
    #[inline(always)]
    fn directions(&self, centres: Rows) -> Vec<f64> {
        let mut directions = vec![0.0; centres.values.len()];
        for (centre, out) in centres
            .iter()
            .zip(directions.chunks_exact_mut(centres.width))
        {
            let removed = Self::remove(&self.nuisance, centre, out);
            let squares = dot(out, out);
            let scale = if squares > ROUNDING * removed {
                squares.sqrt().recip()
            } else {
                0.0
            };
            out.iter_mut().for_each(|value| *value *= scale);
        }
        directions
    }

    #[inline(always)]
    fn write_batch<S: Simd>(
        &self,
        simd: S,
        rows: Rows,
        labels: &[u32],
        directions: Rows,
        buffer: &mut Vec<f64>,
        out: &mut [f64],
    ) {
        let width = rows.width;
        // The last term, mostly the only one, is removed as the sums are taken.
        let (early, last) = self.nuisance.split_at(self.nuisance.len() - width);
        let (mut removed, mut levels) = ([0.0; BATCH], [0.0; BATCH]);
        let mut rows = rows;
        if !early.is_empty() {
            buffer.resize(rows.values.len(), 0.0);
            for (slot, out) in buffer.chunks_exact_mut(width).enumerate() {
                removed[slot] = Self::remove(early, rows.row(slot), out);
            }
            rows = Rows::new(buffer, width);
        }
        for (slot, level) in levels[..out.len()].iter_mut().enumerate() {
            *level = dot(rows.row(slot), last);
        }
        for (slot, out) in out.iter_mut().enumerate() {
            let (direction, level) = (directions.row(labels[slot] as usize), levels[slot]);
            let (total, along) = residual_sums(simd, rows.row(slot), level, last, direction);
            let explained = (along * along).min((1.0 - PERFECT_FIT) * total);
            let f = self.degrees_of_freedom * (explained / (total - explained));
            let is_left = total > ROUNDING * (removed[slot] + level * level);
            *out = if is_left { f.copysign(along) } else { 0.0 };
        }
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
        let directions = dispatch!(context.level, _ => self.directions(centres));
        let directions = Rows::new(&directions, width);
        (out.par_chunks_mut(piece), rows.values.par_chunks(piece * width), labels.par_chunks(piece))
            .into_par_iter()
            .try_for_each(|(out, values, labels)| {
                let mut buffer = Vec::new();
                let batches = values.chunks(BATCH * width).zip(labels.chunks(BATCH));
                dispatch!(context.level, simd => for (out, (values, labels)) in out.chunks_mut(BATCH).zip(batches) {
                    self.write_batch(simd, Rows::new(values, width), labels, directions, &mut buffer, out);
                });
                context.check()
            })
    }
}

/// For `row − level × unit`: its sum of squares, and its product with `direction`.
#[inline(always)]
fn residual_sums<S: Simd>(
    simd: S,
    row: &[f64],
    level: f64,
    unit: &[f64],
    direction: &[f64],
) -> (f64, f64) {
    let (row, unit, direction) = (
        row.as_chunks::<4>(),
        unit.as_chunks::<4>(),
        direction.as_chunks::<4>(),
    );
    let (mut squares, mut products) = (f64x4::splat(simd, 0.0), f64x4::splat(simd, 0.0));
    for ((values, unit), direction) in row.0.iter().zip(unit.0).zip(direction.0) {
        let left = f64x4::from_slice(simd, values) - f64x4::from_slice(simd, unit) * level;
        squares += left * left;
        products += left * f64x4::from_slice(simd, direction);
    }
    let sum = |lanes: f64x4<S>| (lanes[0] + lanes[2]) + (lanes[1] + lanes[3]);
    let (mut squares, mut products) = (sum(squares), sum(products));
    for ((value, unit), direction) in row.1.iter().zip(unit.1).zip(direction.1) {
        let left = value - unit * level;
        squares += left * left;
        products += left * direction;
    }
    (squares, products)
}
