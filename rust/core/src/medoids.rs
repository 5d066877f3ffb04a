//! Partitioning around medoids, by eager swaps that weigh every medoid at once (Schubert and
//! Rousseeuw, Information Systems 2021). Large data search a subsample, as in CLARA (Kaufman and
//! Rousseeuw 1990).

use fearless_simd::dispatch;
use rayon::prelude::*;

use crate::jackstraw::{Hybrid, Refit, Refitted};
use crate::kmeans::{Fit, assign, best_of, seeding};
use crate::parallel::{Cancelled, Context};
use crate::rng::stream;
use crate::rows::{Rows, Totals, squared_distance};
use crate::subsets::subset;

/// The most rows whose distances are kept: 36 MB.
pub const POOL_ROWS: usize = 3000;
const SUBSAMPLES: u64 = 3;
const LANES: usize = 16;
/// A swap must gain this share of the cost, which is more than float32 sums can be off by.
const LEAST_GAIN: f64 = 1e-6;

/// Distances from each of `from` to each of `to`, times `scale`.
fn distances(from: Rows, to: Rows, scale: f64, context: &Context) -> Result<Vec<f32>, Cancelled> {
    let mut out = vec![0.0; from.count() * to.count()];
    (out.par_chunks_mut(to.count().max(1))
        .enumerate()
        .with_min_len(32))
    .try_for_each(|(index, out)| {
        let row = from.row(index);
        dispatch!(context.level, _ => for (out, other) in out.iter_mut().zip(to.iter()) {
            *out = ((squared_distance(row, other) * scale * scale) as f32).sqrt();
        });
        context.check()
    })?;
    Ok(out)
}

/// The rows that may become medoids, with the distances among them.
struct Pool {
    /// Their numbers in the data, ordered so that the rows of a cluster lie together.
    members: Vec<usize>,
    values: Vec<f64>,
    scale: f64,
    distances: Vec<f32>,
}

impl Pool {
    /// The `medoids` and a random choice of other rows; all rows, if they are few.
    fn new(rows: Rows, medoids: &[usize], seed: u64, context: &Context) -> Result<Self, Cancelled> {
        let n = rows.count();
        let mut members = subset(n, n.min(POOL_ROWS), &mut stream(seed, u64::MAX));
        members.extend(medoids);
        members.sort_unstable();
        members.dedup();
        let (values, centres) = (rows.gather(&members), rows.gather(medoids));
        let view = |values| Rows::new(values, rows.width);
        let labels = assign(view(&values), view(&centres), context)?;
        let mut order: Vec<_> = labels.into_iter().zip(members).collect();
        order.sort_unstable();
        let members: Vec<usize> = order.into_iter().map(|(_, row)| row).collect();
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
        let distances = distances(pool, pool, scale, context)?;
        Ok(Self {
            members,
            values,
            scale,
            distances,
        })
    }

    fn positions(&self, rows: &[usize]) -> Vec<usize> {
        let position = |row| self.members.iter().position(|member| member == row);
        rows.iter().filter_map(position).collect()
    }
}

/// A pool in which some rows are replaced. The new rows are numbered after the pool's.
struct Search<'a> {
    pool: &'a Pool,
    present: Vec<bool>,
    new_to_pool: Vec<f32>,
    new_to_new: Vec<f32>,
    medoids: Vec<usize>,
    labels: Vec<u32>,
    /// Distances to the nearest and second nearest medoid; both zero for a replaced row.
    near: Vec<f32>,
    second: Vec<f32>,
    /// Stretches of rows with one label, as (label, start, end). Long ones make vector sums.
    runs: Vec<(usize, usize, usize)>,
}

impl<'a> Search<'a> {
    fn new(
        pool: &'a Pool,
        medoids: Vec<usize>,
        replaced: &[usize],
        new: Rows,
        context: &Context,
    ) -> Result<Self, Cancelled> {
        let n = pool.members.len() + new.count();
        let mut present = vec![true; n];
        replaced.iter().for_each(|&row| present[row] = false);
        Ok(Self {
            pool,
            present,
            new_to_pool: distances(new, Rows::new(&pool.values, new.width), pool.scale, context)?,
            new_to_new: distances(new, new, pool.scale, context)?,
            medoids,
            labels: vec![0; n],
            near: vec![0.0; n],
            second: vec![0.0; n],
            runs: Vec::new(),
        })
    }

    /// The distances from `row` to the pool's rows and to the new rows.
    #[inline(always)]
    fn distances_from<'b>(&'b self, row: usize, buffer: &'b mut Vec<f32>) -> [&'b [f32]; 2] {
        let n_pool = self.pool.members.len();
        let n_new = self.present.len() - n_pool;
        if let Some(new) = row.checked_sub(n_pool) {
            let to_pool = &self.new_to_pool[new * n_pool..][..n_pool];
            return [to_pool, &self.new_to_new[new * n_new..][..n_new]];
        }
        buffer.clear();
        buffer.extend(self.new_to_pool.iter().skip(row).step_by(n_pool));
        [&self.pool.distances[row * n_pool..][..n_pool], buffer]
    }

    /// Gives each row its nearest medoid, and returns the cost.
    fn assign(&mut self) -> f64 {
        let n = self.present.len();
        let (mut near, mut second) = (vec![f32::MAX; n], vec![f32::MAX; n]);
        let (mut labels, mut buffer) = (vec![0; n], Vec::new());
        for (label, &medoid) in self.medoids.iter().enumerate() {
            let distances = self.distances_from(medoid, &mut buffer).concat();
            for row in 0..n {
                second[row] = second[row].min(distances[row].max(near[row]));
                labels[row] = if distances[row] < near[row] {
                    label as u32
                } else {
                    labels[row]
                };
                near[row] = near[row].min(distances[row]);
            }
        }
        self.runs.clear();
        for row in 0..n {
            if !self.present[row] {
                (near[row], second[row]) = (0.0, 0.0);
            }
            let label = labels[row] as usize;
            match self.runs.last_mut() {
                Some(run) if row != self.pool.members.len() && run.0 == label => run.2 += 1,
                _ => self.runs.push((label, row, row + 1)),
            }
        }
        (self.labels, self.near, self.second) = (labels, near, second);
        self.near.iter().map(|&distance| f64::from(distance)).sum()
    }

    /// For each medoid, the change in cost if `candidate` took its place.
    #[inline(always)]
    fn weigh(&self, candidate: usize, buffer: &mut Vec<f32>, changes: &mut [f64]) {
        let [to_pool, to_new] = self.distances_from(candidate, buffer);
        changes.fill(0.0);
        let mut shared = 0.0;
        for &(label, start, end) in &self.runs {
            let distances = match start.checked_sub(to_pool.len()) {
                Some(start) => &to_new[start..end - to_pool.len()],
                None => &to_pool[start..end],
            };
            let (gain, loss) =
                run_sums(distances, &self.near[start..end], &self.second[start..end]);
            shared += gain;
            changes[label] += loss;
        }
        changes.iter_mut().for_each(|change| *change += shared);
    }

    /// Swaps until no single swap lowers the cost.
    fn descend(&mut self, context: &Context) -> Result<f64, Cancelled> {
        let n = self.present.len();
        let (mut buffer, mut changes) = (Vec::new(), vec![0.0; self.medoids.len()]);
        let mut cost = self.assign();
        // A medoid whose row was replaced hands over to the best row for its place.
        for label in 0..self.medoids.len() {
            if !self.present[self.medoids[label]] {
                let mut best = (f64::INFINITY, 0);
                for row in (0..n).filter(|row| self.present[*row] && !self.medoids.contains(row)) {
                    context.check()?;
                    dispatch!(context.level, _ => self.weigh(row, &mut buffer, &mut changes));
                    if changes[label] < best.0 {
                        best = (changes[label], row);
                    }
                }
                self.medoids[label] = best.1;
                cost = self.assign();
            }
        }
        let (mut row, mut since_swap) = (0, 0);
        while since_swap < n {
            context.check()?;
            if self.present[row] && !self.medoids.contains(&row) {
                dispatch!(context.level, _ => self.weigh(row, &mut buffer, &mut changes));
                let best = (0..changes.len()).min_by(|&a, &b| changes[a].total_cmp(&changes[b]));
                if let Some(label) = best.filter(|&label| changes[label] < -LEAST_GAIN * cost) {
                    let old = std::mem::replace(&mut self.medoids[label], row);
                    let lower = self.assign();
                    // The cost falls strictly, whatever the rounding, so the search ends.
                    if lower < cost {
                        (cost, since_swap) = (lower, 0);
                    } else {
                        self.medoids[label] = old;
                        self.assign();
                    }
                }
            }
            (row, since_swap) = ((row + 1) % n, since_swap + 1);
        }
        Ok(cost)
    }
}

/// What rows gain from a new medoid, and what they lose if their own one goes as well.
#[inline(always)]
fn run_sums(distances: &[f32], near: &[f32], second: &[f32]) -> (f64, f64) {
    #[inline(always)]
    fn terms(distance: f32, near: f32, second: f32) -> (f32, f32) {
        let smaller = |a: f32, b: f32| if a < b { a } else { b };
        let kept = smaller(distance, near);
        (kept - near, smaller(distance, second) - kept)
    }
    let whole = distances.len() / LANES * LANES;
    let (mut gain, mut loss) = (0.0, 0.0);
    if whole > 0 {
        let (mut gains, mut losses) = ([0f32; LANES], [0f32; LANES]);
        let blocks = (distances.as_chunks::<LANES>().0.iter())
            .zip(near.as_chunks::<LANES>().0)
            .zip(second.as_chunks::<LANES>().0);
        for ((distances, near), second) in blocks {
            for lane in 0..LANES {
                let (gain, loss) = terms(distances[lane], near[lane], second[lane]);
                gains[lane] += gain;
                losses[lane] += loss;
            }
        }
        (gain, loss) = (gains.iter().sum(), losses.iter().sum());
    }
    for row in whole..distances.len() {
        let terms = terms(distances[row], near[row], second[row]);
        (gain, loss) = (gain + terms.0, loss + terms.1);
    }
    (f64::from(gain), f64::from(loss))
}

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
        let pool = Pool::new(rows, &medoids, seed, context)?;
        let (values, none) = (
            Rows::new(&pool.values, rows.width),
            Rows::new(&[], rows.width),
        );
        let found = best_of(n_starts, |start| {
            let start = match start {
                0 => pool.positions(&medoids),
                _ => seeding::spread_out(values, k, &mut stream(seed, start), context)?,
            };
            let mut search = Search::new(&pool, start, &[], none, context)?;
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
pub struct WarmMedoids {
    pool: Pool,
    /// For each row of the data, its place in the pool.
    places: Vec<Option<u32>>,
    medoids: Vec<usize>,
    centres: Vec<f64>,
}

impl WarmMedoids {
    pub fn new(
        rows: Rows,
        medoids: &[usize],
        seed: u64,
        context: &Context,
    ) -> Result<Self, Cancelled> {
        let pool = Pool::new(rows, medoids, seed, context)?;
        let mut places = vec![None; rows.count()];
        for (place, &row) in pool.members.iter().enumerate() {
            places[row] = Some(place as u32);
        }
        Ok(Self {
            places,
            centres: rows.gather(medoids),
            medoids: pool.positions(medoids),
            pool,
        })
    }
}

impl Refit for WarmMedoids {
    type Scratch = ();

    fn refit(&self, hybrid: Hybrid, _: &mut (), context: &Context) -> Result<Refitted, Cancelled> {
        let (width, n_pool) = (hybrid.synthetic.width, self.pool.members.len());
        // A synthetic row takes part in the search if the row that it replaces did.
        let first_labels = assign(hybrid.synthetic, Rows::new(&self.centres, width), context)?;
        let place = |slot: usize| self.places[hybrid.picked[slot]].map(|place| place as usize);
        let mut slots: Vec<usize> = (0..hybrid.picked.len())
            .filter(|&s| place(s).is_some())
            .collect();
        slots.sort_by_key(|&slot| first_labels[slot]);
        let replaced: Vec<usize> = slots.iter().filter_map(|&slot| place(slot)).collect();
        let new = hybrid.synthetic.gather(&slots);
        let (pool, new) = (Rows::new(&self.pool.values, width), Rows::new(&new, width));

        let mut search = Search::new(&self.pool, self.medoids.clone(), &replaced, new, context)?;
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
            (0..search.present.len())
                .filter(|&i| i != medoid && search.present[i] && search.labels[i] == label as u32)
                .for_each(|i| totals.count(0, row(i), 1));
            let mut mean = vec![0.0; width];
            totals.write_means(&mut mean);
            (totals.sizes[0] > 0).then_some(mean)
        };
        let own_centres = (search.medoids.iter().enumerate())
            .filter(|&(_, &medoid)| medoid >= n_pool)
            .map(|(label, &medoid)| (slots[medoid - n_pool], mean_of_others(label, medoid)))
            .collect();
        let labels = assign(hybrid.synthetic, Rows::new(&centres, width), context)?;
        Ok(Refitted {
            labels,
            centres,
            own_centres,
        })
    }
}
