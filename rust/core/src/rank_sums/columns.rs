//! Reads the columns of a dense, CSC or CSR matrix as it is, with no copy of the whole.

use std::ops::Range;

use ndarray::{ArrayView2, s};
use rayon::prelude::*;

use super::design::{Design, NO_KIND};
use super::sort::{Entry, Key, key_of_f32, key_of_f64};
use super::sums::{Record, Summer};
use crate::parallel::{Cancelled, Context};

/// Dense columns that are read together, to use whole cache lines of a matrix stored by rows.
const BLOCK_WIDTH: usize = 16;
/// A CSR matrix is transposed in about this many bands of columns, one after another.
const BANDS: usize = 4;
/// The stored values in a slab of rows. Its part of a band stays in the cache while it is written.
const SLAB_VALUES: usize = 1 << 17;
/// The least mean length of a column's piece in a slab, which keeps the slabs' offsets small.
const PIECE_VALUES: usize = 32;

pub trait Number: Copy + Default + PartialEq + Sync {
    type Key: Key;
    fn key(self) -> Self::Key;

    /// None for a zero, and for a row that is left out.
    fn entry(self, kind: u32) -> Option<Entry<Self::Key>> {
        let key = self.key();
        (kind != NO_KIND && self != Self::default()).then_some(Entry { key, kind })
    }
}

macro_rules! numbers {
    ($($number:ty: $key:ty = $key_of:ident($float:ty)),*) => {$(
        impl Number for $number {
            type Key = $key;
            #[inline]
            fn key(self) -> $key {
                $key_of(self as $float)
            }
        }
    )*};
}
numbers!(
    f32: u32 = key_of_f32(f32),
    f64: u64 = key_of_f64(f64),
    i32: u64 = key_of_f64(f64),
    i64: u64 = key_of_f64(f64)
);

pub trait Index: Copy + Ord + Into<i64> + Sync {
    fn at(self) -> usize {
        self.into() as usize
    }
}
impl Index for i32 {}
impl Index for i64 {}

pub trait Matrix: Sync {
    /// Fills `out`, which has a record for each group of the first column, then of the second, ….
    fn rank_sums(
        &self,
        design: &Design,
        out: &mut [Record],
        context: &Context,
    ) -> Result<(), Cancelled>;
}

impl<T: Number> Matrix for ArrayView2<'_, T> {
    fn rank_sums(
        &self,
        design: &Design,
        out: &mut [Record],
        context: &Context,
    ) -> Result<(), Cancelled> {
        let width = (self.ncols() / (4 * rayon::current_num_threads())).clamp(1, BLOCK_WIDTH);
        let scratch = || (Summer::new(design), vec![Vec::new(); width]);
        let blocks = out.par_chunks_mut(width * design.n_groups).enumerate();
        blocks.try_for_each_init(scratch, |(summer, columns), (index, out)| {
            let block = self.slice(s![.., index * width..self.ncols().min((index + 1) * width)]);
            columns.iter_mut().for_each(Vec::clear);
            for (row, &kind) in block.outer_iter().zip(design.kind_of_row) {
                for (column, value) in columns.iter_mut().zip(row) {
                    column.extend(value.entry(kind));
                }
            }
            for (column, out) in columns.iter_mut().zip(out.chunks_mut(design.n_groups)) {
                context.check()?;
                summer.sum(column, out);
                context.advance(1);
            }
            Ok(())
        })
    }
}

/// A CSR or CSC matrix. Its lines may be in any order within, but hold no position twice.
pub struct Compressed<'a, T, I> {
    pub starts: &'a [i64],
    pub positions: &'a [I],
    pub values: &'a [T],
    pub by_rows: bool,
}

impl<T: Number, I: Index> Matrix for Compressed<'_, T, I> {
    fn rank_sums(
        &self,
        design: &Design,
        out: &mut [Record],
        context: &Context,
    ) -> Result<(), Cancelled> {
        if self.by_rows {
            return self.sum_by_bands(design, out, context);
        }
        sum_columns(design, out, context, |index, column| {
            let entry = |(row, value): (usize, T)| value.entry(design.kind_of_row[row]);
            column.extend(self.line(index).filter_map(entry));
        })
    }
}

/// Some rows of a CSR matrix, and their part of the current band.
struct Slab<K: Key> {
    rows: Range<usize>,
    /// The stored values before each column.
    starts: Vec<usize>,
    /// Where each of the band's columns ends in `entries`.
    ends: Vec<usize>,
    entries: Vec<Entry<K>>,
}

impl<T: Number, I: Index> Compressed<'_, T, I> {
    fn span(&self, lines: Range<usize>) -> Range<usize> {
        self.starts[lines.start].at()..self.starts[lines.end].at()
    }

    fn line(&self, index: usize) -> impl Iterator<Item = (usize, T)> {
        let span = self.span(index..index + 1);
        let positions = self.positions[span.clone()].iter().map(|at| at.at());
        positions.zip(self.values[span].iter().copied())
    }

    fn sum_by_bands(
        &self,
        design: &Design,
        out: &mut [Record],
        context: &Context,
    ) -> Result<(), Cancelled> {
        let n_columns = out.len() / design.n_groups;
        let stored = SLAB_VALUES.max(PIECE_VALUES * n_columns);
        let slabs = stretches(self.starts.len() - 1, stored, |row| self.starts[row].at());
        let slabs = slabs.into_par_iter().map(|rows| {
            context.check()?;
            Ok(self.slab(rows, n_columns))
        });
        let mut slabs = slabs.collect::<Result<Vec<_>, _>>()?;

        let before = |column| slabs.iter().map(|slab| slab.starts[column]).sum::<usize>();
        for band in stretches(n_columns, stored.max(before(n_columns) / BANDS), before) {
            slabs.par_iter_mut().try_for_each(|slab| {
                context.check()?;
                self.transpose(slab, band.clone(), design.kind_of_row);
                Ok(())
            })?;
            let out = &mut out[band.start * design.n_groups..band.end * design.n_groups];
            sum_columns(design, out, context, |index, column| {
                for slab in &slabs {
                    let start = slab.starts[band.start + index] - slab.starts[band.start];
                    column.extend_from_slice(&slab.entries[start..slab.ends[index]]);
                }
            })?;
        }
        Ok(())
    }

    fn slab(&self, rows: Range<usize>, n_columns: usize) -> Slab<T::Key> {
        let mut starts = vec![0; n_columns + 1];
        for column in &self.positions[self.span(rows.clone())] {
            starts[column.at()] += 1;
        }
        let mut total = 0;
        for start in &mut starts {
            total += std::mem::replace(start, total);
        }
        Slab {
            rows,
            starts,
            ends: Vec::new(),
            entries: Vec::new(),
        }
    }

    fn transpose(&self, slab: &mut Slab<T::Key>, band: Range<usize>, kind_of_row: &[u32]) {
        let first = slab.starts[band.start];
        slab.ends.clear();
        (slab.ends).extend(slab.starts[band.clone()].iter().map(|start| start - first));
        (slab.entries).resize(slab.starts[band.end] - first, Entry::default());
        let (ends, entries) = (slab.ends.as_mut_slice(), slab.entries.as_mut_slice());
        for row in slab.rows.clone() {
            let kind = kind_of_row[row];
            for (column, value) in self.line(row) {
                if let Some(end) = ends.get_mut(column.wrapping_sub(band.start))
                    && let Some(entry) = value.entry(kind)
                {
                    entries[*end] = entry;
                    *end += 1;
                }
            }
        }
    }
}

/// Cuts `0..length` into stretches that each just reach `size`. `before` is the running size.
fn stretches(length: usize, size: usize, before: impl Fn(usize) -> usize) -> Vec<Range<usize>> {
    let (mut found, mut start) = (Vec::new(), 0);
    while start < length {
        let (goal, mut low, mut end) = (before(start) + size, start + 1, length);
        while low < end {
            let middle = low.midpoint(end);
            if before(middle) < goal {
                low = middle + 1;
            } else {
                end = middle;
            }
        }
        found.push(start..end);
        start = end;
    }
    found
}

/// `read` appends the entries of the column with a given index.
fn sum_columns<K: Key>(
    design: &Design,
    out: &mut [Record],
    context: &Context,
    read: impl Fn(usize, &mut Vec<Entry<K>>) + Sync,
) -> Result<(), Cancelled> {
    let scratch = || (Summer::new(design), Vec::new());
    let columns = out.par_chunks_mut(design.n_groups).enumerate();
    columns.try_for_each_init(scratch, |(summer, column), (index, out)| {
        context.check()?;
        column.clear();
        read(index, column);
        summer.sum(column, out);
        context.advance(1);
        Ok(())
    })
}

/// Whether each line of a compressed matrix holds distinct positions below `length`.
pub fn has_distinct_positions<I: Index>(starts: &[i64], positions: &[I], length: usize) -> bool {
    let ascends = |line: &[I]| {
        let pairs = line.iter().zip(line.iter().skip(1));
        // With no early exit, this loop is vectorized.
        pairs.fold(true, |ascends, (a, b)| ascends & (a < b))
            && line.first().is_none_or(|first| first.at() < length)
            && line.last().is_none_or(|last| last.at() < length)
    };
    let lines = starts.par_windows(2).enumerate();
    let checks = lines.map_init(Vec::new, |last_line, (index, span)| {
        let Some(line) = positions.get(span[0].at()..span[1].at()) else {
            return false;
        };
        ascends(line) || {
            last_line.resize(length, usize::MAX);
            line.iter().all(|position| {
                let seen = last_line.get_mut(position.at());
                seen.is_some_and(|seen| std::mem::replace(seen, index) != index)
            })
        }
    });
    checks.all(|sound| sound)
}
