//! Rows that belong to no cluster.

use rand::Rng;
use rayon::prelude::*;

use super::Hybrid;
use crate::rng::{Stream, stream};
use crate::rows::{Rows, piece_rows};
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
                // In a loop of their own, the reads of these scattered rows overlap.
                for (out, &row) in out.chunks_exact_mut(width).zip(picked) {
                    out.copy_from_slice(self.rows.row(row));
                }
                let (mut stream, mut own) = (stream(values_seed, number as u64), vec![0.0; width]);
                for (out, &row) in out.chunks_exact_mut(width).zip(picked) {
                    self.change_row(index, row, out, &mut own, &mut stream);
                }
            });
    }

    #[inline(always)]
    fn change_row(
        &self,
        index: u64,
        row: usize,
        out: &mut [f64],
        own: &mut [f64],
        stream: &mut Stream,
    ) {
        match self.source {
            Source::OwnValues { centred } => {
                own.copy_from_slice(out);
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
                    out.iter_mut()
                        .zip(step)
                        .for_each(|(out, step)| *out += amounts[entry] * step);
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
