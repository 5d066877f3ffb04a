//! Synthetic non-members: real rows, moved to a border.

use fearless_simd::dispatch;
use rand::RngExt;

use super::borders::{Borders, NONE};
use super::in_pieces;
use crate::parallel::{Cancelled, Context};
use crate::rng::stream;
use crate::rows::Rows;

/// A move by `amount` steps along the line of a border.
#[derive(Clone, Copy)]
pub struct Move {
    pub border: u32,
    pub amount: f64,
}

impl Borders {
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
                let side = border.pair[usize::from(beyond)];
                let group = if has_borders { refitted as usize } else { side };
                let mut least = f64::INFINITY;
                for (number, border) in self.around(group) {
                    let distance = border.distance(border.line.place(&row, fold), group);
                    let is_own = number == own as usize;
                    least = least.min(if is_own { distance.abs() } else { distance });
                }
                out.push((group as u32, least.abs()));
            });
        })
    }
}
