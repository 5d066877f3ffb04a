//! Takes the best swap until none helps. What each swap would change is kept in a table, as a sum
//! over the rows. A swap or a replacement then costs only as much as the rows that it affects.

use std::iter::repeat_n;
use std::ops::Range;

use fearless_simd::dispatch;

use super::pool::Pool;
use crate::parallel::{Cancelled, Context};
use crate::rows::Rows;

/// A swap must gain this share of the cost, which is more than float32 distances can be off by.
const LEAST_GAIN: f64 = 1e-6;
/// Candidates for a swap, as parts of what `Distances::from` gives.
const POOL: Range<usize> = 0..1;
const NEW: Range<usize> = 1..2;
const ALL: Range<usize> = 0..2;

/// A row's nearest medoid, and the distances to that and to the next.
#[derive(Clone, Copy, Default)]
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
        let (mut label, mut near, mut second) = (0, f32::MAX, f32::MAX);
        for (index, &medoid) in medoids.iter().enumerate() {
            // The medoids' own lines stay in the cache.
            let [to_pool, to_new] = self.from(medoid);
            let distance = *to_pool
                .get(row)
                .unwrap_or_else(|| &to_new[row - to_pool.len()]);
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

/// A row's share in a line of the table: min(distance, `plus`) − min(distance, `minus`).
#[derive(Clone, Copy, Default)]
struct Term {
    row: usize,
    plus: f32,
    minus: f32,
}

/// Four terms are summed in float32, since the table's float64 costs the most.
#[inline(always)]
fn add_terms(line: &mut [f64], terms: &[Term; 4], distances: [&[f32]; 4]) {
    let (n, terms) = (distances[0].len(), *terms);
    let [a, b, c, d] = distances;
    let (line, b, c, d) = (&mut line[..n], &b[..n], &c[..n], &d[..n]);
    let share = |slot: usize, distance| {
        smaller(distance, terms[slot].plus) - smaller(distance, terms[slot].minus)
    };
    for row in 0..n {
        line[row] += f64::from(
            (share(0, a[row]) + share(1, b[row])) + (share(2, c[row]) + share(3, d[row])),
        );
    }
}

pub struct Search<'a> {
    distances: Distances<'a>,
    pub medoids: Vec<usize>,
    /// None for a row that was replaced.
    pub places: Vec<Option<Place>>,
    /// The last line has, for each row, the cost if it became one more medoid. The line of each
    /// medoid has the further cost if that medoid went.
    table: Vec<f64>,
    /// For each line, the terms that it still lacks.
    pending: Vec<Vec<Term>>,
}

impl<'a> Search<'a> {
    pub fn new(pool: &'a Pool<'a>, medoids: Vec<usize>, context: &Context) -> Self {
        let (n, n_lines) = (pool.members.len(), medoids.len() + 1);
        let mut search = Self {
            distances: Distances {
                pool,
                n_new: 0,
                new_to_pool: Vec::new(),
                all_to_new: Vec::new(),
            },
            places: vec![None; n],
            table: vec![0.0; n_lines * n],
            pending: vec![Vec::new(); n_lines],
            medoids,
        };
        (0..n).for_each(|row| search.place_anew(row));
        search.add_pending(POOL, context);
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
        let new_to_pool = pool.targets.distances(new, context)?;
        let mut all_to_new = Vec::with_capacity(n * n_new);
        for row in 0..n_pool {
            all_to_new.extend((0..n_new).map(|new| new_to_pool[new * n_pool + row]));
        }
        all_to_new.extend(pool.targets.alike(new).distances(new, context)?);
        let mut table = vec![0.0; self.pending.len() * n];
        for (wide, line) in table.chunks_mut(n).zip(self.table.chunks(n_pool)) {
            wide[..n_pool].copy_from_slice(line);
        }
        let mut search = Self {
            distances: Distances {
                pool,
                n_new,
                new_to_pool,
                all_to_new,
            },
            medoids: self.medoids.clone(),
            places: (self.places.iter().copied())
                .chain(repeat_n(None, n_new))
                .collect(),
            table,
            // On small data, lists that grew term by term would take a fifth of the time.
            pending: (self.pending.iter())
                .map(|_| Vec::with_capacity(64))
                .collect(),
        };
        for &row in replaced {
            let before = search.places[row].take();
            search.note_change(row, before);
        }
        search.add_pending(POOL, context);
        (0..n_pool).for_each(|row| search.note_change(row, None));
        search.add_pending(NEW, context);
        (n_pool..n).for_each(|row| search.place_anew(row));
        search.add_pending(ALL, context);
        Ok(search)
    }

    fn place_anew(&mut self, row: usize) {
        let before = self.places[row].replace(self.distances.place(row, &self.medoids));
        self.note_change(row, before);
    }

    /// Notes the terms that bring the table from a row's place `before` to its present one.
    #[inline(always)]
    fn note_change(&mut self, row: usize, before: Option<Place>) {
        let [old, new] = [before, self.places[row]].map(Option::unwrap_or_default);
        let mut note = |line: usize, plus: f32, minus: f32| {
            if plus != minus {
                self.pending[line].push(Term { row, plus, minus });
            }
        };
        if (old.label, old.near) == (new.label, new.near) {
            // Most rows get only another second medoid.
            note(new.label, new.second, old.second);
        } else {
            note(self.medoids.len(), new.near, old.near);
            note(old.label, old.near, old.second);
            note(new.label, new.second, new.near);
        }
    }

    /// Brings the table up to date for some `candidates`.
    fn add_pending(&mut self, candidates: Range<usize>, context: &Context) {
        let lines = self.table.chunks_mut(self.places.len());
        dispatch!(context.level, _ => for (line, terms) in lines.zip(&mut self.pending) {
            // Terms that add nothing fill the last four.
            terms.resize(terms.len().next_multiple_of(4), Term::default());
            for terms in terms.as_chunks::<4>().0 {
                let (distances, [a, b, c, d]) = (&self.distances, terms);
                let (a, b) = (distances.from(a.row), distances.from(b.row));
                let (c, d) = (distances.from(c.row), distances.from(d.row));
                for part in candidates.clone() {
                    let line = &mut line[part * distances.pool.members.len()..];
                    add_terms(line, terms, [a[part], b[part], c[part], d[part]]);
                }
            }
            terms.clear();
        });
    }

    /// The least cost after a swap for one of the medoids `labels`, with that swap.
    fn best_swap(&self, labels: Range<usize>, costs: &mut Vec<f64>) -> (f64, usize, usize) {
        let line = |number: usize| &self.table[number * self.places.len()..];
        let barred = |(&cost, place): (&f64, &Option<Place>)| place.map_or(f64::INFINITY, |_| cost);
        costs.clear();
        costs.extend(
            line(self.medoids.len())
                .iter()
                .zip(&self.places)
                .map(barred),
        );
        self.medoids
            .iter()
            .for_each(|&row| costs[row] = f64::INFINITY);
        let mut best = (f64::INFINITY, 0, 0);
        for label in labels {
            for (row, (cost, loss)) in costs.iter().zip(line(label)).enumerate() {
                if cost + loss < best.0 {
                    best = (cost + loss, label, row);
                }
            }
        }
        best
    }

    fn swap(&mut self, label: usize, medoid: usize, context: &Context) {
        let old = std::mem::replace(&mut self.medoids[label], medoid);
        let (to_old, to_new) = (
            self.distances.from(old).concat(),
            self.distances.from(medoid).concat(),
        );
        for row in 0..self.places.len() {
            let nearer = smaller(to_old[row], to_new[row]);
            if self.places[row].is_some_and(|place| nearer <= place.second) {
                self.place_anew(row);
            }
        }
        self.add_pending(ALL, context);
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
            let (swapped, label, row) = self.best_swap(labels, &mut buffer);
            if gone.is_none() {
                let cost = self.cost();
                // The cost falls strictly, whatever the rounding, so the search ends.
                if swapped >= (1.0 - LEAST_GAIN) * cost || cost >= last_cost {
                    return Ok(cost);
                }
                last_cost = cost;
            }
            self.swap(label, row, context);
        }
    }
}
