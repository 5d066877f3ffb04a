//! The F statistic of a row against its centre, with the sign of the slope.

use fearless_simd::dispatch;
use rayon::prelude::*;

use crate::parallel::{Cancelled, Context};
use crate::rows::{Rows, dot, piece_rows};

/// A sum of squares this far below that of the values it came from is rounding.
const ROUNDING: f64 = 1e-27;
/// All fits closer than this count as equally perfect, so F stays finite.
const PERFECT_FIT: f64 = 1e-12;

/// The coordinates in which a baseline compares rows with centres.
pub struct Frame {
    pub origin: Vec<f64>,
    pub weights: Vec<f64>,
    /// Orthonormal rows that span the intercept and the covariates.
    pub nuisance: Vec<f64>,
    pub degrees_of_freedom: f64,
    /// How many more degrees of freedom say that the residual variance is one.
    pub prior_freedom: f64,
}

impl Frame {
    /// Writes what the nuisance terms leave of `row`, and returns its sum of squares.
    #[inline(always)]
    fn residual(&self, row: &[f64], out: &mut [f64]) -> f64 {
        let terms = row.iter().zip(&self.origin).zip(&self.weights);
        for (out, ((value, origin), weight)) in out.iter_mut().zip(terms) {
            *out = (value - origin) * weight;
        }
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
        let unexplained = 1.0 - explained + self.prior_freedom / total;
        let freedom = self.degrees_of_freedom + self.prior_freedom;
        (freedom * explained / unexplained).copysign(along)
    }

    pub fn score(&self, row: &[f64], centre: &[f64]) -> f64 {
        let (mut direction, mut buffer) = (vec![0.0; row.len()], vec![0.0; row.len()]);
        self.direction(centre, &mut direction);
        self.signed_f(row, &direction, &mut buffer)
    }
}

/// Rows, each with a centre and a frame to be compared in.
pub struct Comparison<'a> {
    pub rows: Rows<'a>,
    pub labels: &'a [u32],
    pub centres: Rows<'a>,
    pub strata: &'a [u32],
    pub frames: &'a [Frame],
    /// For each cluster, the weight that a row has in its centre and that is to be taken out.
    /// Empty for none.
    pub own_weights: &'a [f64],
}

impl Comparison<'_> {
    pub fn write_statistics(&self, out: &mut [f64], context: &Context) -> Result<(), Cancelled> {
        let (width, k) = (self.rows.width, self.centres.count());
        let piece = piece_rows(width);
        // Rows share a direction for each frame and centre, unless there are more of those.
        let shared = self.own_weights.is_empty() && self.frames.len() * k <= out.len();
        let mut directions = vec![
            0.0;
            if shared {
                self.frames.len() * k * width
            } else {
                0
            }
        ];
        for (index, out) in directions.chunks_exact_mut(width).enumerate() {
            self.frames[index / k].direction(self.centres.row(index % k), out);
        }
        let directions = Rows::new(&directions, width);
        out.par_chunks_mut(piece)
            .enumerate()
            .try_for_each(|(number, out)| {
                let (mut buffer, mut own) = (vec![0.0; width], vec![0.0; width]);
                dispatch!(context.level, _ => for (index, out) in (number * piece..).zip(out) {
                    let (row, label) = (self.rows.row(index), self.labels[index] as usize);
                    let stratum = self.strata[index] as usize;
                    let frame = &self.frames[stratum];
                    let direction = if shared {
                        directions.row(stratum * k + label)
                    } else {
                        let weight = self.own_weights.get(label).map_or(0.0, |w| w / (1.0 - w));
                        let pairs = self.centres.row(label).iter().zip(row);
                        for (out, (centre, value)) in buffer.iter_mut().zip(pairs) {
                            *out = centre + weight * (centre - value);
                        }
                        frame.direction(&buffer, &mut own);
                        &own
                    };
                    *out = frame.signed_f(row, direction, &mut buffer);
                });
                context.check()
            })
    }
}
