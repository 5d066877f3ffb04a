//! Permutes each column on its own, in dense or in compressed storage.

use rand::seq::SliceRandom;

use crate::parallel::{Cancelled, Context};
use crate::rng::stream;

/// Shuffles each run of `length` values.
pub fn shuffle_lines(
    values: &mut [f64],
    length: usize,
    seed: u64,
    context: &Context,
) -> Result<(), Cancelled> {
    let mut rng = stream(seed, 0);
    values.chunks_mut(length).try_for_each(|line| {
        line.shuffle(&mut rng);
        context.check()
    })
}

/// Gives the entries of each line of a compressed matrix distinct random positions below `length`.
pub fn scatter_lines(
    starts: &[i64],
    positions: &mut [i32],
    length: i32,
    seed: u64,
    context: &Context,
) -> Result<(), Cancelled> {
    let mut rng = stream(seed, 0);
    let mut deck: Vec<i32> = (0..length).collect();
    starts.windows(2).try_for_each(|span| {
        let line = &mut positions[span[0] as usize..span[1] as usize];
        line.copy_from_slice(deck.partial_shuffle(&mut rng, line.len()).0);
        context.check()
    })
}
