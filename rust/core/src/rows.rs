//! Row-major matrices, and sums over them whose order no thread count or vector width changes.

use std::hint::black_box;

use fearless_simd::dispatch;
use rayon::prelude::*;

use crate::simd::{Level, prefetch};

/// How many scattered rows are on their way into the cache.
pub const AHEAD: usize = 4;
const LANES: usize = 8;
/// Cells in one piece of parallel work: enough to hide the cost of handing it to a thread.
const PIECE_CELLS: usize = 1 << 17;

#[derive(Clone, Copy)]
pub struct Rows<'a> {
    pub values: &'a [f64],
    pub width: usize,
}

impl<'a> Rows<'a> {
    pub fn new(values: &'a [f64], width: usize) -> Self {
        Self { values, width }
    }

    #[inline(always)]
    pub fn count(&self) -> usize {
        self.values.len() / self.width
    }

    #[inline(always)]
    pub fn row(&self, index: usize) -> &'a [f64] {
        &self.values[index * self.width..][..self.width]
    }

    pub fn iter(&self) -> std::slice::ChunksExact<'a, f64> {
        self.values.chunks_exact(self.width)
    }

    pub fn gather(&self, indices: &[usize]) -> Vec<f64> {
        let mut values = Vec::with_capacity(indices.len() * self.width);
        indices
            .iter()
            .for_each(|&index| values.extend_from_slice(self.row(index)));
        values
    }
}

/// The rows in one piece of parallel work.
pub fn piece_rows(width: usize) -> usize {
    (PIECE_CELLS / width).max(LANES)
}

#[inline(always)]
fn sum_pairs(a: &[f64], b: &[f64], term: impl Fn(f64, f64) -> f64) -> f64 {
    let ((a_blocks, a_rest), (b_blocks, b_rest)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    let mut lanes = [0.0; LANES];
    for (a, b) in a_blocks.iter().zip(b_blocks) {
        for lane in 0..LANES {
            lanes[lane] += term(a[lane], b[lane]);
        }
    }
    let mut rest = 0.0;
    for (&a, &b) in a_rest.iter().zip(b_rest) {
        rest += term(a, b);
    }
    // Seeing the sum below, the compiler would use vectors of only two lanes above.
    let half: [f64; 4] = black_box(std::array::from_fn(|lane| lanes[lane] + lanes[lane + 4]));
    (half[0] + half[2]) + (half[1] + half[3]) + rest
}

#[inline(always)]
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    sum_pairs(a, b, |a, b| a * b)
}

#[inline(always)]
pub fn squared_distance(a: &[f64], b: &[f64]) -> f64 {
    sum_pairs(a, b, |a, b| (a - b) * (a - b))
}

/// Sets each cell of `out` to `new(out, a, b)`. The compiler's own loop is slow on short rows.
#[inline(always)]
pub fn update(out: &mut [f64], a: &[f64], b: &[f64], new: impl Fn(f64, f64, f64) -> f64) {
    let (a, b) = (
        a[..out.len()].as_chunks::<4>(),
        b[..out.len()].as_chunks::<4>(),
    );
    let (blocks, rest) = out.as_chunks_mut::<4>();
    for ((out, a), b) in blocks.iter_mut().zip(a.0).zip(b.0) {
        *out = std::array::from_fn(|lane| new(out[lane], a[lane], b[lane]));
    }
    for ((out, &a), &b) in rest.iter_mut().zip(a.1).zip(b.1) {
        *out = new(*out, a, b);
    }
}

/// Sizes and sums of clusters. The sums are taken from `origin`, a point near the data, so that
/// data far from zero lose no digits.
#[derive(Clone, Default)]
pub struct Totals {
    pub origin: Vec<f64>,
    pub sums: Vec<f64>,
    pub sizes: Vec<i64>,
}

impl Totals {
    pub fn new(origin: &[f64], k: usize) -> Self {
        Self {
            origin: origin.to_vec(),
            sums: vec![0.0; k * origin.len()],
            sizes: vec![0; k],
        }
    }

    /// Adds a row to a cluster (`sign` 1) or takes it out (−1).
    #[inline(always)]
    pub fn count(&mut self, label: u32, row: &[f64], sign: i64) {
        let sum = &mut self.sums[label as usize * row.len()..][..row.len()];
        update(sum, row, &self.origin, |sum, value, origin| {
            sum + sign as f64 * (value - origin)
        });
        self.sizes[label as usize] += sign;
    }

    /// `count` for `item(0..n)`, in parallel. Labels past the last cluster are passed over.
    pub fn count_all<'a>(
        &mut self,
        n: usize,
        sign: i64,
        level: Level,
        item: impl Fn(usize) -> (u32, &'a [f64]) + Sync,
    ) {
        let k = self.sizes.len();
        let count_range = |totals: &mut Self, range: std::ops::Range<usize>| {
            dispatch!(level, _ => for index in range {
                prefetch(item((index + AHEAD).min(n - 1)).1);
                let (label, row) = item(index);
                if (label as usize) < k {
                    totals.count(label, row, sign);
                }
            });
        };
        let piece = piece_rows(self.origin.len()).max(16 * k);
        if n <= piece {
            return count_range(self, 0..n);
        }
        let parts: Vec<Self> = (0..n.div_ceil(piece))
            .into_par_iter()
            .map(|index| {
                let mut part = Self::new(&self.origin, k);
                count_range(&mut part, index * piece..n.min((index + 1) * piece));
                part
            })
            .collect();
        for part in parts {
            for (sum, more) in self.sums.iter_mut().zip(part.sums) {
                *sum += more;
            }
            for (size, more) in self.sizes.iter_mut().zip(part.sizes) {
                *size += more;
            }
        }
    }

    /// Moves each centre to its cluster's mean. The centre of an empty cluster stays.
    #[inline(always)]
    pub fn write_means(&self, centres: &mut [f64]) {
        let width = self.origin.len();
        let pairs = centres
            .chunks_exact_mut(width)
            .zip(self.sums.chunks_exact(width));
        for ((centre, sum), &size) in pairs.zip(&self.sizes) {
            if size > 0 {
                let share = 1.0 / size as f64;
                for ((centre, sum), origin) in centre.iter_mut().zip(sum).zip(&self.origin) {
                    *centre = origin + sum * share;
                }
            }
        }
    }
}

/// The mean of each of `k` clusters; zeros for an empty one.
pub fn cluster_means<'a>(
    row: impl Fn(usize) -> &'a [f64] + Sync,
    labels: &[u32],
    k: usize,
    level: Level,
) -> Vec<f64> {
    let mut totals = Totals::new(row(0), k);
    totals.count_all(labels.len(), 1, level, |i| (labels[i], row(i)));
    let mut means = vec![0.0; k * row(0).len()];
    totals.write_means(&mut means);
    means
}

/// The squared distance from each row to its centre.
pub fn to_centres(rows: Rows, labels: &[u32], centres: Rows, level: Level) -> Vec<f64> {
    let (piece, mut squares) = (piece_rows(rows.width), vec![0.0; labels.len()]);
    (squares.par_chunks_mut(piece).enumerate()).for_each(|(number, out)| {
        dispatch!(level, _ => for (row, out) in (number * piece..).zip(out) {
            *out = squared_distance(rows.row(row), centres.row(labels[row] as usize));
        });
    });
    squares
}
