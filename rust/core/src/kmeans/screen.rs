//! Finds nearest centres. Float32 products screen the centres, and float64 decides wherever their
//! rounding leaves a doubt, so the answer is that of float64 for every vector width.

use fearless_simd::{dispatch, prelude::*};
use rayon::prelude::*;

use crate::parallel::{Cancelled, Context};
use crate::rows::{Rows, nearest, piece_rows, squared_distance};
use crate::simd::Level;

/// Rows screened together: enough independent sums to keep the multipliers busy.
pub const TILE: usize = 8;

/// Coordinates in which the data are near zero and of size one, as float32 needs.
#[derive(Clone)]
pub struct Space {
    pub origin: Vec<f64>,
    pub scale: f64,
}

impl Space {
    /// Any origin and scale give right answers, so a few rows are enough to choose them.
    pub fn around(rows: Rows) -> Self {
        let probes = || rows.iter().step_by(rows.count().div_ceil(256));
        let share = 1.0 / probes().count() as f64;
        let mut origin = vec![0.0; rows.width];
        for row in probes() {
            origin
                .iter_mut()
                .zip(row)
                .for_each(|(sum, value)| *sum += value * share);
        }
        let reach = probes()
            .map(|row| squared_distance(row, &origin))
            .fold(0.0, f64::max);
        let scale = if reach > 0.0 {
            reach.sqrt().recip()
        } else {
            1.0
        };
        Self { origin, scale }
    }

    /// Writes the row in float32, followed by its squared length.
    #[inline(always)]
    pub fn write(&self, row: &[f64], out: &mut [f32]) {
        for ((out, value), origin) in out.iter_mut().zip(row).zip(&self.origin) {
            *out = ((value - origin) * self.scale) as f32;
        }
        out[row.len()] = (squared_distance(row, &self.origin) * self.scale * self.scale) as f32;
    }

    /// The float32 form of all rows, into a buffer that can be used again.
    pub fn convert(&self, rows: Rows, level: Level, out: &mut Vec<f32>) {
        let (width, piece) = (rows.width, piece_rows(rows.width));
        if out.len() != rows.count() * (width + 1) {
            *out = vec![0.0; rows.count() * (width + 1)];
        }
        (out.par_chunks_mut(piece * (width + 1)))
            .zip(rows.values.par_chunks(piece * width))
            .for_each(|(out, values)| {
                let pairs = out
                    .chunks_exact_mut(width + 1)
                    .zip(values.chunks_exact(width));
                dispatch!(level, _ => for (out, row) in pairs { self.write(row, out) });
            });
    }
}

/// Rows in both precisions.
#[derive(Clone, Copy)]
pub struct Points<'a> {
    pub exact: Rows<'a>,
    pub coarse: &'a [f32],
}

/// Centres laid out for screening: a centre a lane.
pub struct Screen<'a> {
    pub level: Level,
    pub centres: Rows<'a>,
    /// For each block of centres: −2 × each coordinate in turn, then the squared lengths.
    blocks: Vec<f32>,
    longest_squared: f32,
}

#[inline(always)]
fn lanes<S: Simd>(_: S) -> usize {
    S::f32s::LEN
}

/// |centre|² − 2 row · centre, for a block of centres and a tile of rows. Each lane sums in column
/// order without fused products, so the bits are the same on every CPU.
#[inline(always)]
fn scores<S: Simd>(simd: S, block: &[f32], rows: &[&[f32]; TILE]) -> [S::f32s; TILE] {
    const UNROLL: usize = 4;
    let (width, lanes) = (rows[0].len(), S::f32s::LEN);
    let (weights, lengths) = block.split_at(width * lanes);
    let mut scores = [S::f32s::from_slice(simd, lengths); TILE];
    // Checked here, so that the loops below are not.
    for row in rows {
        assert!(row.len() == width);
    }
    let mut column = 0;
    let mut groups = weights.chunks_exact(UNROLL * lanes);
    for (group, start) in (&mut groups).zip(0..width / UNROLL) {
        for slot in 0..TILE {
            let values = &rows[slot].as_chunks::<UNROLL>().0[start];
            for step in 0..UNROLL {
                let weights = S::f32s::from_slice(simd, &group[step * lanes..][..lanes]);
                scores[slot] += weights * values[step];
            }
        }
        column += UNROLL;
    }
    for (weights, column) in groups.remainder().chunks_exact(lanes).zip(column..width) {
        let weights = S::f32s::from_slice(simd, weights);
        for slot in 0..TILE {
            scores[slot] += weights * rows[slot][column];
        }
    }
    scores
}

impl<'a> Screen<'a> {
    pub fn new(centres: Rows<'a>, space: &Space, level: Level) -> Self {
        let (width, lanes) = (centres.width, dispatch!(level, simd => lanes(simd)));
        let block_size = (width + 1) * lanes;
        let mut blocks = vec![0.0; centres.count().div_ceil(lanes) * block_size];
        for block in blocks.chunks_exact_mut(block_size) {
            block[width * lanes..].fill(f32::INFINITY);
        }
        let (mut coarse, mut longest_squared) = (vec![0.0; width + 1], 0f32);
        for (label, centre) in centres.iter().enumerate() {
            space.write(centre, &mut coarse);
            let lane = &mut blocks[label / lanes * block_size + label % lanes..];
            for (out, value) in lane.iter_mut().step_by(lanes).zip(&coarse[..width]) {
                *out = -2.0 * value;
            }
            lane[width * lanes] = coarse[width];
            longest_squared = longest_squared.max(coarse[width]);
        }
        Self {
            level,
            centres,
            blocks,
            longest_squared,
        }
    }

    /// Calls `found(index, nearest centre, slack)` for each of `indices`, in order. The second
    /// nearest centre is at least `slack` farther away, in the units of the space.
    pub fn search(&self, points: Points, indices: &[u32], mut found: impl FnMut(usize, u32, f32)) {
        dispatch!(self.level, simd => for tile in indices.chunks(TILE) {
            let (labels, slacks) = self.search_tile(simd, points, tile);
            for (slot, &index) in tile.iter().enumerate() {
                let (index, slack) = (index as usize, slacks[slot]);
                // Also false for the NaN that comes from values too large for float32.
                if slack > 0.0 {
                    found(index, labels[slot], slack);
                } else {
                    found(index, nearest(points.exact.row(index), self.centres).0, 0.0);
                }
            }
        });
    }

    #[inline(always)]
    fn search_tile<S: Simd>(
        &self,
        simd: S,
        points: Points,
        tile: &[u32],
    ) -> ([u32; TILE], [f32; TILE]) {
        let (width, lanes) = (self.centres.width, S::f32s::LEN);
        let mut rows = [&points.coarse[..width]; TILE];
        let mut lengths = [0.0; TILE];
        for (slot, &index) in tile.iter().enumerate() {
            let row = &points.coarse[index as usize * (width + 1)..];
            (rows[slot], lengths[slot]) = (&row[..width], row[width]);
        }
        let far = S::f32s::splat(simd, f32::INFINITY);
        let (mut best, mut second) = ([far; TILE], [far; TILE]);
        let mut best_block = [S::f32s::splat(simd, 0.0); TILE];
        for (number, block) in self.blocks.chunks_exact((width + 1) * lanes).enumerate() {
            let scores = scores(simd, block, &rows);
            let number = S::f32s::splat(simd, number as f32);
            for slot in 0..TILE {
                let better = scores[slot].simd_lt(best[slot]);
                best_block[slot] = better.select(number, best_block[slot]);
                second[slot] = second[slot].min(scores[slot].max(best[slot]));
                best[slot] = best[slot].min(scores[slot]);
            }
        }
        let (mut labels, mut first, mut next) = ([0; TILE], [0.0; TILE], [0.0; TILE]);
        for slot in 0..TILE {
            first[slot] = best[slot].reduce_min();
            let winners = best[slot].simd_eq(first[slot]);
            let bits = winners.to_bitmask();
            let lane = bits.trailing_zeros() as usize % lanes;
            labels[slot] = best_block[slot][lane] as u32 * lanes as u32 + lane as u32;
            let others = winners.select(second[slot], best[slot]).reduce_min();
            next[slot] = if bits.is_power_of_two() {
                others
            } else {
                first[slot]
            };
        }
        let mut slacks = [0.0; TILE];
        for slot in 0..TILE {
            let error = self.error(lengths[slot]);
            let (near, far) = (lengths[slot] + first[slot], lengths[slot] + next[slot]);
            slacks[slot] = (far - error).sqrt() - (near + error).sqrt();
        }
        (labels, slacks)
    }

    /// How far off a squared distance can be, for a row of this squared length. Each of about
    /// `width` roundings is within ε/2 of (|row| + |centre|)², at most twice the sum of their squares.
    #[inline(always)]
    fn error(&self, length: f32) -> f32 {
        (self.centres.width + 16) as f32 * f32::EPSILON * (length + self.longest_squared) + 1e-30
    }

    /// Calls `found(slot, centre)`, in the order of the centres, wherever a row of `tile` may be
    /// within its limit of a centre. Limits are squared distances, and `found` returns the new one.
    #[inline(always)]
    pub fn each_within<S: Simd>(
        &self,
        simd: S,
        tile: &[&[f32]; TILE],
        limits: &mut [f32; TILE],
        mut found: impl FnMut(usize, usize) -> f32,
    ) {
        let (width, lanes) = (self.centres.width, S::f32s::LEN);
        let (rows, count) = (tile.map(|row| &row[..width]), self.centres.count());
        let allowances = tile.map(|row| self.error(row[width]) - row[width]);
        for (number, block) in self.blocks.chunks_exact((width + 1) * lanes).enumerate() {
            let scores = scores(simd, block, &rows);
            let present = (1 << lanes.min(count - number * lanes)) - 1;
            let mut near = 0u128;
            for slot in 0..TILE {
                // The NaN that comes from values too large for float32 is never beyond.
                let beyond = scores[slot].simd_gt(limits[slot] + allowances[slot]);
                near |= u128::from(!beyond.to_bitmask() & present) << (slot * lanes);
            }
            while near != 0 {
                let bit = near.trailing_zeros() as usize;
                limits[bit / lanes] = found(bit / lanes, number * lanes + bit % lanes);
                near &= near - 1;
            }
        }
    }

    /// The nearest centre of each row, for rows that are searched only once.
    pub fn labels_of(&self, rows: Rows, space: &Space, labels: &mut [u32]) {
        let mut coarse = Vec::new();
        space.convert(rows, self.level, &mut coarse);
        let all: Vec<u32> = (0..labels.len() as u32).collect();
        let points = Points {
            exact: rows,
            coarse: &coarse,
        };
        self.search(points, &all, |index, label, _| labels[index] = label);
    }
}

/// The nearest centre of each row.
pub fn assign(rows: Rows, centres: Rows, context: &Context) -> Result<Vec<u32>, Cancelled> {
    let space = Space::around(centres);
    let screen = Screen::new(centres, &space, context.level);
    let piece = piece_rows(rows.width).div_ceil(8);
    let mut labels = vec![0; rows.count()];
    (labels.par_chunks_mut(piece))
        .zip(rows.values.par_chunks(piece * rows.width))
        .try_for_each(|(labels, values)| {
            screen.labels_of(Rows::new(values, rows.width), &space, labels);
            context.check()
        })?;
    Ok(labels)
}

/// For each row, the nearest centre other than that of its label. It needs two centres.
pub fn rivals(
    rows: Rows,
    labels: &[u32],
    centres: Rows,
    context: &Context,
) -> Result<Vec<u32>, Cancelled> {
    let mut members = vec![Vec::new(); centres.count()];
    for (row, &label) in labels.iter().enumerate() {
        members[label as usize].push(row);
    }
    let rivals_in = |(label, members): (usize, &Vec<usize>)| {
        let others: Vec<usize> = (0..centres.count())
            .filter(|&other| other != label)
            .collect();
        let values = centres.gather(&others);
        let view = Rows::new(&values, rows.width);
        let pieces = members.par_chunks(piece_rows(rows.width)).map(|piece| {
            let found = assign(Rows::new(&rows.gather(piece), rows.width), view, context)?;
            Ok(found
                .into_iter()
                .map(|other| others[other as usize] as u32)
                .collect())
        });
        Ok(pieces
            .collect::<Result<Vec<Vec<u32>>, Cancelled>>()?
            .concat())
    };
    let found: Vec<_> = members
        .par_iter()
        .enumerate()
        .map(rivals_in)
        .collect::<Result<_, _>>()?;
    let mut out = vec![0; labels.len()];
    for (&row, &rival) in members.iter().flatten().zip(found.iter().flatten()) {
        out[row] = rival;
    }
    Ok(out)
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::RngExt;

    #[test]
    fn screening_agrees_with_float64_on_near_ties() {
        let mut stream = crate::rng::stream(0, 0);
        for (width, k, noise) in [(1, 2, 1e-9), (3, 20, 1e-8), (17, 9, 1e-6), (40, 33, 1.0)] {
            let mut draw = |n: usize| -> Vec<f64> {
                let value = |_| stream.random_range(0..3) as f64 + noise * stream.random::<f64>();
                (0..n * width).map(value).collect()
            };
            let (rows, centres) = (draw(500), draw(k));
            let (rows, centres) = (Rows::new(&rows, width), Rows::new(&centres, width));
            let expected: Vec<u32> = rows.iter().map(|row| nearest(row, centres).0).collect();
            for (_, level) in crate::simd::levels() {
                assert_eq!(
                    assign(rows, centres, &Context::new(level)).unwrap(),
                    expected
                );
            }
        }
    }
}
