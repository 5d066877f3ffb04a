//! Uniform shuffles of a matrix that is stored column by column.

use ndarray::{ArrayView2, ArrayViewMut2, Axis};
use rand::Rng;

use crate::parallel::{Cancelled, Context};
use crate::rng::{Stream, stream};

const CELLS_PER_CHECK: usize = 1 << 20;

/// Which cells may trade places.
pub enum Scheme<'a> {
    /// Those of one column and one group of rows.
    Groups(Grouping<'a>),
    /// Those of one row.
    Rows,
    /// All of them.
    Cells,
}

/// In each sample, row i draws a uniform 32-bit number. It is in group `first[i]`, or in the last
/// of its `others` whose threshold lies below that number. Without any, the groups never change.
pub struct Grouping<'a> {
    pub first: &'a [u32],
    /// Both have one line for each alternative, with a value for every row.
    pub others: ArrayView2<'a, u32>,
    pub thresholds: ArrayView2<'a, u32>,
}

/// The rows listed group by group, and the position at which each group ends.
#[derive(Default)]
struct Layout {
    rows: Vec<u32>,
    ends: Vec<u32>,
    uniforms: Vec<u32>,
    groups: Vec<u32>,
}

impl Layout {
    fn draw(&mut self, grouping: &Grouping, rng: &mut Stream) {
        let n_rows = grouping.first.len();
        self.uniforms.resize(n_rows.next_multiple_of(2), 0);
        for pair in self.uniforms.as_chunks_mut().0 {
            let bits = rng.next_u64();
            *pair = [bits as u32, (bits >> 32) as u32];
        }
        self.groups.clear();
        self.groups.extend(grouping.first);
        for (others, limits) in grouping
            .others
            .outer_iter()
            .zip(grouping.thresholds.outer_iter())
        {
            let [others, limits] =
                [others, limits].map(|line| line.to_slice().expect("lines are contiguous"));
            let draws = limits.iter().zip(&self.uniforms);
            for ((group, &other), (limit, uniform)) in self.groups.iter_mut().zip(others).zip(draws)
            {
                *group = if limit < uniform { other } else { *group };
            }
        }
        self.sort_by_group();
    }

    fn sort_by_group(&mut self) {
        let last = self.groups.iter().fold(0, |last, &group| group.max(last));
        self.ends.clear();
        self.ends.resize(last as usize + 1, 0);
        let ends = &mut self.ends[..];
        for &group in &self.groups {
            ends[group as usize] += 1;
        }
        let mut start = 0;
        for end in ends.iter_mut() {
            start += std::mem::replace(end, start);
        }
        self.rows.resize(self.groups.len(), 0);
        for (row, &group) in self.groups.iter().enumerate() {
            let next = &mut ends[group as usize];
            self.rows[*next as usize] = row as u32;
            *next += 1;
        }
    }
}

/// Makes the samples of one matrix.
pub struct Shuffler<'a> {
    source: &'a [f64],
    n_rows: usize,
    scheme: Scheme<'a>,
    seed: u64,
    layout: Layout,
    cells: Vec<f64>,
}

impl<'a> Shuffler<'a> {
    /// `columns` has one contiguous line for each column of the matrix.
    pub fn new(columns: ArrayView2<'a, f64>, scheme: Scheme<'a>, seed: u64) -> Self {
        let n_rows = columns.ncols();
        let source = columns.to_slice().expect("columns are contiguous");
        let mut layout = Layout::default();
        let mut cells = Vec::new();
        match &scheme {
            Scheme::Groups(grouping) => layout.draw(grouping, &mut stream(seed, 0)),
            _ => {
                layout.rows = (0..n_rows as u32).collect();
                cells = source.to_vec();
            }
        }
        Self {
            source,
            n_rows,
            scheme,
            seed,
            layout,
            cells,
        }
    }

    pub fn n_rows(&self) -> usize {
        self.n_rows
    }

    /// Whether every column of a sample holds the values of the same column of the matrix.
    pub fn keeps_columns(&self) -> bool {
        matches!(self.scheme, Scheme::Groups(_))
    }

    /// Writes the `wanted` columns of sample `index` to `out`, with the rows sorted by group.
    /// A column's values do not depend on which others are wanted.
    pub fn fill<'b>(
        &mut self,
        index: u64,
        wanted: &[usize],
        out: impl Iterator<Item = &'b mut [f64]>,
        context: &Context,
    ) -> Result<(), Cancelled> {
        let mut rng = stream(self.seed, index);
        let n_rows = self.n_rows;
        let Scheme::Groups(grouping) = &self.scheme else {
            self.mix_columns(&mut rng, context)?;
            for (&column, out) in wanted.iter().zip(out) {
                out.copy_from_slice(&self.cells[column * n_rows..][..n_rows]);
            }
            return Ok(());
        };
        let column_seed = rng.next_u64();
        if grouping.thresholds.nrows() > 0 {
            self.layout.draw(grouping, &mut rng);
        }
        for (&column, out) in wanted.iter().zip(out) {
            context.check()?;
            let source = &self.source[column * n_rows..][..n_rows];
            let mut rng = stream(column_seed, column as u64);
            if self.layout.ends.len() == 1 {
                deal(source, |value| value, out, 0, &mut rng);
                continue;
            }
            let mut start = 0;
            for &end in &self.layout.ends {
                let group = start..end as usize;
                let (rows, out) = (&self.layout.rows[group.clone()], &mut out[group]);
                deal(rows, |row| source[row as usize], out, 0, &mut rng);
                start = end as usize;
            }
        }
        Ok(())
    }

    /// Writes all of sample `index` to `out`, which is rows × columns.
    pub fn write(
        &mut self,
        index: u64,
        mut out: ArrayViewMut2<f64>,
        context: &Context,
    ) -> Result<(), Cancelled> {
        let all: Vec<usize> = (0..out.ncols()).collect();
        let mut columns = vec![0.0; out.len()];
        self.fill(index, &all, columns.chunks_mut(self.n_rows), context)?;
        for (position, &row) in self.layout.rows.iter().enumerate() {
            let mut line = out.index_axis_mut(Axis(0), row as usize);
            for (column, value) in line.iter_mut().enumerate() {
                *value = columns[column * self.n_rows + position];
            }
        }
        Ok(())
    }

    fn mix_columns(&mut self, rng: &mut Stream, context: &Context) -> Result<(), Cancelled> {
        let (n_rows, source, cells) = (self.n_rows, self.source, &mut self.cells[..]);
        if matches!(self.scheme, Scheme::Cells) {
            for done in (0..source.len()).step_by(CELLS_PER_CHECK) {
                context.check()?;
                let end = source.len().min(done + CELLS_PER_CHECK);
                deal(&source[..end], |value| value, cells, done, rng);
            }
            return Ok(());
        }
        let starts: Vec<usize> = (0..source.len()).step_by(n_rows).collect();
        let mut line = vec![0.0; starts.len()];
        for row in 0..n_rows {
            context.check()?;
            deal(&starts, |start| source[start + row], &mut line, 0, rng);
            for (start, value) in starts.iter().zip(&line) {
                cells[start + row] = *value;
            }
        }
        Ok(())
    }
}

/// Puts the values of `items` into `out` in random order, of which the first `done` are there
/// already. This is the inside-out Fisher–Yates shuffle, with one random word for several steps
/// (Brackett-Rozinsky and Lemire, "Batched ranged random integer generation").
#[inline(never)]
fn deal<T: Copy>(
    items: &[T],
    value: impl Fn(T) -> f64 + Copy,
    out: &mut [f64],
    done: usize,
    stream: &mut Stream,
) {
    // A local copy of the generator's state stays in registers.
    let mut rng = stream.clone();
    let up_to = |most: usize| &items[..items.len().min(most)];
    let done = steps::<4, T>(up_to(1 << 14), value, out, done, &mut rng);
    let done = steps::<2, T>(up_to(1 << 28), value, out, done, &mut rng);
    steps::<1, T>(items, value, out, done, &mut rng);
    *stream = rng;
}

/// Deals N items at a time while N are left, and returns how many are done.
#[inline(always)]
fn steps<const N: usize, T: Copy>(
    items: &[T],
    value: impl Fn(T) -> f64,
    out: &mut [f64],
    mut done: usize,
    rng: &mut Stream,
) -> usize {
    let outcomes = |done: usize| (1..=N).map(|i| (done + i) as u64).product::<u64>();
    let out = &mut out[..items.len()];
    let most_outcomes = outcomes(items.len());
    for batch in items.get(done..).unwrap_or_default().as_chunks::<N>().0 {
        let picks = loop {
            let mut bits = rng.next_u64();
            let picks: [usize; N] = std::array::from_fn(|i| {
                let product = u128::from(bits) * (done + i + 1) as u128;
                bits = product as u64;
                (product >> 64) as usize
            });
            // Rejecting a few words makes every outcome exactly as likely as the others.
            if bits >= most_outcomes || is_fair(bits, outcomes, done) {
                break picks;
            }
        };
        for i in 0..N {
            out[done + i] = out[picks[i]];
            out[picks[i]] = value(batch[i]);
        }
        done += N;
    }
    done
}

#[cold]
#[inline(never)]
fn is_fair(bits: u64, outcomes: impl Fn(usize) -> u64, done: usize) -> bool {
    bits >= outcomes(done).wrapping_neg() % outcomes(done)
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::HashMap;

    #[test]
    fn all_orders_of_six_values_are_equally_likely() {
        let mut counts = HashMap::new();
        let mut rng = stream(1, 0);
        for _ in 0..72_000 {
            let mut values = [0.0; 6];
            deal(&[0, 1, 2, 3, 4, 5], f64::from, &mut values, 0, &mut rng);
            *counts.entry(values.map(|value| value as u8)).or_insert(0.0) += 1.0;
        }
        let squares = counts.values().map(|count: &f64| (count - 100.0).powi(2));
        let chi_square = squares.sum::<f64>() / 100.0;
        assert_eq!(counts.len(), 720);
        // 719 degrees of freedom, four standard deviations each way.
        assert!((567.0..871.0).contains(&chi_square), "{chi_square}");
    }
}
