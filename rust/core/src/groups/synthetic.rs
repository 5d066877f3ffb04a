//! Synthetic non-members: real rows, moved to a border.

use fearless_simd::{Simd, dispatch, f64x8, prelude::*};
use rand::RngExt;

use super::borders::{Borders, NONE};
use super::lanes::TILE;
use super::{PIECE_ROWS, in_pieces, tiles};
use crate::parallel::{Cancelled, Context};
use crate::rng::stream;
use crate::rows::Rows;

/// A move by `amount` steps along the line of a border.
#[derive(Clone, Copy)]
pub struct Move {
    pub border: u32,
    pub amount: f64,
}

/// A donor, its move, and the group that a refit put it in, if any.
pub type Synthetic = (usize, Move, u32);

impl Borders {
    /// A border and an amount for each of `donors`, which put it on a border of its group with its
    /// own noise. That noise is taken around a kind drawn from its posterior: around its label, it
    /// would be cut off at the border.
    pub fn draw(
        &self,
        rows: Rows,
        donors: &[u32],
        seed: u64,
        context: &Context,
    ) -> Result<(Vec<u32>, Vec<f64>), Cancelled> {
        let adjacent_in = |numbers: &[usize]| {
            let numbers = numbers.iter().copied();
            numbers.filter(|&n| self.borders[n].adjacent).collect()
        };
        let adjacent: Vec<Vec<usize>> = self.fans.iter().map(|f| adjacent_in(&f.numbers)).collect();
        in_pieces(donors.len(), context, |start, borders, amounts| {
            let mut stream = stream(seed, (start / PIECE_ROWS) as u64);
            let moves = borders.iter_mut().zip(amounts);
            dispatch!(context.level, simd => for ((number, amount), &donor) in moves.zip(&donors[start..]) {
                let (donor, group) = (donor as usize, self.labels[donor as usize] as usize);
                let choices = adjacent.get(group).map_or(&[][..], Vec::as_slice);
                let Some(&choice) = choices.get(stream.random_range(0..choices.len().max(1))) else {
                    *number = NONE;
                    continue;
                };
                let border = &self.borders[choice];
                let place = border.line.place(rows.row(donor), self.folds[donor].into());
                let chances = border.kinds.heavy_posterior(f64x8::splat(simd, place));
                let (own, luck) = (2 * usize::from(border.pair[1] == group), stream.random::<f64>());
                let kind = [own, 1, 2 - own][usize::from(luck > chances[own][0])
                    + usize::from(luck > chances[own][0] + chances[1][0])];
                (*number, *amount) = (choice as u32, border.kinds.means[1] - border.kinds.means[kind]);
            });
        })
    }

    /// For each synthetic row, its group and its distance from that group's nearest border.
    ///
    /// A row that no refit has put in a group joins the one on whose side it lies. Distances count
    /// without a sign: many synthetic rows together drag a refit's boundary to one side, as a few
    /// real ones would not.
    pub fn place_synthetic(
        &self,
        rows: Rows,
        count: usize,
        synthetic: impl Fn(usize) -> Synthetic + Sync,
        context: &Context,
    ) -> Result<(Vec<u32>, Vec<f64>), Cancelled> {
        in_pieces(count, context, |start, groups: &mut [u32], distances| {
            let mut moved = vec![0.0; TILE * rows.width];
            dispatch!(context.level, _ => for (index, group) in (start..).zip(&mut *groups) {
                *group = self.group_of(rows, synthetic(index), &mut moved[..rows.width]);
            });
            distances.fill(f64::NAN);
            let key = |i: usize| (groups[i], self.folds[synthetic(start + i).0]);
            let sorted = tiles::Sorted::new(0..groups.len(), self.fans.len(), key);
            dispatch!(context.level, simd => {
                let mut places = Vec::new();
                for (group, fold, chosen) in sorted.iter() {
                    for tile in chosen.chunks(TILE) {
                        let mut own = [0.0; TILE];
                        for (slot, (&i, out)) in tile.iter().zip(moved.chunks_exact_mut(rows.width)).enumerate() {
                            let (donor, step, _) = synthetic(start + i as usize);
                            self.write_moved(rows.row(donor), step, out);
                            own[slot] = step.border.into();
                        }
                        let moved = Rows::new(&moved, rows.width);
                        self.place_tile(simd, &std::array::from_fn(|slot| moved.row(slot)), (group, fold), &mut places);
                        let least = self.least_distance(f64x8::load_array(simd, own), &places, group);
                        tile.iter().zip(*least).for_each(|(&i, least)| distances[i as usize] = least);
                    }
                }
            });
        })
    }

    #[inline(always)]
    fn write_moved(&self, donor: &[f64], Move { border, amount }: Move, out: &mut [f64]) {
        let step = &self.borders[border as usize].line.step;
        for ((out, value), step) in out.iter_mut().zip(donor).zip(step) {
            *out = value + amount * step;
        }
    }

    #[inline(always)]
    fn group_of(&self, rows: Rows, (donor, step, refitted): Synthetic, row: &mut [f64]) -> u32 {
        let Some(border) = self.borders.get(step.border as usize) else {
            return NONE;
        };
        if (self.fans.get(refitted as usize)).is_some_and(|fan| !fan.numbers.is_empty()) {
            return refitted;
        }
        self.write_moved(rows.row(donor), step, row);
        let beyond = border.line.place(row, self.folds[donor].into()) < border.kinds.means[1];
        border.pair[usize::from(beyond)] as u32
    }

    /// `own` has the number of the border that each row was moved to.
    #[inline(always)]
    fn least_distance<S: Simd>(
        &self,
        own: f64x8<S>,
        places: &[f64x8<S>],
        group: usize,
    ) -> f64x8<S> {
        let mut least = f64x8::splat(own.simd, f64::INFINITY);
        for (&number, &place) in self.fans[group].numbers.iter().zip(places) {
            let distance = self.borders[number].distance(place, group);
            least = least.min(own.simd_eq(number as f64).select(distance.abs(), distance));
        }
        least.abs()
    }
}
