//! The rows among which medoids are sought, and their distances.

use std::borrow::Cow;

use fearless_simd::{dispatch, f64x8, prelude::*};
use rayon::prelude::*;

use crate::parallel::{Cancelled, Context};
use crate::rng::stream;
use crate::rows::{Rows, squared_distance};
use crate::subsets::subset;

/// The most rows whose distances are kept: 36 MB.
pub const POOL_ROWS: usize = 3000;
const LANES: usize = 32;
const ROWS_PER_PIECE: usize = 32;

/// Rows to take distances to, in blocks that are stored column by column.
pub struct Targets {
    blocks: Vec<[f64; LANES]>,
    count: usize,
    scale: f64,
}

impl Targets {
    pub fn new(rows: Rows, scale: f64) -> Self {
        let (count, width) = (rows.count(), rows.width);
        let mut blocks = vec![[0.0; LANES]; count.div_ceil(LANES) * width];
        for (index, row) in rows.iter().enumerate() {
            for (column, &value) in blocks[index / LANES * width..].iter_mut().zip(row) {
                column[index % LANES] = value;
            }
        }
        Self {
            blocks,
            count,
            scale,
        }
    }

    /// From each of `from` to each target, times the scale. Each sums in column order.
    pub fn distances(&self, from: Rows, context: &Context) -> Result<Vec<f32>, Cancelled> {
        let (n, width) = (self.count, from.width);
        let mut out = vec![0.0; from.count() * n];
        (out.par_chunks_mut(ROWS_PER_PIECE * n.max(1)))
            .zip(from.values.par_chunks(ROWS_PER_PIECE * width))
            .try_for_each(|(out, rows)| {
                dispatch!(context.level, simd => for (first, block) in (0..n).step_by(LANES).zip(self.blocks.chunks(width)) {
                    for (out, row) in out.chunks_mut(n).zip(rows.chunks(width)) {
                        write_block(simd, row, block, self.scale, &mut out[first..]);
                    }
                });
                context.check()
            })?;
        Ok(out)
    }

    /// Other rows, on the same scale.
    pub fn alike(&self, rows: Rows) -> Self {
        Self::new(rows, self.scale)
    }
}

#[inline(always)]
fn write_block<S: Simd>(simd: S, row: &[f64], block: &[[f64; LANES]], scale: f64, out: &mut [f32]) {
    let mut sums = [f64x8::splat(simd, 0.0); LANES / 8];
    for (&value, column) in row.iter().zip(block) {
        for (sums, values) in sums.iter_mut().zip(column.as_chunks::<8>().0) {
            let gaps = f64x8::from_slice(simd, values) - value;
            *sums += gaps * gaps;
        }
    }
    let mut roots = [0.0; LANES];
    for (out, [low, high]) in roots.chunks_exact_mut(16).zip(sums.as_chunks().0) {
        let squares = (*low * scale * scale).narrow(*high * scale * scale);
        squares.sqrt().store_slice(out);
    }
    match out.first_chunk_mut() {
        Some(whole) => *whole = roots,
        None => out.copy_from_slice(&roots[..out.len()]),
    }
}

/// The rows that may become medoids, with the distances among them.
pub struct Pool<'a> {
    /// Their numbers in the data, ascending.
    pub members: Vec<usize>,
    pub values: Vec<f64>,
    pub targets: Targets,
    pub distances: Cow<'a, [f32]>,
}

impl<'a> Pool<'a> {
    /// The `medoids` and a random choice of other rows; all rows, if they are few. The
    /// `known` distances are those of an earlier pool with the same arguments.
    pub fn new(
        rows: Rows,
        medoids: &[usize],
        seed: u64,
        known: Option<&'a [f32]>,
        context: &Context,
    ) -> Result<Self, Cancelled> {
        let n = rows.count();
        let mut members = subset(n, n.min(POOL_ROWS), &mut stream(seed, u64::MAX));
        members.extend(medoids);
        members.sort_unstable();
        members.dedup();
        let values = rows.gather(&members);
        let pool = Rows::new(&values, rows.width);
        let reach = pool
            .iter()
            .map(|row| squared_distance(row, pool.row(0)))
            .fold(0.0, f64::max);
        let scale = if reach > 0.0 {
            reach.sqrt().recip()
        } else {
            1.0
        };
        let targets = Targets::new(pool, scale);
        let distances = match known {
            Some(known) => known.into(),
            None => targets.distances(pool, context)?.into(),
        };
        Ok(Self {
            members,
            values,
            targets,
            distances,
        })
    }

    pub fn positions(&self, rows: &[usize]) -> Vec<usize> {
        let position = |row| self.members.binary_search(row).ok();
        rows.iter().filter_map(position).collect()
    }
}
