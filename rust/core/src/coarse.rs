//! Rows rounded to 16-bit integers, whose products are quick, and the same on every CPU. They give
//! distances with a known error, so that float64 is needed only where that leaves a doubt.

use fearless_simd::{dispatch, f32x16, f64x4, i16x32, i32x4, i32x8, i32x16, prelude::*};
use rayon::prelude::*;

use crate::rows::{Rows, piece_rows, squared_distance};
use crate::simd::{Level, prefetch};

/// Rows that are compared together, one in each lane.
pub const TILE: usize = 16;
/// Each row is scaled to this length. No cell then overflows 16 bits, and no product 32.
const STEPS: f32 = 32_000.0;
/// A tile reads four words at a time, and so this many past the end.
const SPARE: usize = 3;

/// Coordinates in which the data are near zero and of size one, as rounding needs.
#[derive(Clone)]
pub struct Space {
    pub origin: Vec<f64>,
    pub scale: f64,
}

impl Space {
    /// Any origin and scale give right answers, so a few rows are enough to choose them.
    pub fn around(rows: Rows) -> Self {
        let n_probes = piece_rows(rows.width).min(256);
        let probes = || rows.iter().step_by(rows.count().div_ceil(n_probes));
        let share = 1.0 / probes().count() as f64;
        let mut origin = vec![0.0; rows.width];
        for row in probes() {
            origin
                .iter_mut()
                .zip(row)
                .for_each(|(sum, value)| *sum += value * share);
        }
        let reach = probes()
            .map(|row| squared_distance(row, &origin))
            .fold(0.0, f64::max);
        let scale = if reach > 0.0 {
            reach.sqrt().recip()
        } else {
            1.0
        };
        Self { origin, scale }
    }

    /// A squared distance, in these coordinates.
    #[inline(always)]
    pub fn squared(&self, squared_distance: f64) -> f32 {
        (squared_distance * self.scale * self.scale) as f32
    }

    /// Writes the direction of a row that is `length` from the origin, two cells to a word.
    #[inline(always)]
    fn round<S: Simd>(&self, simd: S, row: &[f64], length: f64, out: &mut [i32]) {
        // Adding this leaves the nearest integer in the low bits.
        const SHIFT: f32 = 1.5 * (1 << 23) as f32;
        let factor = f64::from(STEPS) / length.max(1e-300);
        let (values, origin) = (row.as_chunks::<8>(), self.origin.as_chunks::<8>());
        let (blocks, rest) = out.split_at_mut(4 * values.0.len());
        for ((out, values), origin) in (blocks.as_chunks_mut().0.iter_mut())
            .zip(values.0)
            .zip(origin.0)
        {
            let four = |cells: &[f64; 8], at: usize| f64x4::from_slice(simd, &cells[at..at + 4]);
            let low = (four(values, 0) - four(origin, 0)) * factor;
            let high = (four(values, 4) - four(origin, 4)) * factor;
            let (low, high) = (low.narrow(high) + SHIFT).bitcast::<i32x8<S>>().split();
            *out = low.narrow(high).bitcast::<i32x4<S>>().into();
        }
        let cell = |at: usize| match (values.1.get(at), origin.1.get(at)) {
            (Some(value), Some(origin)) => (((value - origin) * factor) as f32 + SHIFT).to_bits(),
            _ => 0,
        };
        for (pair, out) in rest.iter_mut().enumerate().take(4) {
            *out = (cell(2 * pair) & 0xffff | cell(2 * pair + 1) << 16) as i32;
        }
    }
}

/// For each row: its length in the space, as the bits of a float32, and then its direction.
#[derive(Clone, Default)]
pub struct Coarse {
    words: Vec<i32>,
    stride: usize,
}

impl Coarse {
    pub fn new(rows: Rows, space: &Space, level: Level) -> Self {
        let mut coarse = Self::default();
        coarse.fill(rows, space, level);
        coarse
    }

    /// As `new`, in the same memory.
    pub fn fill(&mut self, rows: Rows, space: &Space, level: Level) {
        self.fill_from(rows.count(), |index| rows.row(index), space, level);
    }

    pub fn fill_from<'a>(
        &mut self,
        count: usize,
        row: impl Fn(usize) -> &'a [f64] + Sync,
        space: &Space,
        level: Level,
    ) {
        let width = space.origin.len();
        let (piece, stride) = (piece_rows(width), 1 + width.div_ceil(2));
        if self.words.len() != count * stride + SPARE {
            self.words = vec![0; count * stride + SPARE];
        }
        self.stride = stride;
        (self.words[..count * stride]
            .par_chunks_mut(piece * stride)
            .enumerate())
        .for_each(|(number, out)| {
            let tiles = (number * piece..)
                .step_by(TILE)
                .zip(out.chunks_mut(TILE * stride));
            dispatch!(level, simd => for (first, out) in tiles {
                // In a loop of their own, the rows' sums and roots overlap.
                let mut lengths = [0.0; TILE];
                for (index, length) in (first..count).zip(&mut lengths) {
                    *length = squared_distance(row(index), &space.origin).sqrt();
                }
                for (slot, out) in out.chunks_mut(stride).enumerate() {
                    out[0] = ((lengths[slot] * space.scale) as f32).to_bits() as i32;
                    space.round(simd, row(first + slot), lengths[slot], &mut out[1..]);
                }
            });
        });
    }

    #[inline(always)]
    fn length(&self, row: usize) -> f32 {
        f32::from_bits(self.words[row * self.stride] as u32)
    }

    #[inline(always)]
    pub fn prefetch(&self, row: usize) {
        prefetch(&self.words[row * self.stride..][..self.stride]);
    }

    pub fn longest(&self, rows: std::ops::Range<usize>) -> f32 {
        rows.map(|row| self.length(row)).fold(0.0, f32::max)
    }
}

/// Some rows of a `Coarse`, one in each lane.
pub struct Tile<S: Simd> {
    simd: S,
    stride: usize,
    words: Vec<[[i32x8<S>; 2]; 4]>,
}

impl<S: Simd> Tile<S> {
    #[inline(always)]
    pub fn new(simd: S, like: &Coarse) -> Self {
        let words = vec![[[i32x8::splat(simd, 0); 2]; 4]; like.stride.div_ceil(4)];
        Self {
            simd,
            stride: like.stride,
            words,
        }
    }

    #[inline(always)]
    pub fn load(&mut self, from: &Coarse, rows: &[u32; TILE]) {
        let (simd, n_blocks) = (self.simd, self.words.len());
        for (half, rows) in rows.as_chunks::<8>().0.iter().enumerate() {
            let mut blocks: [&[[i32; 4]]; 8] = [&[]; 8];
            for (blocks, row) in blocks.iter_mut().zip(rows) {
                *blocks = &from.words[*row as usize * self.stride..].as_chunks().0[..n_blocks];
            }
            for (block, out) in self.words.iter_mut().enumerate() {
                let low = transposed(simd, &blocks[..4], block);
                let high = transposed(simd, &blocks[4..], block);
                for word in 0..4 {
                    out[word][half] = low[word].combine(high[word]);
                }
            }
        }
    }

    #[inline(always)]
    pub fn lengths(&self) -> f32x16<S> {
        let [low, high] = self.words[0][0];
        low.combine(high).bitcast()
    }

    /// How far off a squared distance can be, to a row that is at most `longest`. Rounding moves a
    /// row by half a step in each column, and float32 adds a few roundings of its own.
    #[inline(always)]
    pub fn error(&self, longest: f32) -> f32x16<S> {
        let moved = 0.51 * (2.0 * (self.stride - 1) as f32).sqrt() / STEPS;
        let (lengths, reach) = (self.lengths(), self.lengths() + longest);
        let of_steps = lengths * (longest * 2.0 * moved * (2.0 + moved));
        of_steps + reach * reach * (8.0 * f32::EPSILON) + 1e-30
    }

    /// For each of `N` rows of `others` from `first` on: the squared distances to it, less the
    /// squared lengths of the tile's rows. The last row stands in for any beyond it.
    #[inline(always)]
    pub fn scores<const N: usize>(&self, others: &Coarse, first: usize) -> [f32x16<S>; N] {
        let (simd, stride) = (self.simd, self.stride);
        let own = &self.words.as_flattened()[1..stride];
        let (mut rows, last): ([&[i32]; N], _) = ([&[]; N], others.words.len() - SPARE - stride);
        for (slot, row) in rows.iter_mut().enumerate() {
            *row = &others.words[last.min((first + slot) * stride)..][..own.len() + 1];
        }
        let mut products = [i32x16::splat(simd, 0); N];
        for word in 0..own.len() {
            let cells: i16x32<S> = own[word][0].combine(own[word][1]).bitcast();
            for slot in 0..N {
                let other: i16x32<S> = i32x16::splat(simd, rows[slot][word + 1]).bitcast();
                products[slot] += cells.pairwise_dot_product(other);
            }
        }
        let weights = self.lengths() * (2.0 / (STEPS * STEPS));
        let mut scores = [weights; N];
        for slot in 0..N {
            let (length, product) = (f32::from_bits(rows[slot][0] as u32), products[slot]);
            let along = weights * product.to_float::<f32x16<S>>();
            scores[slot] = (f32x16::splat(simd, length) - along) * length;
        }
        scores
    }
}

#[inline(always)]
fn transposed<S: Simd>(simd: S, rows: &[&[[i32; 4]]], block: usize) -> [i32x4<S>; 4] {
    let row = |slot: usize| i32x4::from_slice(simd, &rows[slot][block]);
    let (even, odd) = (row(0).interleave(row(2)), row(1).interleave(row(3)));
    let (first, second) = (even.0.interleave(odd.0), even.1.interleave(odd.1));
    [first.0, first.1, second.0, second.1]
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::RngExt;

    #[test]
    fn the_stated_error_holds_and_is_not_idle() {
        let (mut stream, level, mut worst) = (crate::rng::stream(0, 0), Level::new(), 0f64);
        for width in [1, 2, 7, 8, 21, 300].repeat(20) {
            let value = |_| stream.random_range(-1f64..1.0).powi(5);
            let values: Vec<f64> = (0..TILE * width).map(value).collect();
            let rows = Rows::new(&values, width);
            let space = Space::around(rows);
            let coarse = Coarse::new(rows, &space, level);
            dispatch!(level, simd => {
                let mut tile = Tile::new(simd, &coarse);
                tile.load(&coarse, &std::array::from_fn(|slot| slot as u32));
                for (other, row) in rows.iter().enumerate() {
                    let found = tile.scores::<1>(&coarse, other)[0] + tile.lengths() * tile.lengths();
                    let error = tile.error(coarse.length(other));
                    for slot in 0..TILE {
                        let exact = squared_distance(row, rows.row(slot)) * space.scale.powi(2);
                        worst = worst.max((f64::from(found[slot]) - exact).abs() / f64::from(error[slot]));
                    }
                }
            });
        }
        assert!((0.5..=1.0).contains(&worst), "{worst}");
    }
}
