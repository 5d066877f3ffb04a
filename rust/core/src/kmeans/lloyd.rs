//! Lloyd's algorithm (IEEE Trans. Inf. Theory 1982). Most steps look only at the rows that are
//! likely to move. The last looks at all that might, which makes the end a fixed point of the plain
//! algorithm.

use fearless_simd::dispatch;

use super::bounds::{Review, Waiting, Watched};
use super::screen::{Points, Screen};
use super::{Fit, best_of, seeding};
use crate::coarse::{Coarse, Space};
use crate::jackstraw::{Hybrid, Refit, Refitted};
use crate::parallel::{Cancelled, Context};
use crate::rng::stream;
use crate::rows::{Rows, Totals, squared_distance, to_centres};
use crate::simd::Level;
use crate::subsets::subset;

/// Every step lowers the cost, so only rounding could make a cycle; this would end it.
const MAX_STEPS: usize = 20_000;
/// Starts are compared on this many rows, or on 100 for each cluster.
const TRIAL_ROWS: usize = 20_000;
/// Bounds are rounded up by this factor, which is more than an expiry can have been.
const ROUND_UP: f64 = 1.0 + 1e-6;

#[derive(Clone, Default)]
struct Clusters {
    centres: Vec<f64>,
    totals: Totals,
    /// The sum over all steps of the most slack that a row lost in the step.
    travel: f32,
}

/// For each cluster, the most slack that its rows lose when the centres go from `before` to `after`.
fn slack_lost(
    before: &[f64],
    after: &[f64],
    space: &Space,
    level: Level,
) -> impl Iterator<Item = f32> + use<> {
    let width = space.origin.len();
    let mut shifts = Vec::with_capacity(before.len() / width);
    dispatch!(level, _ => for (before, after) in before.chunks(width).zip(after.chunks(width)) {
        shifts.push(squared_distance(before, after).sqrt() * space.scale);
    });
    let (largest, second) = (shifts.iter()).fold((0f64, 0f64), |(a, b), &shift| {
        (a.max(shift), b.max(a.min(shift)))
    });
    shifts.into_iter().map(move |shift| {
        let other = if shift == largest { second } else { largest };
        ((shift + other) * ROUND_UP) as f32
    })
}

impl Clusters {
    /// Finds the cluster of each of `points`, and counts them in.
    fn admit(
        &mut self,
        points: Points,
        watched: &mut Watched,
        space: &Space,
        context: &Context,
    ) -> Result<(), Cancelled> {
        let (n, width) = (points.exact.count(), points.exact.width);
        let screen = Screen::new(Rows::new(&self.centres, width), space, context.level);
        watched.reset(n);
        watched.review(
            Review::Certain,
            false,
            points,
            &screen,
            self.travel,
            context,
        )?;
        let item = |index| (watched.labels[index], points.exact.row(index));
        self.totals.count_all(n, 1, context.level, item);
        Ok(())
    }

    /// Takes steps until no row of any group changes its cluster. Before each review, `recruit`
    /// sees the centres, and may add to the rows that are watched in the first group.
    fn settle(
        &mut self,
        groups: &mut [(Points, &mut Watched)],
        mut recruit: impl FnMut(Review, &[f64], &mut Watched),
        space: &Space,
        context: &Context,
    ) -> Result<(), Cancelled> {
        let (level, mut before) = (context.level, Vec::new());
        for _ in 0..MAX_STEPS {
            before.clone_from(&self.centres);
            dispatch!(level, _ => self.totals.write_means(&mut self.centres));
            let step = slack_lost(&before, &self.centres, space, level).fold(0.0, f32::max);
            self.travel = ((f64::from(self.travel) + f64::from(step)) * ROUND_UP) as f32;
            let screen = Screen::new(Rows::new(&self.centres, space.origin.len()), space, level);
            let mut settled = true;
            for review in [Review::Likely, Review::Certain] {
                recruit(review, &self.centres, groups[0].1);
                for (points, watched) in groups.iter_mut() {
                    let moves =
                        watched.review(review, true, *points, &screen, self.travel, context)?;
                    settled &= moves.is_empty();
                    let (n, row) = (moves.len(), |item: usize| points.exact.row(moves[item].row));
                    self.totals
                        .count_all(n, -1, level, |i| (moves[i].from, row(i)));
                    self.totals
                        .count_all(n, 1, level, |i| (moves[i].to, row(i)));
                }
                if !settled {
                    break;
                }
            }
            if settled {
                break;
            }
        }
        Ok(())
    }
}

/// Data made ready for any number of runs of Lloyd's algorithm.
struct Prepared<'a> {
    rows: Rows<'a>,
    space: Space,
    coarse: Coarse,
}

impl<'a> Prepared<'a> {
    fn new(rows: Rows<'a>, context: &Context) -> Self {
        let space = Space::around(rows);
        Self {
            rows,
            coarse: Coarse::new(rows, &space, context.level),
            space,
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
    ) -> Result<(Clusters, Watched), Cancelled> {
        let mut clusters = Clusters {
            totals: Totals::new(&self.space.origin, centres.len() / self.rows.width),
            centres,
            travel: 0.0,
        };
        let mut all = Watched::default();
        clusters.admit(self.points(), &mut all, &self.space, context)?;
        Ok((clusters, all))
    }

    fn fit_from(&self, centres: Vec<f64>, context: &Context) -> Result<Fit, Cancelled> {
        let (mut clusters, mut all) = self.start(centres, context)?;
        clusters.settle(
            &mut [(self.points(), &mut all)],
            |_, _, _| (),
            &self.space,
            context,
        )?;
        let (labels, centres) = (all.labels, clusters.centres);
        let view = Rows::new(&centres, self.rows.width);
        let cost = to_centres(self.rows, &labels, view, context.level)
            .iter()
            .sum();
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
    labels: Vec<u32>,
    waiting: Waiting,
}

#[derive(Default)]
pub struct Scratch {
    real: Watched,
    synthetic: Watched,
    coarse: Coarse,
    is_replaced: Vec<bool>,
}

impl<'a> WarmLloyd<'a> {
    pub fn new(rows: Rows<'a>, centres: Vec<f64>, context: &Context) -> Result<Self, Cancelled> {
        let data = Prepared::new(rows, context);
        let (clusters, all) = data.start(centres, context)?;
        Ok(Self {
            waiting: Waiting::new(&all, clusters.totals.sizes.len(), rows.width),
            data,
            clusters,
            labels: all.labels,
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
            is_replaced,
        } = scratch;
        let (space, picked, level) = (&self.data.space, hybrid.picked, context.level);
        let mut clusters = self.clusters.clone();
        let item = |i: usize| (self.labels[picked[i]], self.data.rows.row(picked[i]));
        clusters.totals.count_all(picked.len(), -1, level, item);
        is_replaced.clear();
        is_replaced.resize(self.labels.len(), false);
        picked.iter().for_each(|&row| is_replaced[row] = true);

        coarse.fill(hybrid.synthetic, space, level);
        let points = Points {
            exact: hybrid.synthetic,
            coarse,
        };
        clusters.admit(points, synthetic, space, context)?;
        real.reset(0);
        let mut called = vec![0; clusters.totals.sizes.len()];
        let recruit = |review, centres: &[f64], real: &mut Watched| {
            let used = slack_lost(&self.clusters.centres, centres, space, level);
            (self.waiting).call(review, used, &mut called, is_replaced, real);
        };
        let groups = &mut [(self.data.points(), real), (points, &mut *synthetic)];
        clusters.settle(groups, recruit, space, context)?;

        let alone = (synthetic.labels.iter().enumerate())
            .filter(|&(_, &label)| clusters.totals.sizes[label as usize] == 1);
        Ok(Refitted {
            own_centres: alone.map(|(index, _)| (index, None)).collect(),
            labels: synthetic.labels.clone(),
            centres: clusters.centres,
        })
    }
}
