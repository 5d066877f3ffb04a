//! Compares the correlations of many samples with those of the data.

mod products;
mod standardize;

use ndarray::{ArrayView2, ArrayView3};

use crate::parallel::{Cancelled, Context};
use crate::shuffle::Shuffler;
use products::Products;
pub use standardize::{Ranker, standardize};

/// Sums of correlations are whole multiples of 1 / SUM_SCALE, so their order does not matter.
pub const SUM_SCALE: f64 = (1u64 << 32) as f64;

/// Pairs of columns, and the absolute correlation of each in the data.
pub struct Pairs<'a> {
    pub columns: ArrayView2<'a, i64>,
    pub observed: &'a [f64],
    /// Correlations this close are tied.
    pub tolerance: f64,
}

/// For each pair: the samples at most as correlated as the data, those at least as correlated,
/// and the sum of their absolute correlations.
pub type Tally = Vec<[i64; 3]>;

fn add(tally: &mut Tally, pairs: &Pairs, correlations: impl Iterator<Item = f64>) {
    for ((counts, observed), value) in tally.iter_mut().zip(pairs.observed).zip(correlations) {
        let size = value.abs();
        counts[0] += i64::from(size - observed <= pairs.tolerance);
        counts[1] += i64::from(observed - size <= pairs.tolerance);
        counts[2] += (size * SUM_SCALE) as i64;
    }
}

/// Tallies shuffled samples, without ever putting their rows back in order. Where the shuffle
/// keeps each column's values, the columns must be standardized already.
pub fn tally_shuffles(
    shuffler: &mut Shuffler,
    indices: std::ops::Range<u64>,
    pairs: &Pairs,
    by_rank: bool,
    context: &Context,
) -> Result<Tally, Cancelled> {
    let (mut products, wanted) = Products::new(shuffler.n_rows(), pairs.columns);
    let mut tally = vec![[0; 3]; pairs.observed.len()];
    let mut ranker = by_rank.then(Ranker::default);
    for index in indices {
        shuffler.fill(index, &wanted, products.columns_mut(), context)?;
        if !shuffler.keeps_columns() {
            for column in products.columns_mut() {
                context.check()?;
                standardize(column, ranker.as_mut());
            }
        }
        add(&mut tally, pairs, products.compute(context)?);
        context.advance(1);
    }
    Ok(tally)
}

/// Tallies samples × rows × columns.
pub fn tally_samples(
    samples: ArrayView3<f64>,
    pairs: &Pairs,
    by_rank: bool,
    context: &Context,
) -> Result<Tally, Cancelled> {
    let (mut products, wanted) = Products::new(samples.dim().1, pairs.columns);
    let mut tally = vec![[0; 3]; pairs.observed.len()];
    let mut ranker = by_rank.then(Ranker::default);
    for sample in samples.outer_iter() {
        for (out, &column) in products.columns_mut().zip(&wanted) {
            context.check()?;
            ndarray::aview_mut1(out).assign(&sample.column(column));
            standardize(out, ranker.as_mut());
        }
        add(&mut tally, pairs, products.compute(context)?);
        context.advance(1);
    }
    Ok(tally)
}
