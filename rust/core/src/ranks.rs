//! Gives each column or row of a chain's state a set of values, by rank.

use ndarray::{ArrayView2, ArrayView3, Axis};
use rayon::prelude::*;

use crate::parallel::{Cancelled, Context};

/// Sets `out[sample][column][row]` to `sorted[column][rank]`, where rank is that of
/// `levels[sample][row][column]` in its column. Ties rank by row.
pub fn assign_by_rank(
    levels: ArrayView3<u16>,
    sorted: ArrayView2<f64>,
    out: &mut [f64],
    context: &Context,
) -> Result<(), Cancelled> {
    let (_, n_rows, n_columns) = levels.dim();
    let scratch = || (Vec::new(), vec![0; n_rows]);
    let columns = out.par_chunks_mut(n_rows).enumerate();
    columns.try_for_each_init(scratch, |(entries, spare), (index, out)| {
        context.check()?;
        let (sample, column) = (index / n_columns, index % n_columns);
        let state = levels.index_axis_move(Axis(0), sample);
        let keys = state.index_axis_move(Axis(1), column).into_iter();
        entries.clear();
        entries.extend(
            (0..)
                .zip(keys)
                .map(|(row, &key)| row << 16 | u64::from(key)),
        );
        sort_by_byte(entries, spare, 0);
        sort_by_byte(spare, entries, 8);
        for (entry, &value) in entries.iter().zip(sorted.row(column)) {
            out[(entry >> 16) as usize] = value;
        }
        Ok(())
    })
}

/// Replaces each row of `levels[sample][row][column]` by `sorted[row]`, in the order of its ranks.
/// Ties rank by column.
pub fn assign_within_rows(
    levels: &mut [u16],
    sorted: ArrayView2<u16>,
    context: &Context,
) -> Result<(), Cancelled> {
    let (n_rows, n_columns) = sorted.dim();
    let rows = levels.par_chunks_mut(n_columns.max(1)).enumerate();
    rows.try_for_each_init(Vec::new, |entries, (index, row)| {
        context.check()?;
        entries.clear();
        entries.extend(
            (0..)
                .zip(&*row)
                .map(|(column, &key)| u64::from(key) << 32 | column),
        );
        entries.sort_unstable();
        for (&entry, &value) in entries.iter().zip(sorted.row(index % n_rows)) {
            row[entry as u32 as usize] = value;
        }
        Ok(())
    })
}

/// One pass of a radix sort. Two of them take a fraction of the time of a comparison sort.
fn sort_by_byte(entries: &[u64], sorted: &mut [u64], shift: u32) {
    let byte = |entry: u64| usize::from((entry >> shift) as u8);
    let mut next = [0_usize; 256];
    for &entry in entries {
        next[byte(entry)] += 1;
    }
    let mut total = 0;
    for slot in &mut next {
        total += std::mem::replace(slot, total);
    }
    for &entry in entries {
        let slot = &mut next[byte(entry)];
        sorted[*slot] = entry;
        *slot += 1;
    }
}
