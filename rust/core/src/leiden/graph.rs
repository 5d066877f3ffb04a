//! The weighted graph that scanpy builds from neighbour lists: UMAP's fuzzy union (McInnes, Healy
//! and Melville, arXiv:1802.03426, section 3.1).

use rayon::prelude::*;

use crate::parallel::{Cancelled, Context};
use crate::rows::{AHEAD, Rows};
use crate::simd::prefetch;

/// UMAP's least bandwidth, as a share of a row's mean distance, and its tolerance for their sum.
const LEAST_BANDWIDTH: f64 = 1e-3;
const TOLERANCE: f64 = 1e-5;

#[derive(Clone, Copy, Default)]
pub struct Edge {
    pub to: u32,
    pub weight: f32,
}

/// An undirected graph. Each edge is listed at both ends, and has a positive weight.
pub struct Graph {
    pub starts: Vec<usize>,
    pub edges: Vec<Edge>,
    /// Each node's total weight, with that of the edges that were merged into it.
    pub degrees: Vec<f64>,
}

impl Graph {
    #[inline(always)]
    pub fn edges_of(&self, node: usize) -> &[Edge] {
        &self.edges[self.starts[node]..self.starts[node + 1]]
    }

    /// Fetches the edges of the nodes that come a little after `place` in `order`.
    #[inline(always)]
    pub fn foresee(&self, order: &[u32], place: usize) {
        if let (Some(&soon), Some(&later)) =
            (order.get(place + AHEAD), order.get(place + 2 * AHEAD))
        {
            prefetch(&self.starts[later as usize..][..1]);
            prefetch(&self.degrees[later as usize..][..1]);
            prefetch(self.edges_of(soon as usize));
        }
    }

    /// Row i of `distances` ascends, and goes with the same run of `neighbours`.
    pub fn new(distances: Rows, neighbours: &[u32], context: &Context) -> Result<Self, Cancelled> {
        let (n, count) = (distances.count(), distances.width);
        let mut strengths = vec![0.0; neighbours.len()];
        (strengths.par_chunks_mut(count))
            .zip(distances.values.par_chunks(count))
            .try_for_each(|(out, distances)| {
                write_strengths(distances, out);
                context.check()
            })?;

        // Each choice, with its weight and whether it is returned.
        let mut choices = vec![(0f32, false); neighbours.len()];
        (choices.par_chunks_mut(count).enumerate()).try_for_each(|(row, choices)| {
            let chosen = &neighbours[row * count..][..count];
            for &other in chosen {
                prefetch(&neighbours[other as usize * count..][..count]);
                prefetch(&strengths[other as usize * count..][..count]);
            }
            for ((choice, &other), &strength) in choices
                .iter_mut()
                .zip(chosen)
                .zip(&strengths[row * count..])
            {
                let theirs = other as usize * count;
                // One more than the place of this row in their list, or zero.
                let places = (1..).zip(&neighbours[theirs..][..count]);
                let place: u32 = places
                    .map(|(place, &to)| place * u32::from(to == row as u32))
                    .sum();
                let back =
                    strengths[theirs + place.saturating_sub(1) as usize] * place.min(1) as f32;
                *choice = (strength + back - strength * back, place > 0);
            }
            context.check()
        })?;

        let mut starts = vec![0; n + 1];
        for (row, (choices, chosen)) in choices
            .chunks(count)
            .zip(neighbours.chunks(count))
            .enumerate()
        {
            for (&(weight, mutual), &other) in choices.iter().zip(chosen) {
                starts[row] += usize::from(weight > 0.0);
                starts[other as usize] += usize::from(weight > 0.0 && !mutual);
            }
        }
        for node in 0..n {
            starts[node + 1] += starts[node];
        }
        // Filling each node's run from its end leaves `starts` at the beginnings.
        let (mut edges, mut degrees) = (vec![Edge::default(); starts[n]], vec![0.0; n]);
        let mut link = |from: u32, to: u32, weight: f32| {
            starts[from as usize] -= 1;
            edges[starts[from as usize]] = Edge { to, weight };
            degrees[from as usize] += f64::from(weight);
        };
        for (row, (choices, chosen)) in
            (0..).zip(choices.chunks(count).zip(neighbours.chunks(count)))
        {
            context.check()?;
            for (&(weight, mutual), &other) in choices.iter().zip(chosen) {
                if weight > 0.0 {
                    link(row, other, weight);
                    if !mutual {
                        link(other, row, weight);
                    }
                }
            }
        }
        Ok(Self {
            starts,
            edges,
            degrees,
        })
    }
}

/// Strengths fall exponentially beyond the nearest distinct neighbour, at the rate that makes them
/// sum to log₂ of the number of neighbours, the row itself included.
fn write_strengths(distances: &[f64], out: &mut [f32]) {
    let size = distances.len() as f64 + 1.0;
    let nearest = distances.iter().copied().find(|&distance| distance > 0.0);
    let Some(nearest) = nearest else {
        return out.fill(1.0);
    };
    let (target, mean) = (size.log2(), distances.iter().sum::<f64>() / size);
    let excess = |distance: f64| ((distance - nearest) / mean).max(0.0);
    // The log of the sum is convex in the rate, so Newton's steps rise to the root. By Jensen's
    // inequality the first rate is below it.
    let mean_excess = distances.iter().map(|&d| excess(d)).sum::<f64>() / (size - 1.0);
    let (mut rate, steepest) = (
        ((size - 1.0) / target).ln() / mean_excess,
        1.0 / LEAST_BANDWIDTH,
    );
    loop {
        rate = rate.min(steepest);
        let (mut sum, mut slope) = (0.0, 0.0);
        for (out, &distance) in out.iter_mut().zip(distances) {
            *out = ((-rate * excess(distance)) as f32).exp();
            sum += f64::from(*out);
            slope += f64::from(*out) * excess(distance);
        }
        if sum > target + TOLERANCE && rate < steepest {
            rate += (sum / target).ln() * sum / slope;
        } else {
            return;
        }
    }
}
