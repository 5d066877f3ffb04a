//! Sweeps one tile of up to 32 chains, in a layout that fills the lanes for any number of chains.
//!
//! A lane is one column of one chain. At time t, column j is on row t − j, so the cells of one
//! time share no row or column, and the outcome is that of a sweep row by row. Lanes list the
//! columns from last to first: their rows then lie side by side in memory.

use fearless_simd::{Level, Simd, dispatch};
use rand::{Rng, SeedableRng};
use rand_xoshiro::SplitMix64;

use super::schedule::{TILE_COLUMNS, TILE_ROWS};
use super::step::{Drifts, EDGES, IDLE, Keys, LANES, Rule, Step, TICK};

/// A drift enters the tile cut off at ±CLAMP, as a byte. Each cell can move it by 1 in all, however
/// many steps it takes, so a drift that was cut off keeps its sign and no byte overflows. The
/// signs alone decide a step.
const CLAMP: i32 = 64;
const _: () = assert!(TILE_COLUMNS <= TILE_ROWS && TILE_ROWS < CLAMP as usize);

const TIMES: usize = TILE_ROWS + TILE_COLUMNS - 1;
const ROW_PLANE: usize = (TIMES + TILE_COLUMNS) * LANES;
// The spare cache line keeps the planes from competing for the same cache sets.
const COLUMN_PLANE: usize = TILE_COLUMNS * LANES + 64;

/// A row of the matrix. Chains vary fastest: `levels[column][chain]`, `drift[edge][chain]`.
pub struct Row<'a> {
    pub index: usize,
    pub levels: &'a mut [u16],
    pub drift: &'a mut [i32],
}

pub struct Column<'a> {
    pub index: usize,
    pub drift: &'a mut [i32],
}

/// What all the tiles of an epoch share.
pub struct Visit<'a> {
    pub level: Level,
    pub rule: Rule,
    pub sweeps: u32,
    pub epoch_key: u64,
    pub chain_keys: &'a [u64],
}

/// The key of a column's cells in the tile that starts with `first_row`: a counter and a mask.
pub fn column_key(epoch_key: u64, chain_key: u64, first_row: usize, column: usize) -> (u32, u32) {
    let place = (first_row as u64) << 32 | column as u64;
    let key = SplitMix64::seed_from_u64((epoch_key ^ place).wrapping_add(chain_key)).next_u64();
    (key as u32, (key >> 32) as u32)
}

#[repr(C, align(64))]
pub struct Tile {
    keys: [Keys; TILE_COLUMNS],
    levels: [[u16; LANES]; TIMES * TILE_COLUMNS],
    steps: [Step; TILE_COLUMNS],
    planes: Planes,
}

#[repr(C, align(64))]
struct Planes {
    columns: [[i8; COLUMN_PLANE]; EDGES],
    rows: [[i8; ROW_PLANE]; EDGES],
}

impl Planes {
    /// The drifts of one vector of lanes, when the rows have slid by `slide` lanes.
    #[inline(always)]
    fn at(
        &mut self,
        slide: usize,
        vector: usize,
    ) -> (Drifts<'_, ROW_PLANE>, Drifts<'_, COLUMN_PLANE>) {
        let rows = Drifts {
            planes: &mut self.rows,
            offset: slide + vector * LANES,
        };
        let columns = Drifts {
            planes: &mut self.columns,
            offset: vector * LANES,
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

    fn vectors(self) -> usize {
        (self.columns * self.chains).div_ceil(LANES)
    }

    fn first_lane(self, column: usize) -> usize {
        (self.columns - 1 - column) * self.chains
    }

    fn row_offset(self, row: usize) -> usize {
        (self.columns - 1 + row) * self.chains
    }

    fn cell_offset(self, row: usize, column: usize) -> usize {
        (row + column) * self.vectors() * LANES + self.first_lane(column)
    }
}

impl Tile {
    pub fn new() -> Box<Self> {
        Box::new(Self {
            keys: [Keys::default(); TILE_COLUMNS],
            levels: [[0; LANES]; TIMES * TILE_COLUMNS],
            steps: [Step::default(); TILE_COLUMNS],
            planes: Planes {
                columns: [[0; COLUMN_PLANE]; EDGES],
                rows: [[0; ROW_PLANE]; EDGES],
            },
        })
    }

    /// Sweeps the cells where `rows` and `columns` cross, and counts the accepted steps.
    pub fn visit(&mut self, visit: &Visit, rows: &mut [Row], columns: &mut [Column]) -> u64 {
        // With the number of chains a constant, the copies in and out need no inner loops.
        dispatch!(visit.level, simd => match visit.chain_keys.len() {
            1 => self.visit_chains(simd, 1, visit, rows, columns),
            LANES => self.visit_chains(simd, LANES, visit, rows, columns),
            chains => self.visit_chains(simd, chains, visit, rows, columns),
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
    ) -> u64 {
        let shape = Shape {
            rows: rows.len(),
            columns: columns.len(),
            chains,
        };
        self.load(shape, visit, rows, columns);
        let accepted = self.sweep(simd, shape, visit.rule, visit.sweeps);
        self.store(shape, rows, columns);
        accepted
    }

    #[inline(always)]
    fn load(&mut self, shape: Shape, visit: &Visit, rows: &[Row], columns: &[Column]) {
        let chains = shape.chains;
        let levels = self.levels[..shape.times() * shape.vectors()].as_flattened_mut();
        levels.fill(IDLE);
        for (i, row) in rows.iter().enumerate() {
            load_drift(
                &mut self.planes.rows,
                shape.row_offset(i),
                row.drift,
                chains,
            );
            for (j, column) in columns.iter().enumerate() {
                levels[shape.cell_offset(i, j)..][..chains]
                    .copy_from_slice(&row.levels[column.index * chains..][..chains]);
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
                let (counter, mask) =
                    column_key(visit.epoch_key, chain, rows[0].index, column.index);
                // Column j meets each row j ticks late.
                let counter = counter.wrapping_sub(TICK.wrapping_mul(j as u32));
                self.keys[lane / LANES].set(lane % LANES, counter, mask);
            }
        }
    }

    #[inline(always)]
    fn sweep<S: Simd>(&mut self, simd: S, shape: Shape, rule: Rule, sweeps: u32) -> u64 {
        self.steps[..shape.vectors()].fill(Step::new(rule));
        let mut accepted = 0;
        for sweep in 0..sweeps as usize {
            let mut first_drawn = shape.vectors();
            for time in 0..shape.times() {
                let clock = TICK.wrapping_mul((sweep * TILE_ROWS + time) as u32);
                let first_busy = (shape.columns - 1).saturating_sub(time) * shape.chains;
                let end_busy = (shape.times() - time).min(shape.columns) * shape.chains;
                let busy = first_busy / LANES..end_busy.div_ceil(LANES);
                let levels = &mut self.levels[time * shape.vectors()..][..busy.end];
                let steps = &mut self.steps[..busy.end];
                let undrawn = steps.iter_mut().zip(&self.keys).take(first_drawn);
                for (step, keys) in undrawn.skip(busy.start) {
                    step.draw(simd, keys, clock);
                }
                first_drawn = busy.start;
                for v in busy.clone() {
                    steps[v].propose(simd, rule, &levels[v]);
                }
                for v in busy.clone() {
                    let drifts = self.planes.at(time * shape.chains, v);
                    accepted += u64::from(steps[v].decide(simd, drifts, &mut levels[v]));
                }
                for v in busy {
                    // Applying waits on stores and drawing on arithmetic, so the two overlap well.
                    steps[v].draw(simd, &self.keys[v], clock.wrapping_add(TICK));
                    steps[v].apply(simd, self.planes.at(time * shape.chains, v));
                }
            }
        }
        accepted
    }

    #[inline(always)]
    fn store(&self, shape: Shape, rows: &mut [Row], columns: &mut [Column]) {
        let chains = shape.chains;
        let levels = self.levels.as_flattened();
        for (i, row) in rows.iter_mut().enumerate() {
            store_drift(&self.planes.rows, shape.row_offset(i), row.drift, chains);
            for (j, column) in columns.iter().enumerate() {
                row.levels[column.index * chains..][..chains]
                    .copy_from_slice(&levels[shape.cell_offset(i, j)..][..chains]);
            }
        }
        for (j, column) in columns.iter_mut().enumerate() {
            store_drift(
                &self.planes.columns,
                shape.first_lane(j),
                column.drift,
                chains,
            );
        }
    }
}

#[inline(always)]
fn load_drift<const N: usize>(
    planes: &mut [[i8; N]; EDGES],
    offset: usize,
    drift: &[i32],
    chains: usize,
) {
    for (plane, drift) in planes.iter_mut().zip(drift.chunks_exact(chains)) {
        for (byte, whole) in plane[offset..][..chains].iter_mut().zip(drift) {
            *byte = (*whole).clamp(-CLAMP, CLAMP) as i8;
        }
    }
}

#[inline(always)]
fn store_drift<const N: usize>(
    planes: &[[i8; N]; EDGES],
    offset: usize,
    drift: &mut [i32],
    chains: usize,
) {
    for (plane, drift) in planes.iter().zip(drift.chunks_exact_mut(chains)) {
        for (byte, whole) in plane[offset..][..chains].iter().zip(drift) {
            *whole += i32::from(*byte) - (*whole).clamp(-CLAMP, CLAMP);
        }
    }
}
