//! Three kinds of row along a line: of the first group, on the border, and of the second.

use fearless_simd::{Simd, f64x8, prelude::*};

use super::lanes::{TILE, padded};
use super::quantile;
use super::valley::TAIL;

/// Each kind is Student's t with this many degrees of freedom. That is nearly Gaussian, but a row
/// far out on its own side does not go to whichever kind is widest.
const FREEDOM: f64 = 60.0;
/// The border's share is cut by this much of the rows that it only half claims. Between close
/// groups it would otherwise take their inner tails, which are heavy in real data.
const DOUBT: f64 = 0.24;
/// A group's scale is drawn towards the common one with the weight of this many rows.
const PRIOR_ROWS: f64 = 50.0;
const STEPS: usize = 30;
/// No noise is finer than this share of the distance between the centres.
const FINEST: f64 = 1e-6;

#[derive(Clone, Copy)]
pub struct Kinds {
    pub means: [f64; 3],
    scales: [f64; 3],
    shares: [f64; 3],
    /// The scale of both groups together.
    pub noise: f64,
}

/// A first guess at the noise of rows at these positions.
pub fn rough_noise(places: &[f64]) -> f64 {
    let mut strays: Vec<f64> = places.iter().map(|p| (p.abs() - 0.5).abs()).collect();
    (1.5 * quantile(&mut strays, 0.5).unwrap_or(0.0)).max(FINEST)
}

impl Kinds {
    /// Fits by EM to positions that each stand for a mass of rows, from their `rough_noise`. The
    /// border lies midway between the groups, and has the noise of both.
    #[inline(always)]
    pub fn fit<S: Simd>(simd: S, places: &[f64], masses: &[f64], noise: f64) -> Self {
        let mut points = gathered(places, masses, noise / 8.0);
        let total: f64 = points.iter().map(|(_, mass)| mass).sum();
        let above: f64 = points.iter().filter(|p| p.0 > 0.0).map(|p| p.1).sum();
        let mut kinds = Self {
            means: [0.5, 0.0, -0.5],
            scales: [noise; 3],
            shares: [above + 1.0, total / 20.0, total - above + 1.0],
            noise,
        };
        // No kind could have made a row so far beyond the ends, and it would widen them all.
        points.retain(|(place, _)| place.abs() < 0.5 + FREEDOM.sqrt() * noise);
        let (places, masses): (Vec<f64>, Vec<f64>) = points.into_iter().unzip();
        for _ in 0..STEPS {
            kinds = kinds.improved(simd, &places, &masses);
        }
        kinds
    }

    #[inline(always)]
    pub fn posterior<S: Simd>(&self, places: f64x8<S>) -> [f64x8<S>; 3] {
        self.posterior_with(self.closeness(places, FREEDOM), FREEDOM)
    }

    /// The same, if the noise has the heaviest tails that a group may have. A member that strays
    /// far then seldom passes for a border row, which would hide those tails.
    #[inline(always)]
    pub fn heavy_posterior<S: Simd>(&self, places: f64x8<S>) -> [f64x8<S>; 3] {
        self.posterior_with(self.closeness(places, TAIL), TAIL)
    }

    /// `freedom` must be even, and below 64.
    #[inline(always)]
    fn posterior_with<S: Simd>(&self, closeness: [f64x8<S>; 3], freedom: f64) -> [f64x8<S>; 3] {
        let mut densities = closeness;
        for (kind, density) in densities.iter_mut().enumerate() {
            // The floor keeps the density of a row a million SDs away from rounding to zero.
            let mut power = density.max(1e-9);
            *density = power.sqrt() * (self.shares[kind] / self.scales[kind]);
            for bit in 1..6 {
                if freedom as u32 >> bit & 1 == 1 {
                    *density *= power;
                }
                power *= power;
            }
        }
        let [first, border, second] = densities;
        let scale = (first + border + second).recip();
        [first * scale, border * scale, second * scale]
    }

    /// The log odds of the first group against the second, if their noise were Gaussian.
    #[inline(always)]
    pub fn log_odds<S: Simd>(&self, places: f64x8<S>) -> f64x8<S> {
        let variance = self.noise * self.noise * FREEDOM / (FREEDOM - 2.0);
        (places - self.means[1]) * ((self.means[0] - self.means[2]) / variance)
    }

    /// For each kind, freedom / (freedom + z²).
    #[inline(always)]
    fn closeness<S: Simd>(&self, places: f64x8<S>, freedom: f64) -> [f64x8<S>; 3] {
        let mut all = [places; 3];
        for (kind, closeness) in all.iter_mut().enumerate() {
            let (stray, width) = (
                places - self.means[kind],
                freedom * self.scales[kind].powi(2),
            );
            *closeness = f64x8::splat(places.simd, width) / (stray * stray + width);
        }
        all
    }

    #[inline(always)]
    fn improved<S: Simd>(&self, simd: S, places: &[f64], masses: &[f64]) -> Self {
        let zero = f64x8::splat(simd, 0.0);
        let (mut moments, mut half_claimed) = ([[zero; 3]; 4], zero);
        for (places, masses) in places.chunks(TILE).zip(masses.chunks(TILE)) {
            let (place, mass) = (padded(simd, places), padded(simd, masses));
            let closeness = self.closeness(place, FREEDOM);
            let chances = self.posterior_with(closeness, FREEDOM);
            half_claimed += mass * (chances[1] - chances[1] * chances[1]);
            for kind in 0..3 {
                let (count, stray) = (mass * chances[kind], place - self.means[kind]);
                let weight = count * closeness[kind] * (1.0 + 1.0 / FREEDOM);
                let terms = [count, weight, weight * stray, weight * stray * stray];
                for (moment, term) in moments.iter_mut().zip(terms) {
                    moment[kind] += term;
                }
            }
        }
        let total = |lanes: f64x8<S>| lanes.iter().sum::<f64>();
        let [counts, weights, sums, squares] = moments.map(|moment| moment.map(total));
        // One row's worth of the last fit keeps every ratio finite.
        let mut next = *self;
        let pooled =
            (squares.iter().sum::<f64>() + self.noise.powi(2)) / (counts.iter().sum::<f64>() + 1.0);
        next.noise = pooled.sqrt().max(FINEST);
        for kind in [0, 2] {
            next.means[kind] += sums[kind] / (weights[kind] + 1.0);
            next.scales[kind] = ((squares[kind] + PRIOR_ROWS * pooled)
                / (counts[kind] + PRIOR_ROWS))
                .sqrt()
                .max(FINEST);
        }
        next.means[1] = (next.means[0] + next.means[2]) / 2.0;
        next.scales[1] = (next.scales[0] + next.scales[2]) / 2.0;
        next.shares = counts.map(|count| count + 0.5);
        next.shares[1] -= DOUBT * total(half_claimed);
        next
    }
}

/// The same mass in far fewer (position, mass): positions in a bin of `width` become their mean.
///
/// Bins share a few slots, so that no sorting is needed. One that loses its slot becomes two points.
#[inline(always)]
fn gathered(places: &[f64], masses: &[f64], width: f64) -> Vec<(f64, f64)> {
    const SLOTS: usize = 512;
    let (mut slots, mut points) = ([u32::MAX; SLOTS], Vec::<(f64, f64, f64)>::new());
    let per_width = width.recip();
    for (&place, &mass) in places.iter().zip(masses) {
        let bin = (place * per_width).floor();
        let slot = &mut slots[bin as i64 as usize % SLOTS];
        match points.get_mut(*slot as usize) {
            Some((own, sum, total)) if *own == bin => {
                (*sum, *total) = (*sum + place * mass, *total + mass)
            }
            _ => {
                *slot = points.len() as u32;
                points.push((bin, place * mass, mass));
            }
        }
    }
    let heavy = points.into_iter().filter(|&(_, _, mass)| mass > 0.0);
    heavy.map(|(_, sum, mass)| (sum / mass, mass)).collect()
}
