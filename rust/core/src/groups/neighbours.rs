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

/// The relative neighbourhood graph (Toussaint 1980): the pairs a < b for which no third centre is
/// nearer to both than they are to each other. It connects all the centres.
pub fn adjacent_pairs(centres: Rows, level: Level) -> Vec<[usize; 2]> {
    let k = centres.count();
    let mut distances = vec![0.0; k * k];
    let lines = distances
        .par_chunks_mut(k.max(1))
        .zip(centres.values.par_chunks(centres.width));
    lines.for_each(|(out, own)| {
        dispatch!(level, _ => for (out, other) in out.iter_mut().zip(centres.iter()) {
            *out = squared_distance(own, other);
        })
    });
    let distances = Rows::new(&distances, k);
    let pairs_of = |a: usize| {
        let (own, mut pairs) = (distances.row(a), Vec::new());
        let mut left: Vec<usize> = (0..k).filter(|&b| b != a).collect();
        // The nearest centre that is left hides most of the others behind it.
        while let Some(&b) = left.iter().min_by_key(|&&b| own[b].to_bits()) {
            let other = distances.row(b);
            if a < b && !own.iter().zip(other).any(|(x, y)| x.max(*y) < own[b]) {
                pairs.push([a, b]);
            }
            left.retain(|&c| c != b && own[b].max(other[c]) >= own[c]);
        }
        pairs
    };
    (0..k).into_par_iter().flat_map_iter(pairs_of).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn centres_in_a_row_are_adjacent_only_to_the_next() {
        let centres = [0.0, 5.0, 1.0, 9.0];
        assert_eq!(
            adjacent_pairs(Rows::new(&centres, 1), Level::new()),
            [[0, 2], [1, 2], [1, 3]]
        );
    }
}
