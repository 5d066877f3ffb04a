//! Rows that belong to no cluster.

use rand::Rng;
use rayon::prelude::*;

use super::Hybrid;
use crate::rng::{Stream, stream};
use crate::rows::{Rows, piece_rows};
use crate::subsets::{below, subset};

/// Where the values of a synthetic row come from.
pub enum Source<'a> {
    /// Each is drawn from the values of the row that is replaced.
    OwnValues,
    /// Each is drawn from its own column in a pool of donor rows.
    Donors {
        /// One row for each column of the data, with the pools side by side.
        columns: Rows<'a>,
        /// Pool `i` is `bounds[i]..bounds[i + 1]`.
        bounds: &'a [u32],
        /// The pool of each row of the data.
        pools: &'a [u32],
        /// For each pool, whether one donor gives all the values, which keeps their correlations.
        whole: &'a [bool],
    },
}

/// The recipe for all resamples.
pub struct Plan<'a> {
    pub rows: Rows<'a>,
    pub source: Source<'a>,
    pub n_synthetic: usize,
    pub seed: u64,
}

/// One resample. Its buffer is used again for the next.
#[derive(Default)]
pub struct Resample {
    pub picked: Vec<usize>,
    pub values: Vec<f64>,
    seed: u64,
}

impl Resample {
    pub fn hybrid(&self) -> Hybrid<'_> {
        let synthetic = Rows::new(&self.values, self.values.len() / self.picked.len());
        Hybrid {
            picked: &self.picked,
            synthetic,
            seed: self.seed,
        }
    }
}

impl Plan<'_> {
    pub fn draw(&self, index: u64, resample: &mut Resample) {
        let (width, mut main) = (self.rows.width, stream(self.seed, index));
        resample.picked = subset(self.rows.count(), self.n_synthetic, &mut main);
        resample.seed = main.next_u64();
        resample.values.resize(self.n_synthetic * width, 0.0);
        let (piece, values_seed) = (piece_rows(width), main.next_u64());
        (resample.values.par_chunks_mut(piece * width))
            .zip(resample.picked.par_chunks(piece))
            .enumerate()
            .for_each(|(number, (out, picked))| {
                let mut stream = stream(values_seed, number as u64);
                for (out, &row) in out.chunks_exact_mut(width).zip(picked) {
                    self.write_row(row, out, &mut stream);
                }
            });
    }

    #[inline(always)]
    fn write_row(&self, row: usize, out: &mut [f64], stream: &mut Stream) {
        match self.source {
            Source::OwnValues => {
                let values = self.rows.row(row);
                fill(out, stream, |_, bits| values[below(bits, values.len())]);
            }
            Source::Donors {
                columns,
                bounds,
                pools,
                whole,
            } => {
                let pool = pools[row] as usize;
                let (start, size) = (
                    bounds[pool] as usize,
                    (bounds[pool + 1] - bounds[pool]) as usize,
                );
                let value = |column: usize, bits| {
                    columns.values[column * columns.width + start + below(bits, size)]
                };
                if whole[pool] {
                    let bits = stream.next_u32();
                    out.iter_mut()
                        .enumerate()
                        .for_each(|(column, out)| *out = value(column, bits));
                } else {
                    fill(out, stream, value);
                }
            }
        }
    }
}

/// Sets each cell to `value(column, 32 random bits)`.
#[inline(always)]
fn fill(out: &mut [f64], stream: &mut Stream, value: impl Fn(usize, u32) -> f64) {
    let (pairs, rest) = out.as_chunks_mut::<2>();
    for (index, pair) in pairs.iter_mut().enumerate() {
        let bits = stream.next_u64();
        *pair = [
            value(2 * index, bits as u32),
            value(2 * index + 1, (bits >> 32) as u32),
        ];
    }
    if let [last] = rest {
        *last = value(2 * pairs.len(), stream.next_u32());
    }
}
