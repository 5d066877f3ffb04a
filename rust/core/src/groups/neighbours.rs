//! Which centres are next to which.

use fearless_simd::{Level, dispatch};
use rayon::prelude::*;

use crate::rows::{Rows, squared_distance};

/// Up to `count` centres, from the nearest to `point` on.
pub fn nearest(centres: Rows, point: &[f64], count: usize) -> Vec<usize> {
    // Distances are not negative, so their bits are in the same order.
    let keys = (centres.iter()).map(|centre| squared_distance(centre, point).to_bits());
    let mut order: Vec<(u64, usize)> = keys.zip(0..).collect();
    if count < order.len() {
        order.select_nth_unstable(count);
        order.truncate(count);
    }
    order.sort_unstable();
    order.into_iter().map(|(_, centre)| centre).collect()
}

/// No centre lies between the two.
const OPEN: u32 = u32::MAX;

/// The relative neighbourhood graph (Toussaint 1980): the pairs for which no third centre is nearer
/// to both than they are to each other. It connects all the centres, and follows them as they move.
#[derive(Default)]
pub struct Graph {
    centres: Vec<f64>,
    /// Squared. Those of a centre that is gone are NaN, so that it lies between no others.
    distances: Vec<f64>,
    /// For each pair a < b, a third centre that lies between them. It mostly still does next time.
    witnesses: Vec<u32>,
}

impl Graph {
    /// The adjacent pairs a < b. A centre whose values are NaN is gone.
    pub fn pairs(&mut self, centres: Rows, level: Level) -> Vec<[usize; 2]> {
        let (k, (is_moved, moved)) = (centres.count(), self.move_to(centres, level));
        let left: Vec<usize> = (0..k).filter(|&c| !centres.row(c)[0].is_nan()).collect();
        let distances = Rows::new(&self.distances, k.max(1));
        let pairs_of = |(a, witnesses): (usize, &mut [u32])| {
            let (own, mut open) = (distances.row(a), Vec::new());
            let later = left
                .binary_search(&a)
                .map_or(&[][..], |place| &left[place + 1..]);
            for &b in later {
                let is_between = |&c: &usize| own[c] < own[b] && distances.row(c)[b] < own[b];
                let (is_new, last) = (is_moved[a] || is_moved[b], witnesses[b] as usize);
                let candidates = match witnesses[b] {
                    OPEN if !is_new => &moved,
                    OPEN => &left,
                    _ if !(is_new || is_moved[last]) || is_between(&last) => continue,
                    _ => &left,
                };
                let found = candidates.iter().copied().find(is_between);
                witnesses[b] = found.map_or(OPEN, |centre| centre as u32);
                open.extend(found.is_none().then_some([a, b]));
            }
            open.sort_by_key(|&[_, b]| own[b].to_bits());
            open
        };
        let lines = self.witnesses.par_chunks_mut(k.max(1)).enumerate();
        lines.flat_map_iter(pairs_of).collect()
    }

    /// Brings the distances up to date, and tells which centres have moved, as flags and as a list.
    fn move_to(&mut self, centres: Rows, level: Level) -> (Vec<bool>, Vec<usize>) {
        let (k, before) = (centres.count(), Rows::new(&self.centres, centres.width));
        let is_first = before.count() != k;
        if is_first {
            (self.distances, self.witnesses) = (vec![0.0; k * k], vec![OPEN; k * k]);
        }
        let differs = |(x, y): (&f64, &f64)| x.to_bits() != y.to_bits();
        let is_moved: Vec<bool> = (0..k)
            .map(|c| is_first || centres.row(c).iter().zip(before.row(c)).any(differs))
            .collect();
        let moved: Vec<usize> = (0..k).filter(|&centre| is_moved[centre]).collect();
        let all: Vec<usize> = (0..k).collect();
        (self.distances.par_chunks_mut(k.max(1)).enumerate()).for_each(|(a, out)| {
            dispatch!(level, _ => for &b in if is_moved[a] { &all } else { &moved } {
                out[b] = squared_distance(centres.row(a), centres.row(b));
            })
        });
        self.centres = centres.values.to_vec();
        (is_moved, moved)
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;

    #[test]
    fn centres_in_a_row_are_adjacent_only_to_the_next() {
        let centres = [0.0, 5.0, 1.0, 9.0];
        assert_eq!(
            Graph::default().pairs(Rows::new(&centres, 1), Level::new()),
            [[0, 2], [1, 2], [1, 3]]
        );
    }

    #[test]
    fn the_graph_follows_centres_that_move_and_go() {
        let (k, mut stream, mut graph) = (40, crate::rng::stream(0, 0), Graph::default());
        let mut values: Vec<f64> = (0..3 * k)
            .map(|_| stream.random_range(0..9).into())
            .collect();
        for gone in (1..k).rev() {
            let centres = Rows::new(&values, 3);
            let gap = |a, b| squared_distance(centres.row(a), centres.row(b));
            let mut expected: Vec<_> = (0..=gone)
                .flat_map(|a| (a + 1..=gone).map(move |b| [a, b]))
                .collect();
            expected.retain(|&[a, b]| (0..=gone).all(|c| gap(a, c).max(gap(b, c)) >= gap(a, b)));
            let mut found = graph.pairs(centres, Level::new());
            found.sort_unstable();
            assert_eq!(found, expected);
            values[3 * gone..].fill(f64::NAN);
            values[stream.random_range(0..3 * gone)] = stream.random_range(0..9).into();
        }
    }
}
