//! Three kinds of row along a line: of the first group, on the border, and of the second.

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

impl Kinds {
    /// Fits by EM to (position, the rows that it stands for). The border lies midway between the
    /// groups, and has the noise of both.
    pub fn fit(places: &[(f64, f64)]) -> Self {
        let mut strays: Vec<f64> = places
            .iter()
            .map(|(place, _)| (place.abs() - 0.5).abs())
            .collect();
        let noise = (1.5 * quantile(&mut strays, 0.5).unwrap_or(0.0)).max(FINEST);
        let total: f64 = places.iter().map(|(_, mass)| mass).sum();
        let above: f64 = places
            .iter()
            .filter(|p| p.0 > 0.0)
            .map(|(_, mass)| mass)
            .sum();
        let mut kinds = Self {
            means: [0.5, 0.0, -0.5],
            scales: [noise; 3],
            shares: [above + 1.0, total / 20.0, total - above + 1.0],
            noise,
        };
        let mut places = gathered(places, noise / 8.0);
        // No kind could have made a row so far beyond the ends, and it would widen them all.
        places.retain(|(place, _)| place.abs() < 0.5 + FREEDOM.sqrt() * noise);
        for _ in 0..STEPS {
            kinds = kinds.improved(&places);
        }
        kinds
    }

    #[inline(always)]
    pub fn posterior(&self, place: f64) -> [f64; 3] {
        self.posterior_with(place, FREEDOM)
    }

    /// The same, if the noise has the heaviest tails that a group may have. A member that strays
    /// far then seldom passes for a border row, which would hide those tails.
    #[inline(always)]
    pub fn heavy_posterior(&self, place: f64) -> [f64; 3] {
        self.posterior_with(place, TAIL)
    }

    /// `freedom` must be even.
    #[inline(always)]
    fn posterior_with(&self, place: f64, freedom: f64) -> [f64; 3] {
        let densities: [f64; 3] = std::array::from_fn(|kind| {
            // The floor keeps the density of a row a million SDs away from rounding to zero.
            let closeness = self.closeness(place, kind, freedom).max(1e-9);
            self.shares[kind] / self.scales[kind]
                * closeness.powi(freedom as i32 / 2)
                * closeness.sqrt()
        });
        let total = densities[0] + densities[1] + densities[2];
        densities.map(|density| density / total)
    }

    /// The log odds of the first group against the second, if their noise were Gaussian.
    #[inline(always)]
    pub fn log_odds(&self, place: f64) -> f64 {
        let variance = self.noise * self.noise * FREEDOM / (FREEDOM - 2.0);
        (place - self.means[1]) * (self.means[0] - self.means[2]) / variance
    }

    #[inline(always)]
    fn closeness(&self, place: f64, kind: usize, freedom: f64) -> f64 {
        let z = (place - self.means[kind]) / self.scales[kind];
        freedom / (freedom + z * z)
    }

    fn improved(&self, places: &[(f64, f64)]) -> Self {
        let [mut counts, mut weights, mut sums, mut squares] = [[0.0; 3]; 4];
        let mut half_claimed = 0.0;
        for &(place, mass) in places {
            let chances = self.posterior(place);
            half_claimed += mass * chances[1] * (1.0 - chances[1]);
            for (kind, chance) in chances.into_iter().enumerate() {
                let weight =
                    mass * chance * self.closeness(place, kind, FREEDOM) * (1.0 + 1.0 / FREEDOM);
                let stray = place - self.means[kind];
                counts[kind] += mass * chance;
                weights[kind] += weight;
                sums[kind] += weight * stray;
                squares[kind] += weight * stray * stray;
            }
        }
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
        next.shares[1] -= DOUBT * half_claimed;
        next
    }
}

/// The same mass in far fewer points: positions within `width` of each other become their mean.
fn gathered(places: &[(f64, f64)], width: f64) -> Vec<(f64, f64)> {
    let mut sorted: Vec<_> = places.iter().filter(|(_, mass)| *mass > 0.0).collect();
    sorted.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)));
    let (mut points, mut start) = (Vec::<(f64, f64)>::new(), f64::NEG_INFINITY);
    for &(place, mass) in sorted {
        match points.last_mut() {
            Some((mean, total)) if place - start < width => {
                *total += mass;
                *mean += (place - *mean) * mass / *total;
            }
            _ => {
                points.push((place, mass));
                start = place;
            }
        }
    }
    points
}
