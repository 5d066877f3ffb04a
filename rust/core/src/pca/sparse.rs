//! The transpose and the dense Gram matrix of a sparse matrix, and a low-rank fit at its entries.

use std::ops::Range;

use rayon::prelude::*;

use super::secular::dot;
use crate::parallel::{Cancelled, Context};

/// A matrix in compressed rows.
#[derive(Clone, Copy)]
pub struct Compressed<'a> {
    pub starts: &'a [i64],
    pub positions: &'a [i32],
    pub values: &'a [f64],
}

impl Compressed<'_> {
    fn line(&self, index: usize) -> impl Iterator<Item = (usize, f64)> {
        let span = self.starts[index] as usize..self.starts[index + 1] as usize;
        let entries = self.positions[span.clone()].iter().zip(&self.values[span]);
        entries.map(|(&position, &value)| (position as usize, value))
    }

    /// Calls `visit(line, position − range.start, value)` for the entries at `range`. The positions
    /// in each line must ascend.
    fn each_within(
        &self,
        range: &Range<usize>,
        context: &Context,
        mut visit: impl FnMut(usize, usize, f64),
    ) -> Result<(), Cancelled> {
        (self.starts.windows(2).enumerate()).try_for_each(|(line, span)| {
            let span = span[0] as usize..span[1] as usize;
            let (positions, values) = (&self.positions[span.clone()], &self.values[span]);
            let [first, end] = [range.start, range.end]
                .map(|at| positions.partition_point(|&p| (p as usize) < at));
            for (&position, &value) in positions[first..end].iter().zip(&values[first..end]) {
                visit(line, position as usize - range.start, value);
            }
            context.check()
        })
    }
}

/// Writes the transpose of `matrix`, in whose lines the positions must ascend. `starts` are zeros.
pub fn transpose(
    matrix: Compressed,
    (starts, mut positions, mut values): (&mut [i64], &mut [i32], &mut [f64]),
    context: &Context,
) -> Result<(), Cancelled> {
    let n = starts.len() - 1;
    let share = n.div_ceil(rayon::current_num_threads()).max(1);
    let range = |part: usize| part * share..n.min((part + 1) * share);
    (starts[1..].par_chunks_mut(share).enumerate()).try_for_each(|(part, counts)| {
        matrix.each_within(&range(part), context, |_, position, _| {
            counts[position] += 1
        })
    })?;
    for line in 0..n {
        starts[line + 1] += starts[line];
    }
    let parts = (0..n.div_ceil(share)).map(range).map(|range| {
        let size = (starts[range.end] - starts[range.start]) as usize;
        let entries = (
            positions.split_off_mut(..size),
            values.split_off_mut(..size),
        );
        (
            range,
            entries
                .0
                .zip(entries.1)
                .expect("there is room for every entry"),
        )
    });
    (parts.collect::<Vec<_>>().into_par_iter()).try_for_each(|(range, (positions, values))| {
        let own = &starts[range.clone()];
        let mut next: Vec<usize> = own.iter().map(|start| (start - own[0]) as usize).collect();
        matrix.each_within(&range, context, |line, position, value| {
            (positions[next[position]], values[next[position]]) = (line as i32, value);
            next[position] += 1;
        })
    })
}

/// Adds the lower triangle of `matrix` times `transpose` to `out`. The positions in each line of
/// `transpose` must ascend.
pub fn add_lower_gram(
    matrix: Compressed,
    transpose: Compressed,
    out: &mut [f64],
    context: &Context,
) -> Result<(), Cancelled> {
    let rows = out.par_chunks_mut(matrix.starts.len() - 1).enumerate();
    rows.try_for_each(|(row, sums)| {
        let sums = &mut sums[..=row];
        for (inner, left) in matrix.line(row) {
            for (column, right) in transpose.line(inner) {
                let Some(sum) = sums.get_mut(column) else {
                    break;
                };
                *sum += left * right;
            }
        }
        context.check()
    })
}

/// For each entry of `matrix`, writes the inner product of its line's row of `of_lines` with its
/// position's row of `of_positions`. Those rows hold `rank` values.
pub fn fit_entries(
    matrix: Compressed,
    (of_lines, of_positions, rank): (&[f64], &[f64], usize),
    mut out: &mut [f64],
    context: &Context,
) -> Result<(), Cancelled> {
    let lines: Vec<_> = (matrix.starts.windows(2))
        .filter_map(|span| out.split_off_mut(..(span[1] - span[0]) as usize))
        .collect();
    (lines.into_par_iter().enumerate()).try_for_each(|(line, out)| {
        let left = &of_lines[line * rank..][..rank];
        for (fit, (position, _)) in out.iter_mut().zip(matrix.line(line)) {
            *fit = dot(left, &of_positions[position * rank..][..rank]);
        }
        context.check()
    })
}
