//! Takes the best swap until none helps. What each swap would change is kept in a table, as a sum
//! over the rows. A swap or a replacement then costs only as much as the rows that it affects.

use std::ops::Range;

use fearless_simd::dispatch;

use super::pool::{Pool, distances};
use crate::parallel::{Cancelled, Context};
use crate::rows::Rows;

/// A swap must gain this share of the cost, which is more than float32 distances can be off by.
const LEAST_GAIN: f64 = 1e-6;
/// Candidates for a swap, as parts of what `Distances::from` gives.
const POOL: Range<usize> = 0..1;
const NEW: Range<usize> = 1..2;
const ALL: Range<usize> = 0..2;

/// A row's nearest medoid, and the distances to that and to the next.
#[derive(Clone, Copy)]
pub struct Place {
    pub label: usize,
    near: f32,
    second: f32,
}

/// The distances in a pool with some new rows, which are numbered after the pool's.
struct Distances<'a> {
    pool: &'a Pool<'a>,
    n_new: usize,
    new_to_pool: Vec<f32>,
    all_to_new: Vec<f32>,
}

impl Distances<'_> {
    /// From `row` to the pool's rows, and to the new rows.
    #[inline(always)]
    fn from(&self, row: usize) -> [&[f32]; 2] {
        let n = self.pool.members.len();
        let to_pool = match row.checked_sub(n) {
            Some(new) => &self.new_to_pool[new * n..][..n],
            None => &self.pool.distances[row * n..][..n],
        };
        [to_pool, &self.all_to_new[row * self.n_new..][..self.n_new]]
    }

    #[inline(always)]
    fn place(&self, row: usize, medoids: &[usize]) -> Place {
        let [to_pool, to_new] = self.from(row);
        let (mut label, mut near, mut second) = (0, f32::MAX, f32::MAX);
        for (index, &medoid) in medoids.iter().enumerate() {
            let distance = *to_pool
                .get(medoid)
                .unwrap_or_else(|| &to_new[medoid - to_pool.len()]);
            label = if distance < near { index } else { label };
            (near, second) = (near.min(distance), second.min(near.max(distance)));
        }
        Place {
            label,
            near,
            second,
        }
    }
}

/// One instruction, where `f32::min` takes several.
#[inline(always)]
fn smaller(a: f32, b: f32) -> f32 {
    if a < b { a } else { b }
}

pub struct Search<'a> {
    distances: Distances<'a>,
    pub medoids: Vec<usize>,
    /// None for a row that was replaced.
    pub places: Vec<Option<Place>>,
    /// For each row: the change in cost if it became one more medoid.
    gains: Vec<f64>,
    /// For each medoid and row: the further change if that medoid went.
    losses: Vec<f64>,
}

impl<'a> Search<'a> {
    pub fn new(pool: &'a Pool<'a>, medoids: Vec<usize>, context: &Context) -> Self {
        let n = pool.members.len();
        let mut search = Self {
            distances: Distances {
                pool,
                n_new: 0,
                new_to_pool: Vec::new(),
                all_to_new: Vec::new(),
            },
            places: vec![None; n],
            gains: vec![0.0; n],
            losses: vec![0.0; medoids.len() * n],
            medoids,
        };
        dispatch!(context.level, _ => for row in 0..n { search.admit(row) });
        search
    }

    /// This search of the plain pool, with the `new` rows instead of the `replaced` ones.
    pub fn replacing(
        &self,
        replaced: &[usize],
        new: Rows,
        context: &Context,
    ) -> Result<Self, Cancelled> {
        let (pool, n_new) = (self.distances.pool, new.count());
        let (n_pool, n) = (pool.members.len(), pool.members.len() + n_new);
        let new_to_pool = distances(new, Rows::new(&pool.values, new.width), pool.scale, context)?;
        let mut all_to_new = Vec::with_capacity(n * n_new);
        for row in 0..n_pool {
            all_to_new.extend((0..n_new).map(|new| new_to_pool[new * n_pool + row]));
        }
        all_to_new.extend(distances(new, new, pool.scale, context)?);
        let widened = |table: &[f64]| {
            let mut wide = vec![0.0; table.len() / n_pool * n];
            for (wide, line) in wide.chunks_mut(n).zip(table.chunks(n_pool)) {
                wide[..n_pool].copy_from_slice(line);
            }
            wide
        };
        let mut search = Self {
            distances: Distances {
                pool,
                n_new,
                new_to_pool,
                all_to_new,
            },
            medoids: self.medoids.clone(),
            places: self.places.clone(),
            gains: widened(&self.gains),
            losses: widened(&self.losses),
        };
        search.places.resize(n, None);
        dispatch!(context.level, _ => {
            for &row in replaced {
                search.count(row, -1.0, POOL);
                search.places[row] = None;
            }
            for row in 0..n_pool { search.count(row, 1.0, NEW) }
            for row in n_pool..n { search.admit(row) }
        });
        Ok(search)
    }

    #[inline(always)]
    fn admit(&mut self, row: usize) {
        self.places[row] = Some(self.distances.place(row, &self.medoids));
        self.count(row, 1.0, ALL);
    }

    /// Adds a row's terms to the table (`sign` 1) or takes them out (−1), for some `candidates`.
    #[inline(always)]
    fn count(&mut self, row: usize, sign: f32, candidates: Range<usize>) {
        let Some(Place {
            label,
            near,
            second,
        }) = self.places[row]
        else {
            return;
        };
        let (n, parts) = (self.gains.len(), self.distances.from(row));
        for part in candidates {
            let first = part * parts[0].len();
            let sums = self.gains[first..]
                .iter_mut()
                .zip(&mut self.losses[label * n + first..]);
            for ((gain, loss), &distance) in sums.zip(parts[part]) {
                let kept = smaller(distance, near);
                *gain += f64::from(sign * (kept - near));
                *loss += f64::from(sign * (smaller(distance, second) - kept));
            }
        }
    }

    /// The least change in cost from a swap for one of the medoids `labels`, with that swap.
    #[inline(always)]
    fn best_swap(&self, labels: Range<usize>, gains: &mut Vec<f64>) -> (f64, usize, usize) {
        let barred = |(&gain, place): (&f64, &Option<Place>)| place.map_or(f64::INFINITY, |_| gain);
        gains.clear();
        gains.extend(self.gains.iter().zip(&self.places).map(barred));
        self.medoids
            .iter()
            .for_each(|&row| gains[row] = f64::INFINITY);
        let mut best = (f64::INFINITY, 0, 0);
        for label in labels {
            let losses = &self.losses[label * gains.len()..];
            for (row, (gain, loss)) in gains.iter().zip(losses).enumerate() {
                if gain + loss < best.0 {
                    best = (gain + loss, label, row);
                }
            }
        }
        best
    }

    #[inline(always)]
    fn swap(&mut self, label: usize, medoid: usize) {
        let old = std::mem::replace(&mut self.medoids[label], medoid);
        let (to_old, to_new) = (
            self.distances.from(old).concat(),
            self.distances.from(medoid).concat(),
        );
        for row in 0..self.places.len() {
            let is_near = |place: &Place| to_old[row].min(to_new[row]) <= place.second;
            let Some(before) = self.places[row].filter(is_near) else {
                continue;
            };
            let after = self.distances.place(row, &self.medoids);
            if (after.label, after.near) != (before.label, before.near) {
                self.count(row, -1.0, ALL);
                self.admit(row);
                continue;
            }
            // Most rows get only another second medoid, which changes one line of the table.
            self.places[row] = Some(after);
            let mut first = after.label * self.gains.len();
            for part in self.distances.from(row) {
                for (loss, &distance) in self.losses[first..].iter_mut().zip(part) {
                    let change = smaller(distance, after.second) - smaller(distance, before.second);
                    *loss += f64::from(change);
                }
                first += part.len();
            }
        }
    }

    fn cost(&self) -> f64 {
        self.places
            .iter()
            .flatten()
            .map(|place| f64::from(place.near))
            .sum()
    }

    /// Swaps until no single swap lowers the cost, and gives that cost.
    pub fn descend(&mut self, context: &Context) -> Result<f64, Cancelled> {
        let (k, mut buffer, mut last_cost) = (self.medoids.len(), Vec::new(), f64::INFINITY);
        loop {
            context.check()?;
            // A medoid whose row was replaced hands over to the best row for its place.
            let gone = self
                .medoids
                .iter()
                .position(|&row| self.places[row].is_none());
            let labels = gone.map_or(0..k, |label| label..label + 1);
            let (change, label, row) = self.best_swap(labels, &mut buffer);
            if gone.is_none() {
                let cost = self.cost();
                // The cost falls strictly, whatever the rounding, so the search ends.
                if change >= -LEAST_GAIN * cost || cost >= last_cost {
                    return Ok(cost);
                }
                last_cost = cost;
            }
            dispatch!(context.level, _ => self.swap(label, row));
        }
    }
}
