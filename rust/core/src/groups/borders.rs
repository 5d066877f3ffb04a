//! The borders between groups, and what they say about each row.

use fearless_simd::dispatch;
use rayon::prelude::*;

use super::kinds::Kinds;
use super::line::Line;
use super::sample::entries;
use super::{folds_of, in_pieces, members_of};
use crate::parallel::{Cancelled, Context};
use crate::rows::Rows;
use crate::simd::Level;

/// The label of a row that has none, or no rival.
pub const NONE: u32 = u32::MAX;

pub(super) struct Border {
    pub pair: [usize; 2],
    pub line: Line,
    pub kinds: Kinds,
    pub step: Vec<f64>,
    /// Whether the two groups touch, with no third one between them.
    pub adjacent: bool,
}

impl Border {
    /// 1 for the first group, and −1 for the second.
    #[inline(always)]
    fn sign(&self, group: usize) -> f64 {
        if self.pair[0] == group { 1.0 } else { -1.0 }
    }

    /// The distance from the border in units of the noise, positive on the side of `group`.
    #[inline(always)]
    pub fn distance(&self, place: f64, group: usize) -> f64 {
        self.sign(group) * (place - self.kinds.means[1]) / self.kinds.noise
    }
}

/// What the borders of a row's group say about it.
#[derive(Clone, Copy)]
pub struct Verdict {
    /// The distance from the nearest border; infinite if the group has none.
    pub distance: f64,
    /// The least chance, on any line, that the row is of its own group.
    pub inclusion: f64,
    /// The chance that its own group is the right one, and the likeliest of the others.
    pub confidence: f64,
    pub rival: u32,
    /// Whether the row lies beyond the border with that rival.
    pub crossed: bool,
}

const UNRIVALLED: Verdict = Verdict {
    distance: f64::INFINITY,
    inclusion: 1.0,
    confidence: 1.0,
    rival: NONE,
    crossed: false,
};

pub struct Borders {
    pub(super) borders: Vec<Border>,
    /// For each group, the numbers of its borders.
    around: Vec<Vec<usize>>,
    pub(super) labels: Vec<u32>,
    pub(super) folds: Vec<u8>,
}

impl Borders {
    /// Fits a line to each (pair of groups, whether they are adjacent).
    pub fn fit(
        rows: Rows,
        labels: &[u32],
        k: usize,
        pairs: &[([usize; 2], bool)],
        reach: f64,
        context: &Context,
    ) -> Result<Self, Cancelled> {
        let groups = members_of(labels, k);
        let fit_one = |&(pair, adjacent): &([usize; 2], bool)| {
            context.check()?;
            let sides = pair.map(|group| &groups[group][..]);
            let line = Line::fit(rows, sides, 0, reach, context.level);
            let (kinds, step) = (
                kinds_on(&line, rows, context.level, |_, _| 1.0),
                line.step(),
            );
            Ok(Border {
                pair,
                line,
                kinds,
                step,
                adjacent,
            })
        };
        let mut fitted = Self {
            borders: pairs.par_iter().map(fit_one).collect::<Result<_, _>>()?,
            around: vec![Vec::new(); k],
            labels: labels.to_vec(),
            folds: folds_of(&groups, labels.len()),
        };
        for (number, (pair, _)) in pairs.iter().enumerate() {
            pair.iter()
                .for_each(|&group| fitted.around[group].push(number));
        }
        // In an order that the numbering of the groups does not change.
        for (group, numbers) in fitted.around.iter_mut().enumerate() {
            numbers.sort_by_key(|&number| groups[pairs[number].0.iter().sum::<usize>() - group][0]);
        }
        fitted.leave_out_other_borders(rows, &groups, context.level);
        Ok(fitted)
    }

    /// Fits the kinds again, without the rows that another border has more claim to. On this line
    /// they would look like a heavy tail of their group.
    fn leave_out_other_borders(&mut self, rows: Rows, groups: &[Vec<u32>], level: Level) {
        let claims_in = |(group, members): (usize, &Vec<u32>)| {
            let mut claims = Vec::new();
            dispatch!(level, _ => for entry in entries(&[members], 0) {
                let mut most = 0.0_f64;
                for (_, border) in self.around(group) {
                    let place = border.line.place(rows.row(entry.row), entry.fold);
                    most = most.max(border.kinds.posterior(place)[1]);
                }
                claims.push((entry.row, most));
            });
            claims
        };
        let found: Vec<_> = groups.par_iter().enumerate().map(claims_in).collect();
        let mut claims = vec![0.0; rows.count()];
        found
            .into_iter()
            .flatten()
            .for_each(|(row, claim)| claims[row] = claim);
        self.borders.par_iter_mut().for_each(|border| {
            let kept = |row: usize, place| 1.0 - claims[row] + border.kinds.posterior(place)[1];
            border.kinds = kinds_on(&border.line, rows, level, kept);
        });
    }

    /// For each border in turn, the move that takes the second centre to the first.
    pub fn steps(&self) -> Vec<f64> {
        self.borders
            .iter()
            .flat_map(|border| border.step.iter().copied())
            .collect()
    }

    /// The border is the midpoint, with all else that is over `extent` noise SDs from both centres.
    pub fn judge(
        &self,
        rows: Rows,
        extent: f64,
        context: &Context,
    ) -> Result<Vec<Verdict>, Cancelled> {
        in_pieces(rows.count(), context, |_, indices, out| {
            dispatch!(context.level, _ => for index in indices {
                let (row, group) = (rows.row(index), self.labels[index] as usize);
                let mut verdict = UNRIVALLED;
                let (mut least_odds, mut against) = (f64::INFINITY, 0.0);
                for (_, border) in self.around(group) {
                    let place = border.line.place(row, self.folds[index].into());
                    let kinds = &border.kinds;
                    let side = usize::from(border.pair[1] == group);
                    let half_gap = border.distance(kinds.means[0], border.pair[0]);
                    let distance = border.distance(place, group) - (half_gap - extent).max(0.0);
                    verdict.distance = verdict.distance.min(distance);
                    verdict.inclusion = verdict.inclusion.min(kinds.posterior(place)[2 * side]);
                    let odds = border.sign(group) * kinds.log_odds(place);
                    against += (-odds).exp();
                    if odds < least_odds {
                        (least_odds, verdict.rival) = (odds, border.pair[1 - side] as u32);
                    }
                }
                (verdict.confidence, verdict.crossed) = (1.0 / (1.0 + against), least_odds < 0.0);
                out.push(verdict);
            });
        })
    }

    #[inline(always)]
    pub(super) fn around(&self, group: usize) -> impl Iterator<Item = (usize, &Border)> {
        let numbers = self.around.get(group).into_iter().flatten();
        numbers.map(|&number| (number, &self.borders[number]))
    }
}

/// The kinds among the rows that `line` was fitted to, each weighted by `kept(row, position)`.
fn kinds_on(line: &Line, rows: Rows, level: Level, kept: impl Fn(usize, f64) -> f64) -> Kinds {
    let mut places = Vec::with_capacity(line.entries.len());
    dispatch!(level, _ => for entry in &line.entries {
        let place = line.place(rows.row(entry.row), entry.fold);
        places.push((place, entry.mass * kept(entry.row, place)));
    });
    Kinds::fit(&places)
}
