//! Partitioning around medoids, with all medoids weighed at once (Schubert and Rousseeuw,
//! Information Systems 2021). Large data search a subsample, as in CLARA (Kaufman and Rousseeuw
//! 1990).

mod central;
mod pool;
mod search;

use crate::jackstraw::{Hybrid, Refit, Refitted};
use crate::kmeans::{Fit, assign, best_of, seeding};
use crate::parallel::{Cancelled, Context};
use crate::rng::stream;
use crate::rows::{Rows, Totals};
pub use central::central_rows;
use pool::POOL_ROWS;
pub use pool::Pool;
use search::Search;

const SUBSAMPLES: u64 = 3;

/// The medoids' row numbers. Each subsample of large data includes the best medoids so far.
pub fn fit(
    rows: Rows,
    k: usize,
    n_starts: usize,
    seed: u64,
    context: &Context,
) -> Result<(Vec<usize>, Fit), Cancelled> {
    let around = |medoids: &[usize]| Fit::around(rows, rows.gather(medoids), f64::sqrt, context);
    let mut medoids = seeding::spread_out(rows, k, &mut stream(seed, u64::MAX), context)?;
    let mut best = around(&medoids)?;
    for subsample in 0..if rows.count() > POOL_ROWS {
        SUBSAMPLES
    } else {
        1
    } {
        let seed = seed.wrapping_add(subsample);
        let pool = Pool::new(rows, &medoids, seed, None, context)?;
        let values = Rows::new(&pool.values, rows.width);
        let found = best_of(n_starts, |start| {
            let start = match start {
                0 => pool.positions(&medoids),
                _ => seeding::spread_out(values, k, &mut stream(seed, start), context)?,
            };
            let mut search = Search::new(&pool, start, context);
            Ok((search.descend(context)?, search.medoids))
        })?;
        let found: Vec<usize> = found.into_iter().map(|row| pool.members[row]).collect();
        let fit = around(&found)?;
        if fit.cost < best.cost {
            (medoids, best) = (found, fit);
        }
    }
    Ok((medoids, best))
}

/// Refits that share the distances among the unchanged rows.
pub struct WarmMedoids<'a> {
    pool: &'a Pool<'a>,
    start: Search<'a>,
}

impl<'a> WarmMedoids<'a> {
    /// `pool` holds the `medoids`.
    pub fn new(pool: &'a Pool<'a>, medoids: &[usize], context: &Context) -> Self {
        let start = Search::new(pool, pool.positions(medoids), context);
        Self { pool, start }
    }
}

impl Refit for WarmMedoids<'_> {
    type Scratch = ();

    fn refit(&self, hybrid: Hybrid, _: &mut (), context: &Context) -> Result<Refitted, Cancelled> {
        let (width, n_pool) = (hybrid.synthetic.width, self.pool.members.len());
        // A synthetic row takes part in the search if the row that it replaces did.
        let (slots, replaced): (Vec<usize>, Vec<usize>) = (hybrid.picked.iter().enumerate())
            .filter_map(|(slot, row)| Some((slot, self.pool.members.binary_search(row).ok()?)))
            .unzip();
        let new = hybrid.synthetic.gather(&slots);
        let (pool, new) = (Rows::new(&self.pool.values, width), Rows::new(&new, width));

        let mut search = self.start.replacing(&replaced, new, context)?;
        search.descend(context)?;
        let row = |i: usize| {
            if i < n_pool {
                pool.row(i)
            } else {
                new.row(i - n_pool)
            }
        };
        let centres: Vec<f64> = search
            .medoids
            .iter()
            .flat_map(|&i| row(i))
            .copied()
            .collect();
        let mean_of_others = |label: usize, medoid: usize| {
            let mut totals = Totals::new(row(medoid), 1);
            (0..search.places.len())
                .filter(|&i| {
                    i != medoid && search.places[i].is_some_and(|place| place.label == label)
                })
                .for_each(|i| totals.count(0, row(i), 1));
            let mut mean = vec![0.0; width];
            totals.write_means(&mut mean);
            (totals.sizes[0] > 0).then_some(mean)
        };
        let own_centres = (search.medoids.iter().enumerate())
            .filter(|&(_, &medoid)| medoid >= n_pool)
            .map(|(label, &medoid)| (slots[medoid - n_pool], mean_of_others(label, medoid)))
            .collect();
        let labels = assign(hybrid.synthetic, Rows::new(&centres, width), None, context)?;
        Ok(Refitted {
            labels,
            centres,
            own_centres,
        })
    }
}
