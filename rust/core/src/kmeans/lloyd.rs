//! Lloyd's algorithm (IEEE Trans. Inf. Theory 1982), skipping rows by a one-number form of
//! Hamerly's bounds (SDM 2010).
//!
//! In many columns those bounds are far too wide, since a centre seldom moves straight at a row. So
//! most steps look only at the rows that are likely to move. The last step looks at all that the
//! bounds leave in doubt, which makes the end a fixed point of the plain algorithm.

use std::convert::identity;

use fearless_simd::{dispatch, prelude::*};
use rayon::prelude::*;

use super::screen::{Points, Screen, Space};
use super::{Fit, best_of, seeding};
use crate::jackstraw::{Hybrid, Refit, Refitted};
use crate::parallel::{Cancelled, Context};
use crate::rng::stream;
use crate::rows::{Rows, Totals, piece_rows, squared_distance, total_cost};
use crate::subsets::subset;

/// Every step lowers the cost, so only rounding could make a cycle; this would end it.
const MAX_STEPS: usize = 20_000;
/// Starts are compared on this many rows, or on 100 for each cluster.
const TRIAL_ROWS: usize = 20_000;

/// Each row's cluster, and how long that is certain to hold.
#[derive(Clone, Default)]
struct Members {
    labels: Vec<u32>,
    /// The row must be looked at again once its cluster's travel reaches this.
    expiry: Vec<f32>,
    /// The travel at which the row is likely to have moved.
    likely_expiry: Vec<f32>,
}

#[derive(Clone, Copy, PartialEq)]
enum Review {
    Likely,
    Certain,
}

#[derive(Clone, Default)]
struct Clusters {
    centres: Vec<f64>,
    totals: Totals,
    /// For each cluster, a bound on how much nearer any other centre has come to its rows.
    travel: Vec<f32>,
}

impl Clusters {
    fn new(centres: Vec<f64>, space: &Space) -> Self {
        let k = centres.len() / space.origin.len();
        Self {
            centres,
            totals: Totals::new(&space.origin, k),
            travel: vec![0.0; k],
        }
    }

    /// Finds the cluster of each of `points`, and counts them in.
    fn admit(
        &mut self,
        points: Points,
        members: &mut Members,
        space: &Space,
        context: &Context,
    ) -> Result<(), Cancelled> {
        let n = points.exact.count();
        members.labels.resize(n, 0);
        members.likely_expiry.resize(n, 0.0);
        members.expiry.clear();
        members.expiry.resize(n, 0.0);
        let screen = Screen::new(
            Rows::new(&self.centres, points.exact.width),
            space,
            context.level,
        );
        members.review(Review::Certain, points, &screen, &self.travel, context)?;
        let item = |index| (members.labels[index], points.exact.row(index));
        self.totals.count_all(n, 1, context.level, item);
        Ok(())
    }

    fn move_centres(&mut self, space: &Space) {
        let before = self.centres.clone();
        self.totals.write_means(&mut self.centres);
        let width = space.origin.len();
        let shifts: Vec<f64> = (before
            .chunks_exact(width)
            .zip(self.centres.chunks_exact(width)))
        .map(|(before, after)| squared_distance(before, after).sqrt() * space.scale)
        .collect();
        let (largest, second) = (shifts.iter()).fold((0f64, 0f64), |(a, b), &shift| {
            (a.max(shift), b.max(a.min(shift)))
        });
        for (travel, shift) in self.travel.iter_mut().zip(shifts) {
            let other = if shift == largest { second } else { largest };
            // Rounded up, by more than an expiry can have been.
            *travel = ((f64::from(*travel) + shift + other) * (1.0 + 1e-6)) as f32;
        }
    }

    /// Takes steps until no row of any group changes its cluster.
    fn settle(
        &mut self,
        groups: &mut [(Points, &mut Members)],
        space: &Space,
        context: &Context,
    ) -> Result<(), Cancelled> {
        let mut review = Review::Likely;
        for _ in 0..MAX_STEPS {
            self.move_centres(space);
            let centres = Rows::new(&self.centres, space.origin.len());
            let screen = Screen::new(centres, space, context.level);
            let mut settled = true;
            for (points, members) in groups.iter_mut() {
                let left = members.review(review, *points, &screen, &self.travel, context)?;
                settled &= left.is_empty();
                let row = |item: usize| points.exact.row(left[item].0);
                let (n, level) = (left.len(), context.level);
                self.totals.count_all(n, -1, level, |i| (left[i].1, row(i)));
                self.totals
                    .count_all(n, 1, level, |i| (members.labels[left[i].0], row(i)));
            }
            review = match (settled, review) {
                (true, Review::Certain) => break,
                (true, Review::Likely) => Review::Certain,
                (false, _) => Review::Likely,
            };
        }
        Ok(())
    }
}

impl Members {
    /// Looks again at the rows whose bound has run out. Lists (row, old cluster) of those that move.
    fn review(
        &mut self,
        review: Review,
        points: Points,
        screen: &Screen,
        travel: &[f32],
        context: &Context,
    ) -> Result<Vec<(usize, u32)>, Cancelled> {
        let piece = piece_rows(points.exact.width).max(1024);
        // A move in a random direction changes a distance by about 1 / √width of its length.
        let stretch = ((points.exact.width as f32).sqrt() / 1.5).max(1.0);
        let pieces = (
            self.labels.par_chunks_mut(piece),
            self.expiry.par_chunks_mut(piece),
            self.likely_expiry.par_chunks_mut(piece),
        )
            .into_par_iter();
        let moved: Vec<Vec<_>> = (pieces.enumerate())
            .map(|(number, (labels, expiry, likely_expiry))| {
                context.check()?;
                let start = number * piece;
                let watched = if review == Review::Certain {
                    &*expiry
                } else {
                    &*likely_expiry
                };
                let due =
                    dispatch!(screen.level, simd => due(simd, labels, watched, travel, start));
                let mut moved = Vec::new();
                screen.search(points, &due, |index, label, slack| {
                    expiry[index - start] = travel[label as usize] + slack;
                    likely_expiry[index - start] = travel[label as usize] + slack * stretch;
                    let old = std::mem::replace(&mut labels[index - start], label);
                    if old != label {
                        moved.push((index, old));
                    }
                });
                Ok(moved)
            })
            .collect::<Result<_, _>>()?;
        Ok(moved.concat())
    }
}

/// The rows, numbered from `start`, whose cluster has travelled as far as their expiry.
#[inline(always)]
fn due<S: Simd>(simd: S, labels: &[u32], expiry: &[f32], travel: &[f32], start: usize) -> Vec<u32> {
    let farthest = travel.iter().fold(0f32, |a, &b| a.max(b));
    let mut due = Vec::with_capacity(labels.len());
    for (number, block) in expiry.chunks(64).enumerate() {
        // A vector test against the farthest travel leaves few rows to look up.
        let mut candidates = u64::MAX >> (64 - block.len());
        if block.len() == 64 {
            candidates = 0;
            for (part, values) in block.chunks_exact(S::f32s::LEN).enumerate() {
                let reached = S::f32s::from_slice(simd, values).simd_le(farthest);
                candidates |= reached.to_bitmask() << (part * S::f32s::LEN);
            }
        }
        let (mut found, mut count) = ([0; 64], 0);
        while candidates != 0 {
            let row = number * 64 + candidates.trailing_zeros() as usize;
            found[count % 64] = (start + row) as u32;
            count += usize::from(expiry[row] <= travel[labels[row] as usize]);
            candidates &= candidates - 1;
        }
        due.extend_from_slice(&found[..count]);
    }
    due
}

/// Data made ready for any number of runs of Lloyd's algorithm.
struct Prepared<'a> {
    rows: Rows<'a>,
    space: Space,
    coarse: Vec<f32>,
}

impl<'a> Prepared<'a> {
    fn new(rows: Rows<'a>, context: &Context) -> Self {
        let (space, mut coarse) = (Space::around(rows), Vec::new());
        space.convert(rows, context.level, &mut coarse);
        Self {
            rows,
            space,
            coarse,
        }
    }

    fn points(&self) -> Points<'_> {
        Points {
            exact: self.rows,
            coarse: &self.coarse,
        }
    }

    fn start(
        &self,
        centres: Vec<f64>,
        context: &Context,
    ) -> Result<(Clusters, Members), Cancelled> {
        let (mut clusters, mut members) = (Clusters::new(centres, &self.space), Members::default());
        clusters.admit(self.points(), &mut members, &self.space, context)?;
        Ok((clusters, members))
    }

    fn fit_from(&self, centres: Vec<f64>, context: &Context) -> Result<Fit, Cancelled> {
        let (mut clusters, mut members) = self.start(centres, context)?;
        clusters.settle(&mut [(self.points(), &mut members)], &self.space, context)?;
        let (labels, centres) = (members.labels, clusters.centres);
        let cost = total_cost(
            self.rows,
            &labels,
            Rows::new(&centres, self.rows.width),
            identity,
        );
        Ok(Fit {
            labels,
            centres,
            cost,
        })
    }
}

/// The best of `n_starts` runs from k-means++. Large data settle from the best run on a subsample.
pub fn fit(
    rows: Rows,
    k: usize,
    n_starts: usize,
    seed: u64,
    context: &Context,
) -> Result<Fit, Cancelled> {
    let n_trial = TRIAL_ROWS.max(100 * k);
    if rows.count() > n_trial {
        let trial = rows.gather(&subset(rows.count(), n_trial, &mut stream(seed, u64::MAX)));
        let best = fit(Rows::new(&trial, rows.width), k, n_starts, seed, context)?;
        return Prepared::new(rows, context).fit_from(best.centres, context);
    }
    let prepared = Prepared::new(rows, context);
    best_of(n_starts, |start| {
        let seeds = seeding::spread_out(rows, k, &mut stream(seed, start), context)?;
        let fit = prepared.fit_from(rows.gather(&seeds), context)?;
        Ok((fit.cost, fit))
    })
}

/// Refits that start from the data's clusters and touch only the rows that might change.
pub struct WarmLloyd<'a> {
    data: Prepared<'a>,
    clusters: Clusters,
    members: Members,
}

#[derive(Default)]
pub struct Scratch {
    real: Members,
    synthetic: Members,
    coarse: Vec<f32>,
}

impl<'a> WarmLloyd<'a> {
    pub fn new(rows: Rows<'a>, centres: Vec<f64>, context: &Context) -> Result<Self, Cancelled> {
        let data = Prepared::new(rows, context);
        let (clusters, members) = data.start(centres, context)?;
        Ok(Self {
            data,
            clusters,
            members,
        })
    }
}

impl Refit for WarmLloyd<'_> {
    type Scratch = Scratch;

    fn refit(
        &self,
        hybrid: Hybrid,
        scratch: &mut Scratch,
        context: &Context,
    ) -> Result<Refitted, Cancelled> {
        let Scratch {
            real,
            synthetic,
            coarse,
        } = scratch;
        let (space, picked) = (&self.data.space, hybrid.picked);
        let mut clusters = self.clusters.clone();
        real.labels.clone_from(&self.members.labels);
        real.expiry.clone_from(&self.members.expiry);
        real.likely_expiry.clone_from(&self.members.likely_expiry);
        let item = |i: usize| (real.labels[picked[i]], self.data.rows.row(picked[i]));
        clusters
            .totals
            .count_all(picked.len(), -1, context.level, item);
        // NaN is never due, so the rows that were replaced stay out.
        for &row in picked {
            (real.expiry[row], real.likely_expiry[row]) = (f32::NAN, f32::NAN);
        }

        space.convert(hybrid.synthetic, context.level, coarse);
        let points = Points {
            exact: hybrid.synthetic,
            coarse,
        };
        clusters.admit(points, synthetic, space, context)?;
        clusters.settle(
            &mut [(self.data.points(), real), (points, synthetic)],
            space,
            context,
        )?;

        let alone = (synthetic.labels.iter().enumerate())
            .filter(|&(_, &label)| clusters.totals.sizes[label as usize] == 1);
        Ok(Refitted {
            own_centres: alone.map(|(index, _)| (index, None)).collect(),
            labels: synthetic.labels.clone(),
            centres: clusters.centres,
        })
    }
}
