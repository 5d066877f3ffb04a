//! Finds nearest centres. Coarse rows screen the centres, and float64 decides wherever their
//! rounding leaves a doubt, so the answer is always that of float64.

use fearless_simd::{dispatch, f32x16, prelude::*, u32x16};
use rayon::prelude::*;

use crate::coarse::{Coarse, Space, TILE, Tile};
use crate::parallel::{Cancelled, Context};
use crate::rows::{Rows, piece_rows, squared_distance};
use crate::simd::Level;

/// Rows in both precisions.
#[derive(Clone, Copy)]
pub struct Points<'a> {
    pub exact: Rows<'a>,
    pub coarse: &'a Coarse,
}

/// Centres, ready for screening.
pub struct Screen<'a> {
    pub level: Level,
    centres: Rows<'a>,
    coarse: Coarse,
    longest: f32,
    scale: f64,
}

/// The outcome of a search, for each row.
pub struct Found {
    pub labels: Vec<u32>,
    /// The second nearest centre is at least this much farther away, in the units of the space.
    pub slacks: Vec<f32>,
}

impl<'a> Screen<'a> {
    pub fn new(centres: Rows<'a>, space: &Space, level: Level) -> Self {
        let coarse = Coarse::new(centres, space, level);
        Self {
            level,
            centres,
            longest: coarse.longest(0..centres.count()),
            coarse,
            scale: space.scale,
        }
    }

    /// The nearest centres of some `rows` of `points`, other than those that are `barred` for them.
    pub fn search(&self, points: Points, rows: &[u32], barred: Option<&[u32]>) -> Found {
        let mut found = Found {
            labels: Vec::with_capacity(rows.len() + TILE),
            slacks: Vec::with_capacity(rows.len() + TILE),
        };
        if rows.is_empty() {
            return found;
        }
        dispatch!(self.level, simd => {
            let mut tile = Tile::new(simd, points.coarse);
            let mut scores = vec![f32x16::splat(simd, 0.0); self.centres.count()];
            for start in (0..rows.len()).step_by(TILE) {
                let members = tile_at(rows, start);
                tile.load(points.coarse, &members);
                for &row in rows[start..].iter().skip(TILE).take(TILE) {
                    points.coarse.prefetch(row as usize);
                }
                self.write_scores(&tile, &mut scores);
                if let Some(barred) = barred {
                    for (slot, label) in tile_at(barred, start).into_iter().enumerate() {
                        scores[label as usize][slot] = f32::INFINITY;
                    }
                }
                let (mut labels, first, second) = two_least(simd, &scores);
                let (own, error) = (tile.lengths() * tile.lengths(), tile.error(self.longest));
                let mut slacks = (own + second - error).sqrt() - (own + first + error).sqrt();
                // Not so for the NaN that comes from values too large for float32.
                let is_clear = slacks.simd_gt(0.0).to_bitmask();
                let mut doubts = !is_clear & ((1 << TILE.min(rows.len() - start)) - 1);
                while doubts != 0 {
                    let slot = doubts.trailing_zeros() as usize;
                    let (limit, bar) = (first[slot] + 4.0 * error[slot], barred.map(|b| b[start + slot]));
                    let is_out = |label: u32| scores[label as usize][slot] > limit || Some(label) == bar;
                    let row = points.exact.row(members[slot] as usize);
                    (labels[slot], slacks[slot]) = self.decide(row, is_out, own[slot] + limit - error[slot]);
                    doubts &= doubts - 1;
                }
                found.labels.extend_from_slice(labels.as_slice());
                found.slacks.extend_from_slice(slacks.as_slice());
            }
        });
        found.labels.truncate(rows.len());
        found.slacks.truncate(rows.len());
        found
    }

    /// A product waits for the one before it, so as many as the registers hold go together.
    #[inline(always)]
    fn write_scores<S: Simd>(&self, tile: &Tile<S>, out: &mut [f32x16<S>]) {
        let (is_wide, mut first) = (S::f32s::LEN == TILE, 0);
        while first < out.len() {
            first += match out.len() - first {
                9.. if is_wide => self.write_group::<_, 12>(tile, first, out),
                5.. if is_wide => self.write_group::<_, 8>(tile, first, out),
                3.. => self.write_group::<_, 4>(tile, first, out),
                2 => self.write_group::<_, 2>(tile, first, out),
                _ => self.write_group::<_, 1>(tile, first, out),
            };
        }
    }

    #[inline(always)]
    fn write_group<S: Simd, const N: usize>(
        &self,
        tile: &Tile<S>,
        first: usize,
        out: &mut [f32x16<S>],
    ) -> usize {
        let scores = tile.scores::<N>(&self.coarse, first);
        for slot in 0..N {
            out[(first + slot).min(out.len() - 1)] = scores[slot];
        }
        N
    }

    /// The first of the centres nearest to `row`, and its slack, by float64. The squared distances
    /// of those that are out are at least `beyond`.
    #[inline(always)]
    fn decide(&self, row: &[f64], is_out: impl Fn(u32) -> bool, beyond: f32) -> (u32, f32) {
        let (mut best, mut first, mut second) = (0, f64::INFINITY, f64::INFINITY);
        for label in 0..self.centres.count() as u32 {
            if !is_out(label) {
                let distance = squared_distance(row, self.centres.row(label as usize));
                best = if distance < first { label } else { best };
                (first, second) = (first.min(distance), second.min(distance.max(first)));
            }
        }
        let second = (second.sqrt() * self.scale).min(f64::from(beyond).sqrt());
        (best, (second - first.sqrt() * self.scale).max(0.0) as f32)
    }

    /// The nearest centre of each row, for rows that are searched only once.
    pub fn labels_of(&self, rows: Rows, barred: Option<&[u32]>, space: &Space) -> Vec<u32> {
        let points = Points {
            exact: rows,
            coarse: &Coarse::new(rows, space, self.level),
        };
        let all: Vec<u32> = (0..rows.count() as u32).collect();
        self.search(points, &all, barred).labels
    }
}

/// A short tile repeats the last value.
#[inline(always)]
fn tile_at(values: &[u32], start: usize) -> [u32; TILE] {
    match values[start..].first_chunk() {
        Some(whole) => *whole,
        None => std::array::from_fn(|slot| values[(start + slot).min(values.len() - 1)]),
    }
}

/// In each lane: the place of the least score, that score, and the next.
#[inline(always)]
fn two_least<S: Simd>(simd: S, scores: &[f32x16<S>]) -> (u32x16<S>, f32x16<S>, f32x16<S>) {
    let far = f32x16::splat(simd, f32::INFINITY);
    let (mut best, mut place, mut first, mut second) =
        (u32x16::splat(simd, 0), u32x16::splat(simd, 0), far, far);
    for &score in scores {
        best = score.simd_lt(first).select(place, best);
        (first, second) = (first.min(score), second.min(score.max(first)));
        place += 1;
    }
    (best, first, second)
}

/// The nearest centre of each row, other than the one that is `barred` for it.
pub fn assign(
    rows: Rows,
    centres: Rows,
    barred: Option<&[u32]>,
    context: &Context,
) -> Result<Vec<u32>, Cancelled> {
    let space = Space::around(centres);
    let screen = Screen::new(centres, &space, context.level);
    let piece = (piece_rows(rows.width) / 8).next_multiple_of(TILE);
    let mut labels = vec![0; rows.count()];
    (labels.par_chunks_mut(piece))
        .zip(rows.values.par_chunks(piece * rows.width))
        .enumerate()
        .try_for_each(|(number, (labels, values))| {
            let barred = barred.map(|barred| &barred[number * piece..]);
            labels.copy_from_slice(&screen.labels_of(
                Rows::new(values, rows.width),
                barred,
                &space,
            ));
            context.check()
        })?;
    Ok(labels)
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::RngExt;

    #[test]
    fn screening_agrees_with_float64_on_near_ties() {
        let mut stream = crate::rng::stream(0, 0);
        for (width, k, noise) in [
            (1, 2, 1e-9),
            (2, 7, 1e-4),
            (3, 20, 1e-8),
            (8, 5, 1e-3),
            (17, 9, 1e-6),
            (40, 33, 1.0),
        ] {
            let mut draw = |n: usize| -> Vec<f64> {
                let value = |_| stream.random_range(0..3) as f64 + noise * stream.random::<f64>();
                (0..n * width).map(value).collect()
            };
            let (rows, centres) = (draw(500), draw(k));
            let (rows, centres) = (Rows::new(&rows, width), Rows::new(&centres, width));
            let two_nearest = |row| {
                let distance = |label: &u32| squared_distance(row, centres.row(*label as usize));
                let mut labels: Vec<u32> = (0..k as u32).collect();
                labels.sort_by(|a, b| distance(a).total_cmp(&distance(b)));
                (labels[0], labels[1])
            };
            let (first, second): (Vec<u32>, Vec<u32>) = rows.iter().map(two_nearest).unzip();
            for (_, level) in crate::simd::levels() {
                let found = |barred| assign(rows, centres, barred, &Context::new(level)).unwrap();
                assert_eq!(found(None), first);
                assert_eq!(found(Some(&first)), second);

                let space = Space::around(rows);
                let points = Points {
                    exact: rows,
                    coarse: &Coarse::new(rows, &space, level),
                };
                let all: Vec<u32> = (0..500).collect();
                let slacks = Screen::new(centres, &space, level)
                    .search(points, &all, None)
                    .slacks;
                for (row, &slack) in slacks.iter().enumerate() {
                    let to = |label: u32| {
                        squared_distance(rows.row(row), centres.row(label as usize)).sqrt()
                    };
                    let gap = (to(second[row]) - to(first[row])) * space.scale;
                    assert!(f64::from(slack) <= gap * (1.0 + 1e-6) + 1e-15);
                    assert!(slack > 0.0 || gap < 1e-12);
                }
            }
        }
    }
}
