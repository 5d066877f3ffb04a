//! The dense Gram matrix of a sparse matrix.

use rayon::prelude::*;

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
