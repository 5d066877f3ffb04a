//! The state of some chains that walk together, and their way through the schedule.

use std::iter::repeat_n;
use std::ops::Range;

use ndarray::{ArrayView2, ArrayViewMut3, Axis};
use rand::{Rng, RngExt};
use rayon::prelude::*;

use super::Leg;
use super::schedule::{Epoch, TILE_COLUMNS, epochs};
use super::step::{EDGE_PAIRS, LEVELS_PER_BIN, Rule};
use super::tile::{Column, Pair, Row, Tile, Visit};
use crate::parallel::{Cancelled, Context};
use crate::rng;

/// Chains vary fastest: `levels[row][column][chain]`, `row_drift[row][pair of edges][chain]`.
pub struct Group {
    n_rows: usize,
    n_columns: usize,
    keys: Vec<u64>,
    levels: Vec<u16>,
    row_drift: Vec<Pair>,
    column_drift: Vec<Pair>,
}

/// A row's or column's count in each bin, less the target's.
type Surplus = [i32; 2 * EDGE_PAIRS];

/// The last bin's upper edge only fills a pair: its drift is always 0.
fn push_drift(drift: &mut Vec<Pair>, surplus: &Surplus, chains: usize) {
    let mut below = 0;
    for &[even, odd] in surplus.as_chunks().0 {
        drift.extend(repeat_n([below + even, below + even + odd], chains));
        below += even + odd;
    }
}

impl Group {
    pub fn new(
        start: ArrayView2<u16>,
        target: ArrayView2<u16>,
        seed: u64,
        indices: Range<u64>,
        context: &Context,
    ) -> Result<Self, Cancelled> {
        let keys: Vec<u64> = indices.map(|i| rng::stream(seed, i).next_u64()).collect();
        let (chains, (n_rows, n_columns)) = (keys.len(), start.dim());
        let mut levels = Vec::with_capacity(start.len() * chains);
        let mut row_drift = Vec::with_capacity(n_rows * EDGE_PAIRS * chains);
        let mut columns = vec![Surplus::default(); n_columns];
        for (start, target) in start.outer_iter().zip(target.outer_iter()) {
            context.check()?;
            let mut row = Surplus::default();
            for ((&level, &wanted), column) in start.iter().zip(target).zip(&mut columns) {
                levels.extend(repeat_n(level, chains));
                for surplus in [&mut row, column] {
                    surplus[usize::from(level / LEVELS_PER_BIN)] += 1;
                    surplus[usize::from(wanted / LEVELS_PER_BIN)] -= 1;
                }
            }
            push_drift(&mut row_drift, &row, chains);
        }
        let mut column_drift = Vec::new();
        for column in &columns {
            push_drift(&mut column_drift, column, chains);
        }
        Ok(Self {
            n_rows,
            n_columns,
            keys,
            levels,
            row_drift,
            column_drift,
        })
    }

    /// Offsets each cumulative count of the target by d, with a chance proportional to
    /// exp(−weight · |d|). Given such a target, uniform data is itself a draw from the chain's law,
    /// as Besag–Clifford sampling needs. With its own counts as the target, it is the law's mode.
    pub fn blur_target(&mut self, leg: &Leg, seed: u64) {
        let (chains, mut stream) = (self.keys.len(), rng::stream(seed, 0));
        let mut geometric = || (-(1.0 - stream.random::<f64>()).ln() / leg.weight).min(1e6) as i32;
        for drifts in [&mut self.row_drift, &mut self.column_drift] {
            for line in drifts.chunks_mut(EDGE_PAIRS * chains) {
                for edge in 1..usize::from(leg.bins) {
                    let offset = geometric() - geometric();
                    let pairs = &mut line[(edge - 1) / 2 * chains..][..chains];
                    pairs
                        .iter_mut()
                        .for_each(|pair| pair[(edge - 1) % 2] += offset);
                }
            }
        }
    }

    /// Walks the whole leg, and counts the accepted steps.
    pub fn walk(&mut self, leg: &Leg, rule: Rule, context: &Context) -> Result<u64, Cancelled> {
        let n_blocks = self.n_columns.div_ceil(TILE_COLUMNS);
        let mut tiles: Vec<_> = (0..n_blocks).map(|_| Tile::new(rule)).collect();
        epochs(leg, self.n_rows, self.n_columns)
            .map(|epoch| self.run_epoch(&epoch, leg.seed, &mut tiles, context))
            .sum()
    }

    fn run_epoch(
        &mut self,
        epoch: &Epoch,
        seed: u64,
        tiles: &mut [Box<Tile>],
        context: &Context,
    ) -> Result<u64, Cancelled> {
        let chains = self.keys.len();
        let visit = Visit {
            level: context.level,
            seed,
            sweeps: epoch.sweeps,
            epoch_key: epoch.key,
            chain_keys: &self.keys,
        };
        let rows = (self.levels.chunks_mut(self.n_columns * chains))
            .zip(self.row_drift.chunks_mut(EDGE_PAIRS * chains))
            .enumerate()
            .map(|(index, (levels, drift))| Row {
                index,
                levels,
                drift,
            });
        let columns = (self.column_drift.chunks_mut(EDGE_PAIRS * chains))
            .enumerate()
            .map(|(index, drift)| Column { index, drift });
        let mut bands = deal(rows, &epoch.rows, epoch.bands());
        let mut blocks = deal(columns, &epoch.columns, epoch.blocks());

        let mut accepted = 0;
        for round in 0..epoch.n_blocks() {
            bands.rotate_left(epoch.shift(round));
            accepted += (&mut bands, &mut blocks, &mut *tiles)
                .into_par_iter()
                .map(|(band, block, tile)| {
                    (epoch.tiles(band.len()))
                        .map(|rows| {
                            context.check()?;
                            let (rows, next) = band[rows.start..].split_at_mut(rows.len());
                            Ok(tile.visit(&visit, rows, block, next))
                        })
                        .sum::<Result<u64, Cancelled>>()
                })
                .sum::<Result<u64, Cancelled>>()?;
            bands.rotate_right(epoch.shift(round));
        }
        Ok(accepted)
    }

    /// Copies the chains' states into `ends[chain][row][column]`.
    pub fn write(&self, mut ends: ArrayViewMut3<u16>, context: &Context) -> Result<(), Cancelled> {
        let chains = self.keys.len();
        let rows = self.levels.chunks(self.n_columns * chains);
        for (mut ends, row) in ends.axis_iter_mut(Axis(1)).zip(rows) {
            context.check()?;
            for (chain, end) in ends.outer_iter_mut().enumerate() {
                for (level, cell) in end.into_iter().zip(row.chunks_exact(chains)) {
                    *level = cell[chain];
                }
            }
        }
        Ok(())
    }

    pub fn errors(&self) -> Vec<u64> {
        let mut errors = vec![0; self.keys.len()];
        for drifts in [&self.row_drift, &self.column_drift] {
            for pairs in drifts.chunks(errors.len()) {
                for (error, [even, odd]) in errors.iter_mut().zip(pairs) {
                    *error += u64::from(even.unsigned_abs()) + u64::from(odd.unsigned_abs());
                }
            }
        }
        errors
    }
}

/// Puts `items` in `order`, which is a permutation, and cuts them into `parts`.
fn deal<T>(
    items: impl Iterator<Item = T>,
    order: &[usize],
    parts: impl Iterator<Item = Range<usize>>,
) -> Vec<Vec<T>> {
    let mut items: Vec<Option<T>> = items.map(Some).collect();
    parts
        .map(|part| {
            order[part]
                .iter()
                .filter_map(|&i| items[i].take())
                .collect()
        })
        .collect()
}
