//! Which centres are next to which.

use rayon::prelude::*;

use crate::rows::{Rows, squared_distance};

/// The centres, from the nearest to `point` on, each with its squared distance.
pub fn by_distance(centres: Rows, point: &[f64]) -> Vec<(f64, usize)> {
    let distances = centres.iter().map(|centre| squared_distance(centre, point));
    let mut order: Vec<_> = distances.zip(0..).collect();
    order.sort_by(|a, b| a.0.total_cmp(&b.0));
    order
}

/// The relative neighbourhood graph (Toussaint 1980): the pairs a < b for which no third centre is
/// nearer to both than they are to each other. It connects all the centres.
pub fn adjacent_pairs(centres: Rows) -> Vec<[usize; 2]> {
    let pairs_of = |a: usize| {
        let order = by_distance(centres, centres.row(a));
        let is_blocked = |b: usize, gap: f64| {
            let mut nearer = order.iter().take_while(|(distance, _)| *distance < gap);
            nearer.any(|&(_, c)| squared_distance(centres.row(b), centres.row(c)) < gap)
        };
        let adjacent = order
            .iter()
            .filter(|&&(gap, b)| a < b && !is_blocked(b, gap));
        adjacent.map(|&(_, b)| [a, b]).collect::<Vec<_>>()
    };
    (0..centres.count())
        .into_par_iter()
        .flat_map_iter(pairs_of)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn centres_in_a_row_are_adjacent_only_to_the_next() {
        let centres = [0.0, 5.0, 1.0, 9.0];
        assert_eq!(
            adjacent_pairs(Rows::new(&centres, 1)),
            [[0, 2], [1, 2], [1, 3]]
        );
    }
}
