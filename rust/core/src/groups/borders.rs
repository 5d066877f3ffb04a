//! The borders between groups, and what they say about each row.

use fearless_simd::dispatch;
use rand::RngExt;
use rayon::prelude::*;

use super::kinds::Kinds;
use super::line::Line;
use super::sample::entries;
use super::{folds_of, in_pieces, members_of};
use crate::parallel::{Cancelled, Context};
use crate::rng::stream;
use crate::rows::Rows;
use crate::simd::Level;

/// The label of a row that has none, or no rival.
pub const NONE: u32 = u32::MAX;

struct Border {
    pair: [usize; 2],
    line: Line,
    kinds: Kinds,
    step: Vec<f64>,
    /// Whether the two groups touch, with no third one between them.
    adjacent: bool,
}

impl Border {
    /// 1 for the first group, and −1 for the second.
    #[inline(always)]
    fn sign(&self, group: usize) -> f64 {
        if self.pair[0] == group { 1.0 } else { -1.0 }
    }

    /// The distance from the border in units of the noise, positive on the side of `group`.
    #[inline(always)]
    fn distance(&self, place: f64, group: usize) -> f64 {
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

/// A synthetic non-member: a real row, moved by `amount` steps along the line of a border.
#[derive(Clone, Copy)]
pub struct Move {
    pub border: u32,
    pub amount: f64,
}

pub struct Borders {
    borders: Vec<Border>,
    /// For each group, the numbers of its borders.
    around: Vec<Vec<usize>>,
    labels: Vec<u32>,
    folds: Vec<u8>,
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
                let mut verdict = Verdict { distance: f64::INFINITY, inclusion: 1.0, confidence: 1.0, rival: NONE, crossed: false };
                let (mut least_odds, mut against) = (f64::INFINITY, 0.0);
                for (_, border) in self.around(group) {
                    let (place, kinds) = (border.line.place(row, self.folds[index].into()), &border.kinds);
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

    /// A move for each of `donors`, which puts it on a border of its group with its own noise. That
    /// noise is taken around a kind drawn from its posterior: around its label, it would be cut
    /// off at the border.
    pub fn draw(
        &self,
        rows: Rows,
        donors: &[u32],
        seed: u64,
        context: &Context,
    ) -> Result<Vec<Move>, Cancelled> {
        in_pieces(donors.len(), context, |piece, indices, out| {
            let mut stream = stream(seed, piece as u64);
            for &donor in &donors[indices] {
                let donor = donor as usize;
                let adjacent = || {
                    self.around(self.labels[donor] as usize)
                        .filter(|(_, b)| b.adjacent)
                };
                let choice = stream.random_range(0..adjacent().count().max(1));
                let Some((number, border)) = adjacent().nth(choice) else {
                    out.push(Move {
                        border: NONE,
                        amount: 0.0,
                    });
                    continue;
                };
                let place = border.line.place(rows.row(donor), self.folds[donor].into());
                let (chances, luck) = (border.kinds.heavy_posterior(place), stream.random::<f64>());
                let own = 2 * usize::from(border.pair[1] == self.labels[donor] as usize);
                let kinds = [own, 1, 2 - own];
                let kind = kinds[usize::from(luck > chances[own])
                    + usize::from(luck > chances[own] + chances[1])];
                let amount = border.kinds.means[1] - border.kinds.means[kind];
                out.push(Move {
                    border: number as u32,
                    amount,
                });
            }
        })
    }

    /// For each synthetic row, its group and its distance from that group's nearest border.
    ///
    /// `synthetic(i)` gives a donor, its move, and the group that a refit put it in. With none, it
    /// joins the group on whose side it lies. Distances count without a sign: many synthetic
    /// rows together drag a refit's boundary to one side, as a few real ones would not.
    pub fn place_synthetic(
        &self,
        rows: Rows,
        count: usize,
        synthetic: impl Fn(usize) -> (usize, Move, u32) + Sync,
        context: &Context,
    ) -> Result<Vec<(u32, f64)>, Cancelled> {
        in_pieces(count, context, |_, indices, out| {
            let mut row = vec![0.0; rows.width];
            dispatch!(context.level, _ => for index in indices {
                let (donor, Move { border: own, amount }, refitted) = synthetic(index);
                let Some(border) = self.borders.get(own as usize) else {
                    out.push((NONE, f64::NAN));
                    continue;
                };
                for ((out, value), step) in row.iter_mut().zip(rows.row(donor)).zip(&border.step) {
                    *out = value + amount * step;
                }
                let fold = self.folds[donor].into();
                let beyond = border.line.place(&row, fold) < border.kinds.means[1];
                let has_borders = self.around(refitted as usize).next().is_some();
                let group = if has_borders { refitted as usize } else { border.pair[usize::from(beyond)] };
                let mut least = f64::INFINITY;
                for (number, border) in self.around(group) {
                    let distance = border.distance(border.line.place(&row, fold), group);
                    least = least.min(if number == own as usize { distance.abs() } else { distance });
                }
                out.push((group as u32, least.abs()));
            });
        })
    }

    #[inline(always)]
    fn around(&self, group: usize) -> impl Iterator<Item = (usize, &Border)> {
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
