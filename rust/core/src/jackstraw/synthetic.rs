//! Rows that belong to no cluster.

use rand::Rng;
use rayon::prelude::*;

use super::Hybrid;
use crate::rng::{Stream, stream};
use crate::rows::{AHEAD, Rows, piece_rows, update};
use crate::simd::prefetch;
use crate::subsets::{below, subset};

/// Where the values of a synthetic row come from.
pub enum Source<'a> {
    /// Each is drawn from the values of the row that is replaced, and then perhaps centred.
    OwnValues { centred: bool },
    /// The row that is replaced moves to a border, by an amount of that border's step.
    Moves {
        steps: Rows<'a>,
        /// One or more rounds of moves for all the rows. The resamples take the rounds in turn.
        borders: &'a [u32],
        amounts: &'a [f64],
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
                for (slot, out) in out.chunks_exact_mut(width).enumerate() {
                    prefetch(self.rows.row(picked[(slot + AHEAD).min(picked.len() - 1)]));
                    self.write_row(index, picked[slot], out, &mut stream);
                }
            });
    }

    #[inline(always)]
    fn write_row(&self, index: u64, row: usize, out: &mut [f64], stream: &mut Stream) {
        let own = self.rows.row(row);
        match self.source {
            Source::OwnValues { centred } => {
                // Draws at random would wait for each line of a long row in turn.
                own.chunks(64).skip(1).for_each(prefetch);
                fill(out, stream, |bits| own[below(bits, own.len())]);
                if centred {
                    let mean = out.iter().sum::<f64>() / out.len() as f64;
                    out.iter_mut().for_each(|value| *value -= mean);
                }
            }
            Source::Moves {
                steps,
                borders,
                amounts,
            } => {
                let n_rows = self.rows.count();
                let entry = (index % (borders.len() / n_rows) as u64) as usize * n_rows + row;
                if (borders[entry] as usize) < steps.count() {
                    let step = steps.row(borders[entry] as usize);
                    let amount = amounts[entry];
                    update(out, own, step, |_, own, step| own + amount * step);
                } else {
                    out.copy_from_slice(own);
                }
            }
        }
    }
}

/// Sets each cell to `value(32 random bits)`.
#[inline(always)]
fn fill(out: &mut [f64], stream: &mut Stream, value: impl Fn(u32) -> f64) {
    let (pairs, rest) = out.as_chunks_mut::<2>();
    for pair in pairs {
        let bits = stream.next_u64();
        *pair = [value(bits as u32), value((bits >> 32) as u32)];
    }
    if let [last] = rest {
        *last = value(stream.next_u32());
    }
}
