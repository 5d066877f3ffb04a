//! Sweeps one tile of some chains, in a layout that fills the lanes for any number of chains.
//!
//! A lane is one column of one chain. At time t, column j is on row t − j, so the cells of one
//! time share no row or column, and the outcome is that of a sweep row by row. Lanes list the
//! columns from last to first: their rows then lie side by side in memory.

use fearless_simd::{Level, dispatch, prelude::*};
use rand::{Rng, SeedableRng};
use rand_xoshiro::SplitMix64;

use super::schedule::{TILE_COLUMNS, TILE_ROWS};
use super::step::{Drifts, EDGE_PAIRS, IDLE, PADDED, Rule, Steps, TILE_LANES, WIDEST, Words};
use crate::simd::{at_most_256_bits, prefetch};

/// A drift enters the tile cut off at ±CLAMP, as a byte. Each cell can move it by 1 in all, however
/// many steps it takes, so a drift that was cut off keeps its sign and no byte overflows. The
/// signs alone decide a step.
const CLAMP: i32 = 64;
const _: () = assert!(TILE_COLUMNS <= TILE_ROWS && TILE_ROWS < CLAMP as usize);

/// The step of SplitMix64's counter.
const GOLDEN_GAMMA: u64 = 0x9E37_79B9_7F4A_7C15;

const TIMES: usize = TILE_ROWS + TILE_COLUMNS - 1;
const ROW_PLANE: usize = 2 * (TIMES + TILE_COLUMNS + 1) * WIDEST;
const COLUMN_PLANE: usize = 2 * PADDED;

/// The drifts at an odd edge and at the next.
pub type Pair = [i32; 2];

/// A row of the matrix. Chains vary fastest: `levels[column][chain]`, `drift[pair][chain]`.
pub struct Row<'a> {
    pub index: usize,
    pub levels: &'a mut [u16],
    pub drift: &'a mut [Pair],
}

impl Row<'_> {
    #[inline(always)]
    fn prefetch(&self) {
        self.drift.chunks(64).for_each(prefetch);
        self.levels.chunks(256).take(4).for_each(prefetch);
    }
}

pub struct Column<'a> {
    pub index: usize,
    pub drift: &'a mut [Pair],
}

/// What all the tiles of an epoch share.
pub struct Visit<'a> {
    pub level: Level,
    pub seed: u64,
    pub sweeps: u32,
    pub epoch_key: u64,
    pub chain_keys: &'a [u64],
}

fn hash(key: u64) -> u64 {
    SplitMix64::seed_from_u64(key).next_u64()
}

/// The key of a column's cells in the tile that starts with `first_row`.
fn place_key(epoch_key: u64, seed: u64, first_row: usize, column: usize) -> u64 {
    hash((epoch_key ^ ((first_row as u64) << 32 | column as u64)).wrapping_add(seed))
}

pub fn lane_keys(epoch_key: u64, chain_key: u64, first_row: usize, column: usize) -> [u16; 2] {
    let key = place_key(epoch_key, chain_key, first_row, column);
    [key as u16, (key >> 16) as u16]
}

/// The words of all times in the tile with this first cell. Every chain of a leg gets the same.
pub fn words_of(
    epoch_key: u64,
    seed: u64,
    corner: (usize, usize),
) -> impl Fn(usize, usize) -> Words {
    let key = place_key(epoch_key, seed, corner.0, corner.1);
    move |sweep, time| {
        let clock = (sweep * (TIMES + 1) + time) as u64;
        Words::new(hash(key.wrapping_add(clock.wrapping_mul(GOLDEN_GAMMA))))
    }
}

#[repr(C, align(64))]
pub struct Tile {
    levels: [u16; (TIMES + 1) * TILE_LANES],
    steps: Steps,
    planes: Planes,
}

#[repr(C, align(64))]
struct Planes {
    columns: [[i8; COLUMN_PLANE]; EDGE_PAIRS],
    rows: [[i8; ROW_PLANE]; EDGE_PAIRS],
}

impl Planes {
    /// The drifts of the vector that starts at `lane`, when the rows have slid by `slide` lanes.
    #[inline(always)]
    fn at(
        &mut self,
        slide: usize,
        lane: usize,
    ) -> (Drifts<'_, ROW_PLANE>, Drifts<'_, COLUMN_PLANE>) {
        let rows = Drifts {
            planes: &mut self.rows,
            offset: 2 * (slide + lane),
        };
        let columns = Drifts {
            planes: &mut self.columns,
            offset: 2 * lane,
        };
        (rows, columns)
    }
}

#[derive(Clone, Copy)]
struct Shape {
    rows: usize,
    columns: usize,
    chains: usize,
}

impl Shape {
    fn times(self) -> usize {
        self.rows + self.columns - 1
    }

    /// With those that fill the last vector.
    fn lanes(self) -> usize {
        (self.columns * self.chains).next_multiple_of(WIDEST)
    }

    fn first_lane(self, column: usize) -> usize {
        (self.columns - 1 - column) * self.chains
    }

    fn row_offset(self, row: usize) -> usize {
        (self.columns - 1 + row) * self.chains
    }

    fn cell_offset(self, row: usize, column: usize) -> usize {
        (row + column) * self.lanes() + self.first_lane(column)
    }
}

#[inline(always)]
fn lanes<S: Simd>(_: S) -> usize {
    S::u16s::LEN
}

/// The most chains that walk together. They fill a vector, so that no load straddles two stores.
pub fn most_chains(level: Level) -> usize {
    dispatch!(level, simd => lanes(simd))
}

impl Tile {
    pub fn new(rule: Rule) -> Box<Self> {
        Box::new(Self {
            levels: [0; (TIMES + 1) * TILE_LANES],
            steps: Steps::new(rule),
            planes: Planes {
                columns: [[0; COLUMN_PLANE]; EDGE_PAIRS],
                rows: [[0; ROW_PLANE]; EDGE_PAIRS],
            },
        })
    }

    /// Sweeps the cells where `rows` and `columns` cross, and counts the accepted steps.
    /// Meanwhile the `next` rows come into the cache.
    pub fn visit(
        &mut self,
        visit: &Visit,
        rows: &mut [Row],
        columns: &mut [Column],
        next: &[Row],
    ) -> u64 {
        let level = match 2 * columns.len() * visit.chain_keys.len() <= WIDEST {
            true => at_most_256_bits(visit.level),
            false => visit.level,
        };
        // With the number of chains a constant, the copies in and out need no inner loops.
        dispatch!(level, simd => match visit.chain_keys.len() {
            1 => self.visit_chains(simd, 1, visit, rows, columns, next),
            chains if chains == lanes(simd) => self.visit_chains(simd, lanes(simd), visit, rows, columns, next),
            chains => self.visit_chains(simd, chains, visit, rows, columns, next),
        })
    }

    #[inline(always)]
    fn visit_chains<S: Simd>(
        &mut self,
        simd: S,
        chains: usize,
        visit: &Visit,
        rows: &mut [Row],
        columns: &mut [Column],
        next: &[Row],
    ) -> u64 {
        let shape = Shape {
            rows: rows.len(),
            columns: columns.len(),
            chains,
        };
        self.load(shape, visit, rows, columns);
        let words = words_of(
            visit.epoch_key,
            visit.seed,
            (rows[0].index, columns[0].index),
        );
        let accepted = self.sweep(simd, shape, visit.sweeps, words, next);
        self.store(shape, rows, columns);
        accepted
    }

    #[inline(always)]
    fn load(&mut self, shape: Shape, visit: &Visit, rows: &[Row], columns: &[Column]) {
        let chains = shape.chains;
        let levels = &mut self.levels[..(shape.times() + 1) * shape.lanes()];
        levels.fill(IDLE);
        for (i, row) in rows.iter().enumerate() {
            load_drift(
                &mut self.planes.rows,
                shape.row_offset(i),
                row.drift,
                chains,
            );
        }
        for (j, column) in columns.iter().enumerate() {
            let times = levels[shape.cell_offset(0, j)..].chunks_mut(shape.lanes());
            for (cell, row) in times.zip(rows) {
                cell[..chains].copy_from_slice(&row.levels[column.index * chains..][..chains]);
            }
        }
        for (j, column) in columns.iter().enumerate() {
            load_drift(
                &mut self.planes.columns,
                shape.first_lane(j),
                column.drift,
                chains,
            );
            for (lane, &chain) in (shape.first_lane(j)..).zip(visit.chain_keys) {
                let keys = lane_keys(visit.epoch_key, chain, rows[0].index, column.index);
                self.steps.set_keys(lane, keys);
            }
        }
    }

    #[inline(always)]
    fn sweep<S: Simd>(
        &mut self,
        simd: S,
        shape: Shape,
        sweeps: u32,
        words: impl Fn(usize, usize) -> Words,
        next_rows: &[Row],
    ) -> u64 {
        let width = S::u16s::LEN;
        let (steps, mut accepted) = (&mut self.steps, 0);
        for sweep in 0..sweeps as usize {
            steps.set_words(simd, words(sweep, 0));
            let mut first_proposed = (shape.columns * shape.chains).div_ceil(width);
            let mut counts = S::i16s::splat(simd, 0);
            for time in 0..shape.times() {
                if sweep == 0
                    && let Some(row) = next_rows.get(time)
                {
                    row.prefetch();
                }
                let first_busy = (shape.columns - 1).saturating_sub(time) * shape.chains;
                let end_busy = (shape.times() - time).min(shape.columns) * shape.chains;
                // The limits change nothing, but spare the loops their bounds checks.
                let busy = first_busy / width..end_busy.min(TILE_LANES).div_ceil(width);
                let slide = time.min(TIMES) * shape.chains.min(WIDEST);
                let now = at_time(&mut self.levels, shape, time);
                for vector in busy.start..first_proposed {
                    steps.propose(simd, vector * width, now);
                }
                first_proposed = busy.start;
                for lane in busy.clone().map(|vector| vector * width) {
                    counts -= steps.decide(simd, lane, self.planes.at(slide, lane), now);
                }
                steps.set_words(simd, words(sweep, time + 1));
                let next = at_time(&mut self.levels, shape, time + 1);
                for lane in busy.map(|vector| vector * width) {
                    // Applying waits on stores and proposing on arithmetic, so they overlap well.
                    steps.apply(simd, lane, self.planes.at(slide, lane));
                    steps.propose(simd, lane, next);
                }
            }
            accepted += counts
                .as_slice()
                .iter()
                .map(|&count| count as u64)
                .sum::<u64>();
        }
        accepted
    }

    #[inline(always)]
    fn store(&self, shape: Shape, rows: &mut [Row], columns: &mut [Column]) {
        let chains = shape.chains;
        let levels = &self.levels;
        for (i, row) in rows.iter_mut().enumerate() {
            store_drift(&self.planes.rows, shape.row_offset(i), row.drift, chains);
        }
        for (j, column) in columns.iter_mut().enumerate() {
            let times = levels[shape.cell_offset(0, j)..].chunks(shape.lanes());
            for (cell, row) in times.zip(&mut *rows) {
                row.levels[column.index * chains..][..chains].copy_from_slice(&cell[..chains]);
            }
            store_drift(
                &self.planes.columns,
                shape.first_lane(j),
                column.drift,
                chains,
            );
        }
    }
}

/// The levels of one time come first in what this gives.
#[inline(always)]
fn at_time(levels: &mut [u16], shape: Shape, time: usize) -> &mut [u16; TILE_LANES] {
    let rest = &mut levels[time * shape.lanes()..];
    rest.first_chunk_mut().expect("room for the widest tile")
}

#[inline(always)]
fn load_drift<const N: usize>(
    planes: &mut [[i8; N]; EDGE_PAIRS],
    offset: usize,
    drift: &[Pair],
    chains: usize,
) {
    let mut bytes = [0; 2 * EDGE_PAIRS * WIDEST];
    for (byte, whole) in bytes
        .iter_mut()
        .zip(drift[..EDGE_PAIRS * chains].as_flattened())
    {
        *byte = (*whole).clamp(-CLAMP, CLAMP) as i8;
    }
    // Seeing the copies below, the compiler would clamp one chain's drifts one at a time.
    let bytes = std::hint::black_box(&bytes);
    for (plane, bytes) in planes.iter_mut().zip(bytes.chunks_exact(2 * chains)) {
        plane[2 * offset..][..2 * chains].copy_from_slice(bytes);
    }
}

#[inline(always)]
fn store_drift<const N: usize>(
    planes: &[[i8; N]; EDGE_PAIRS],
    offset: usize,
    drift: &mut [Pair],
    chains: usize,
) {
    let mut bytes = [0; 2 * EDGE_PAIRS * WIDEST];
    for (plane, bytes) in planes.iter().zip(bytes.chunks_exact_mut(2 * chains)) {
        bytes.copy_from_slice(&plane[2 * offset..][..2 * chains]);
    }
    for (byte, whole) in bytes
        .iter()
        .zip(drift[..EDGE_PAIRS * chains].as_flattened_mut())
    {
        *whole += i32::from(*byte) - (*whole).clamp(-CLAMP, CLAMP);
    }
}
