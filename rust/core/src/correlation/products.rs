//! Dot products of chosen pairs of columns, a square tile of pairs at a time.

use std::collections::HashMap;

use fearless_simd::{Simd, dispatch, f64x4, prelude::*};
use ndarray::ArrayView2;

use crate::parallel::{Cancelled, Context};

/// Every instruction set adds in this many lanes, so all of them give the same bits.
const LANES: usize = 4;
/// Nine sums and their operands fill the sixteen vector registers of AVX2.
const TILE: usize = 3;
/// Rows that go through all tiles together, while they are in the cache.
const BLOCK: usize = 1024;

pub struct Products {
    n_rows: usize,
    n_columns: usize,
    /// The columns, `stride` apart from `start` on, padded with zeros to whole vectors and tiles.
    buffer: Vec<f64>,
    start: usize,
    stride: usize,
    /// The first columns of each tile that holds a pair.
    tiles: Vec<[usize; 2]>,
    sums: Vec<[[f64; TILE]; TILE]>,
    /// Where each pair is in `sums`.
    slots: Vec<usize>,
}

impl Products {
    /// Each pair is ascending. Also returns the columns that the pairs use, in the order of `columns_mut`.
    pub fn new(n_rows: usize, pairs: ArrayView2<i64>) -> (Self, Vec<usize>) {
        let mut used = vec![false; pairs.fold(0, |end, &column| end.max(column as usize + 1))];
        pairs.for_each(|&column| used[column as usize] = true);
        let wanted: Vec<usize> = (0..used.len()).filter(|&column| used[column]).collect();
        let mut tiles = Vec::new();
        let mut numbers = HashMap::new();
        let slot = |pair: ndarray::ArrayView1<i64>| {
            let [a, b] = [0, 1].map(|i| wanted.partition_point(|&c| c < pair[i] as usize));
            // As a < b, tiles that start at b = 1 spend less on the diagonal.
            let corner = [a - a % TILE, b - (b - 1) % TILE];
            let number = *numbers.entry(corner).or_insert_with(|| {
                tiles.push(corner);
                tiles.len() - 1
            });
            (number * TILE + a % TILE) * TILE + (b - 1) % TILE
        };
        let slots = pairs.outer_iter().map(slot).collect();
        let stride = n_rows.next_multiple_of(LANES);
        let buffer = vec![0.0; stride * (wanted.len() + TILE) + LANES];
        let products = Self {
            n_rows,
            n_columns: wanted.len(),
            start: buffer.as_ptr().align_offset(8 * LANES).min(LANES),
            buffer,
            stride,
            sums: vec![Default::default(); tiles.len()],
            tiles,
            slots,
        };
        (products, wanted)
    }

    pub fn columns_mut(&mut self) -> impl Iterator<Item = &mut [f64]> {
        let columns = self.buffer[self.start..].chunks_exact_mut(self.stride);
        columns.take(self.n_columns).map(|c| &mut c[..self.n_rows])
    }

    /// The dot product of each pair, from what the columns hold now.
    pub fn compute(&mut self, context: &Context) -> Result<impl Iterator<Item = f64>, Cancelled> {
        self.sums.fill(Default::default());
        dispatch!(context.level, simd => self.add_tiles(simd, context))?;
        let sums = self.sums.as_flattened().as_flattened();
        Ok(self.slots.iter().map(|&slot| sums[slot]))
    }

    #[inline(always)]
    fn add_tiles<S: Simd>(&mut self, simd: S, context: &Context) -> Result<(), Cancelled> {
        for first_row in (0..self.stride).step_by(BLOCK) {
            let length = BLOCK.min(self.stride - first_row) / LANES;
            let block = &self.buffer[self.start + first_row..];
            let column = |c: usize| &block[c * self.stride..].as_chunks::<LANES>().0[..length];
            for (&[a, b], sums) in self.tiles.iter().zip(&mut self.sums) {
                context.check()?;
                let left = [column(a), column(a + 1), column(a + 2)];
                let right = [column(b), column(b + 1), column(b + 2)];
                let mut lanes = [[f64x4::splat(simd, 0.0); TILE]; TILE];
                for row in 0..length {
                    for (lanes, left) in lanes.iter_mut().zip(left) {
                        let x = f64x4::from_slice(simd, &left[row]);
                        for (lane, right) in lanes.iter_mut().zip(right) {
                            *lane += x * f64x4::from_slice(simd, &right[row]);
                        }
                    }
                }
                for (sum, lane) in sums.as_flattened_mut().iter_mut().zip(lanes.as_flattened()) {
                    *sum += (lane[0] + lane[2]) + (lane[1] + lane[3]);
                }
            }
        }
        Ok(())
    }
}
