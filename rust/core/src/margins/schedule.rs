//! The order in which cells are visited. It depends on neither lanes nor threads.
//!
//! A leg is a series of epochs. Each shuffles the rows and the columns, cuts the matrix into tiles
//! that stay in cache, and sweeps each tile a few times, row by row. Without the shuffle a cell
//! would trade bins only with its neighbours, and sorted data would stay sorted.

use std::ops::Range;

use rand::Rng;
use rand::seq::SliceRandom;

use super::Leg;
use crate::rng;

pub const TILE_ROWS: usize = 63;
pub const TILE_COLUMNS: usize = 16;
const SWEEPS_PER_EPOCH: u64 = 10;

pub struct Epoch {
    pub sweeps: u32,
    pub rows: Vec<usize>,
    pub columns: Vec<usize>,
    /// Keeps this epoch's random numbers apart from the others'.
    pub key: u64,
    backward: bool,
}

pub fn epochs(leg: &Leg, n_rows: usize, n_columns: usize) -> impl Iterator<Item = Epoch> {
    let count = leg.sweeps.div_ceil(SWEEPS_PER_EPOCH);
    (0..count).map(move |turn| {
        let index = if leg.backward { count - 1 - turn } else { turn };
        let mut stream = rng::stream(leg.order_seed, index);
        let mut shuffled = |n: usize| {
            let mut order: Vec<usize> = (0..n).collect();
            order.shuffle(&mut stream);
            if leg.backward {
                order.reverse();
            }
            order
        };
        Epoch {
            sweeps: (leg.sweeps - index * SWEEPS_PER_EPOCH).min(SWEEPS_PER_EPOCH) as u32,
            rows: shuffled(n_rows),
            columns: shuffled(n_columns),
            key: stream.next_u64(),
            backward: leg.backward,
        }
    })
}

impl Epoch {
    /// The number of blocks of columns, of bands of rows, and of rounds.
    pub fn n_blocks(&self) -> usize {
        self.columns.len().div_ceil(TILE_COLUMNS)
    }

    /// Blocks of `columns`.
    pub fn blocks(&self) -> impl Iterator<Item = Range<usize>> {
        self.cut(self.columns.len(), self.n_blocks())
    }

    /// Bands of `rows`.
    pub fn bands(&self) -> impl Iterator<Item = Range<usize>> {
        self.cut(self.rows.len(), self.n_blocks())
    }

    /// The rows of each tile in a band of `n_rows`.
    pub fn tiles(&self, n_rows: usize) -> impl Iterator<Item = Range<usize>> {
        self.cut(n_rows, n_rows.div_ceil(TILE_ROWS))
    }

    /// In a round, block b visits band b + shift. No two blocks share a row or a column, so
    /// threads can take them in any order.
    pub fn shift(&self, round: usize) -> usize {
        // Backward, blocks and bands are numbered from the other end, and the last round is first.
        (round + usize::from(self.backward)) % self.n_blocks()
    }

    /// Nearly equal parts of `0..n`; backward, their mirror image.
    fn cut(&self, n: usize, parts: usize) -> impl Iterator<Item = Range<usize>> {
        let round_up = if self.backward { parts.max(1) - 1 } else { 0 };
        let border = move |part: usize| (part * n + round_up) / parts;
        (0..parts).map(move |part| border(part)..border(part + 1))
    }
}
