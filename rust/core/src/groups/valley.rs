//! Is there a dip in the density between two clusters?

use std::f64::consts::SQRT_2;
use std::sync::LazyLock;

use rayon::prelude::*;

use super::line::Line;
use super::sample::{Core, FIT_ROWS, Sample};
use super::spread::Spread;
use super::tube::Tube;
use super::{FOLDS, quantile};
use crate::rows::{Rows, dot};
use crate::simd::Level;

/// Where the dip is sought, between ends at 0 and 1, and the kernel's bandwidth there. The dip
/// between unequal clusters is off centre.
pub const LOOKS: [(f64, f64); 3] = [(0.5, 0.2), (1.0 / 3.0, 0.14), (2.0 / 3.0, 0.14)];
/// One cloud may have tails as heavy as Student's t with this many degrees of freedom. Its density,
/// raised to the power −1 / (1 + TAIL), is then convex.
pub const TAIL: f64 = 4.0;
/// Small clusters are dealt into folds this many times, so that no one deal decides.
const REPEATS: usize = 3;
/// Rows are counted in bins from −1 to 2. A profile has fewer, wider ones.
const BINS: usize = 8 * PROFILE_BINS;
pub const PROFILE_BINS: usize = 36;

pub struct Valley {
    /// A z-score for a dip, or a shoulder too sharp for one cloud; and one for a dip alone.
    pub depths: [f64; 2],
    /// The rows of each cluster along the line.
    pub profile: [[i64; PROFILE_BINS]; 2],
}

/// The valley between a pair of groups. If one is too small for a line, the `log_ratio` of its
/// nearest row, in the other's spread, stands in for the depth, and there is no dip.
pub fn measure(
    rows: Rows,
    sides: [&[u32]; 2],
    centres: Rows,
    pair: [usize; 2],
    level: Level,
) -> Valley {
    let mut valley = Valley {
        depths: [0.0; 2],
        profile: [[0; PROFILE_BINS]; 2],
    };
    let small = usize::from(sides[1].len() < sides[0].len());
    let large = sides[1 - small];
    if sides[small].len() < FOLDS {
        if large.len() >= FOLDS {
            let ratios = Spread::fit(rows, large, level).log_ratios(rows, sides[small], 0, level);
            valley.depths[0] = ratios.into_iter().fold(f64::MAX, f64::min).max(0.0);
        }
        return valley;
    }
    let repeats = if sides[0].len() + sides[1].len() < FIT_ROWS {
        REPEATS
    } else {
        1
    };
    // A valley is made by the cores of the clusters, so all rows past the median count less.
    let cores = Core::of_all(rows, &sides, 1.0, level);
    let tube = Tube::new(centres, pair);
    let counts_of = |repeat| {
        let samples = both(|side| Sample::new(&cores[side], repeat, level));
        let line = Line::fit(samples.each_ref(), level);
        binned(&both(|side| {
            tube.places(rows, sides[side], &line, repeat, level)
        }))
    };
    let deals: Vec<_> = (0..repeats).into_par_iter().filter_map(counts_of).collect();
    for counts in deals {
        let looks: [_; LOOKS.len()] = std::array::from_fn(|look| depths_at(&counts, look));
        for (kind, depth) in valley.depths.iter_mut().enumerate() {
            *depth += looks.iter().map(|look| look[kind]).fold(f64::MIN, f64::max) / repeats as f64;
        }
        let merged =
            |side: &[f64; BINS], bin: usize| side.as_chunks::<8>().0[bin].iter().sum::<f64>();
        valley.profile = counts.map(|side| std::array::from_fn(|bin| merged(&side, bin) as i64));
    }
    valley
}

fn both<T: Send>(of_side: impl Fn(usize) -> T + Sync) -> [T; 2] {
    rayon::join(|| of_side(0), || of_side(1)).into()
}

/// Counts of each cluster's rows, on a scale where the median rows on either side of the border
/// are at 0 and 1. None if a side is empty.
fn binned(places: &[Vec<f64>; 2]) -> Option<[[f64; BINS]; 2]> {
    let (mut above, mut below): (Vec<f64>, Vec<f64>) =
        places.iter().flatten().partition(|&&p| p > 0.0);
    let (start, end) = (quantile(&mut above, 0.5)?, quantile(&mut below, 0.5)?);
    let mut counts = [[0.0; BINS]; 2];
    for (counts, places) in counts.iter_mut().zip(places) {
        for place in places {
            let bin = ((place - start) / (end - start) + 1.0) * (BINS as f64 / 3.0);
            if (0.0..BINS as f64).contains(&bin) {
                counts[bin as usize] += 1.0;
            }
        }
    }
    Some(counts)
}

fn kernel(distance: f64, bandwidth: f64) -> f64 {
    (-0.5 * (distance / bandwidth).powi(2)).exp()
}

/// For each look, the weights of the bins in the counts at both ends and at its position.
static WEIGHTS: LazyLock<[[[f64; BINS]; 3]; LOOKS.len()]> = LazyLock::new(|| {
    let middle = |bin: usize| (bin as f64 + 0.5) * 3.0 / BINS as f64 - 1.0;
    LOOKS.map(|(position, bandwidth)| {
        [0.0, 1.0, position]
            .map(|at| std::array::from_fn(|bin| kernel(middle(bin) - at, bandwidth)))
    })
});

/// Z-scores for the count at a look's position lying below the least that one cloud would have, and
/// below both ends.
fn depths_at(counts: &[[f64; BINS]; 2], look: usize) -> [f64; 2] {
    let (exponent, (position, bandwidth)) = (-1.0 / (1.0 + TAIL), LOOKS[look]);
    let count = |weights: &[f64; BINS]| 0.5 + dot(&counts[0], weights) + dot(&counts[1], weights);
    let [start, end, between] = WEIGHTS[look].each_ref().map(count);
    let ends = [(start, 1.0 - position), (end, position)];
    let powers: f64 = ends
        .iter()
        .map(|(count, weight)| weight * count.powf(exponent))
        .sum();
    let least = powers.powf(exponent.recip());
    // The delta method. The root of a count has a variance of 1 / (4√2), and two counts are
    // correlated as far as their kernels overlap.
    let overlap = |distance: f64| kernel(distance / SQRT_2, bandwidth);
    let z_score = |least: f64, [a, b]: [f64; 2]| {
        let covariances =
            a * b * overlap(1.0) - a * overlap(position) - b * overlap(1.0 - position);
        let variance = (1.0 + a * a + b * b + 2.0 * covariances) / (4.0 * SQRT_2);
        (least.sqrt() - between.sqrt()) / variance.sqrt()
    };
    let slopes = ends.map(|(count, weight)| weight * (count / least).powf(exponent - 0.5));
    let dip = z_score(start, [1.0, 0.0]).min(z_score(end, [0.0, 1.0]));
    [z_score(least, slopes), dip]
}
