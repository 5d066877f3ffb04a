//! Products with a matrix whose entries have random signs, for eight draws of the signs at once.
//!
//! Each entry has a byte, whose bits are its signs in the eight lanes. The draws share the entries
//! and their positions, so one pass over those serves them all. Every sum has a fixed order.

use std::array::from_fn;
use std::ops::{Add, Mul, Range};

use fearless_simd::dispatch;
use rayon::prelude::*;

use crate::parallel::{Cancelled, Context};

pub const LANES: usize = 8;
/// Terms that are added in the entries' precision, before their sum goes into a double.
const RUN: usize = 512;
/// This many sums, of eight singles each, stay in the second cache.
const BLOCK: usize = 8192;
/// Shorter pieces of a sparse line would cost more to find than to add.
const FEWEST_IN_BLOCK: usize = 512;
/// Whole lines that are added in one pass over the sums.
const TILE: usize = 4;
const ENTRIES_PER_TASK: usize = 1 << 16;

pub trait Real: Copy + Default + Send + Sync + Add<Output = Self> + Mul<Output = Self> {
    fn narrow(value: f64) -> Self;
    fn widen(self) -> f64;
}

impl Real for f32 {
    fn narrow(value: f64) -> Self {
        value as f32
    }
    fn widen(self) -> f64 {
        self.into()
    }
}

impl Real for f64 {
    fn narrow(value: f64) -> Self {
        value
    }
    fn widen(self) -> f64 {
        self
    }
}

#[derive(Clone, Copy, Default)]
#[repr(align(32))]
struct Lanes<T>([T; LANES]);

/// A matrix stored line by line. Without `positions`, every line is whole; with them, they ascend
/// in each line.
pub struct Flipped<'a, T> {
    starts: &'a [i64],
    positions: Option<&'a [i32]>,
    values: &'a [T],
    signs: &'a [u8],
    patterns: [Lanes<T>; 256],
}

impl<'a, T: Real> Flipped<'a, T> {
    pub fn new(
        starts: &'a [i64],
        positions: Option<&'a [i32]>,
        values: &'a [T],
        signs: &'a [u8],
    ) -> Self {
        let sign = |byte: usize, lane: usize| T::narrow(1.0 - 2.0 * (byte >> lane & 1) as f64);
        Self {
            starts,
            positions,
            values,
            signs,
            patterns: from_fn(|byte| Lanes(from_fn(|lane| sign(byte, lane)))),
        }
    }

    /// `out[line]` gets the line's inner product with `vector`.
    pub fn project(
        &self,
        vector: &[[f64; LANES]],
        out: &mut [[f64; LANES]],
        context: &Context,
    ) -> Result<(), Cancelled> {
        let vector = narrowed(vector);
        let step = (ENTRIES_PER_TASK * out.len()).div_ceil(self.values.len().max(1));
        (out.par_chunks_mut(step).enumerate()).try_for_each(|(task, out)| {
            dispatch!(context.level, _ => self.project_lines(task * step, &vector, out));
            context.check()
        })
    }

    /// `out` gets the sum of the lines, each times its `weights`.
    pub fn combine(
        &self,
        weights: &[[f64; LANES]],
        out: &mut [[f64; LANES]],
        context: &Context,
    ) -> Result<(), Cancelled> {
        let weights = narrowed(weights);
        let spacing = (weights.len() * out.len()).div_ceil(self.values.len().max(1));
        let n_blocks = out.len().div_ceil(BLOCK.max(FEWEST_IN_BLOCK * spacing));
        let step = (out.len()).div_ceil(n_blocks.next_multiple_of(rayon::current_num_threads()));
        (out.par_chunks_mut(step).enumerate()).try_for_each(|(task, out)| {
            let mut sums = vec![Lanes::default(); out.len()];
            let first = task * step;
            dispatch!(context.level, _ => self.add_lines(&weights, first, &mut sums, context))?;
            for (out, sum) in out.iter_mut().zip(sums) {
                *out = sum.0.map(T::widen);
            }
            Ok(())
        })
    }

    #[inline(always)]
    fn span(&self, line: usize) -> Range<usize> {
        self.starts[line] as usize..self.starts[line + 1] as usize
    }

    #[inline(always)]
    fn add_term(&self, sum: &mut Lanes<T>, value: T, sign: u8, factor: &Lanes<T>) {
        let pattern = &self.patterns[usize::from(sign)].0;
        sum.0 = from_fn(|lane| sum.0[lane] + pattern[lane] * value * factor.0[lane]);
    }

    #[inline(always)]
    fn project_lines(&self, first: usize, vector: &[Lanes<T>], out: &mut [[f64; LANES]]) {
        for (line, total) in (first..).zip(out) {
            let span = self.span(line);
            *total = [0.0; LANES];
            for start in span.clone().step_by(RUN) {
                let run = start..span.end.min(start + RUN);
                let sum = match self.positions {
                    Some(all) => self.dot(&run, &all[run.clone()], |&at| &vector[at as usize]),
                    None => self.dot(&run, &vector[start - span.start..][..run.len()], |x| x),
                };
                add_widened(total, &sum);
            }
        }
    }

    /// Four sums at a time hide the latency of an addition.
    #[inline(always)]
    fn dot<'b, K>(
        &self,
        run: &Range<usize>,
        keys: &'b [K],
        factor: impl Fn(&'b K) -> &'b Lanes<T>,
    ) -> Lanes<T>
    where
        T: 'b,
    {
        let (values, last_values) = self.values[run.clone()].as_chunks::<4>();
        let (signs, last_signs) = self.signs[run.clone()].as_chunks::<4>();
        let (keys, last_keys) = keys.as_chunks::<4>();
        let [mut a, mut b, mut c, mut d] = [Lanes::default(); 4];
        for ((values, signs), keys) in values.iter().zip(signs).zip(keys) {
            self.add_term(&mut a, values[0], signs[0], factor(&keys[0]));
            self.add_term(&mut b, values[1], signs[1], factor(&keys[1]));
            self.add_term(&mut c, values[2], signs[2], factor(&keys[2]));
            self.add_term(&mut d, values[3], signs[3], factor(&keys[3]));
        }
        for ((&value, &sign), key) in last_values.iter().zip(last_signs).zip(last_keys) {
            self.add_term(&mut a, value, sign, factor(key));
        }
        Lanes(from_fn(|i| (a.0[i] + b.0[i]) + (c.0[i] + d.0[i])))
    }

    /// Adds the parts of all lines that lie from `first` on, as far as `sums` reach.
    #[inline(always)]
    fn add_lines(
        &self,
        weights: &[Lanes<T>],
        first: usize,
        sums: &mut [Lanes<T>],
        context: &Context,
    ) -> Result<(), Cancelled> {
        for (tile, weights) in weights.chunks(TILE).enumerate() {
            if let (None, Ok(weights)) = (self.positions, weights.try_into()) {
                self.add_tile(tile * TILE, weights, first, sums);
            } else {
                for (line, &weight) in (tile * TILE..).zip(weights) {
                    self.add_line(line, weight, first, sums);
                }
            }
            context.check()?;
        }
        Ok(())
    }

    #[inline(always)]
    fn add_tile(
        &self,
        line: usize,
        weights: [Lanes<T>; TILE],
        first: usize,
        sums: &mut [Lanes<T>],
    ) {
        let [a, b, c, d] = from_fn(|i| {
            let start = self.starts[line + i] as usize + first;
            self.values[start..].iter().zip(&self.signs[start..])
        });
        for (slot, ((a, b), (c, d))) in sums.iter_mut().zip(a.zip(b).zip(c.zip(d))) {
            let mut sum = *slot;
            for ((&value, &sign), weight) in [a, b, c, d].into_iter().zip(&weights) {
                self.add_term(&mut sum, value, sign, weight);
            }
            *slot = sum;
        }
    }

    #[inline(always)]
    fn add_line(&self, line: usize, weight: Lanes<T>, first: usize, sums: &mut [Lanes<T>]) {
        let span = self.span(line);
        let (values, signs) = (&self.values[span.clone()], &self.signs[span.clone()]);
        let Some(positions) = self.positions else {
            let entries = values[first..].iter().zip(&signs[first..]);
            for (sum, (&value, &sign)) in sums.iter_mut().zip(entries) {
                self.add_term(sum, value, sign, &weight);
            }
            return;
        };
        let positions = &positions[span];
        let skip = match first {
            0 => 0,
            _ => positions.partition_point(|&at| (at as usize) < first),
        };
        let entries = values[skip..].iter().zip(&signs[skip..]);
        for (&at, (&value, &sign)) in positions[skip..].iter().zip(entries) {
            let Some(sum) = sums.get_mut(at as usize - first) else {
                break;
            };
            self.add_term(sum, value, sign, &weight);
        }
    }
}

/// Inlined, this would lead the compiler to keep the sums in vectors of half the width.
#[inline(never)]
fn add_widened<T: Real>(total: &mut [f64; LANES], sum: &Lanes<T>) {
    *total = from_fn(|lane| total[lane] + sum.0[lane].widen());
}

fn narrowed<T: Real>(vector: &[[f64; LANES]]) -> Vec<Lanes<T>> {
    vector.iter().map(|x| Lanes(x.map(T::narrow))).collect()
}
