//! One Metropolis-Hastings step on each of 32 cells that share no drift.
//!
//! A step has four phases. Each is short enough for the processor to overlap it with the same
//! phase of other cells, which one long chain of dependent instructions would prevent.

use fearless_simd::prelude::*;
use fearless_simd::{i8x32, i16x16, mask8x32, u16x16, u32x8};

pub const LANES: usize = 32;
pub const MAX_BINS: u16 = 20;
pub const EDGES: usize = MAX_BINS as usize - 1;
const BIN_SHIFT: u32 = 11;
pub const LEVELS_PER_BIN: u16 = 1 << BIN_SHIFT;
/// A level so far out of range that every step from it is rejected. It fills idle lanes.
pub const IDLE: u16 = 24 * LEVELS_PER_BIN;
/// What a lane's counter gains from one step to the next: 2³² over the golden ratio.
pub const TICK: u32 = 0x9E37_79B9;
/// The multipliers of C. Wellons's public-domain hash `lowbias32`.
pub const MIXERS: [u32; 2] = [0x7FEB_352D, 0x846C_A68B];

/// The chain's settings as whole numbers.
#[derive(Debug, Clone, Copy)]
pub struct Rule {
    pub bins: u16,
    /// A step is shorter than this: a tenth of the range, and so at most two bins.
    pub reach: u16,
    /// In 65,536ths, the chances of accepting a rise of 2 and of 4 in E. No other rise occurs:
    /// each crossed edge changes a row's and a column's error by ±1.
    pub chances: [u16; 2],
}

impl Rule {
    pub fn new(bins: u16, weight: f64) -> Self {
        Self {
            bins,
            reach: (bins * LEVELS_PER_BIN + 5) / 10,
            chances: [2.0, 4.0].map(|rise| ((-weight * rise).exp() * 65536.0).round() as u16),
        }
    }
}

/// Random numbers are a keyed hash of a counter, so a cell gets the same ones in any lane.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub struct Keys {
    counters: [[u32; 8]; 4],
    masks: [[u32; 8]; 4],
}

impl Keys {
    pub fn set(&mut self, lane: usize, counter: u32, mask: u32) {
        // Even and odd lanes lie apart, which lets `random` join their halves without shuffles.
        let (vector, slot) = (lane / 16 * 2 + lane % 2, lane % 16 / 2);
        self.counters[vector][slot] = counter;
        self.masks[vector][slot] = mask;
    }

    #[inline(always)]
    fn hash<S: Simd>(&self, simd: S, vector: usize, clock: u32) -> u32x8<S> {
        let x = u32x8::from_slice(simd, &self.counters[vector]) + clock;
        let x = (x ^ (x >> 16)) * MIXERS[0];
        (x ^ (x >> 15) ^ u32x8::from_slice(simd, &self.masks[vector])) * MIXERS[1]
    }

    /// Two random 16-bit numbers for each lane of one half.
    #[inline(always)]
    fn random<S: Simd>(&self, simd: S, half: usize, clock: u32) -> (u16x16<S>, u16x16<S>) {
        let even = self.hash(simd, 2 * half, clock);
        let odd = self.hash(simd, 2 * half + 1, clock);
        let high: u16x16<S> = ((even >> 16) | (odd & 0xFFFF_0000)).bitcast();
        let low: u16x16<S> = ((even & 0xFFFF) | (odd << 16)).bitcast();
        (low ^ high, high)
    }
}

#[inline(always)]
fn bins<S: Simd>(low: u16x16<S>, high: u16x16<S>) -> i8x32<S> {
    let low = (low >> BIN_SHIFT).cast_signed();
    low.saturating_narrow((high >> BIN_SHIFT).cast_signed())
}

/// Where the lanes' drifts lie: at `offset` in one plane for each edge.
pub struct Drifts<'a, const N: usize> {
    pub planes: &'a mut [[i8; N]; EDGES],
    pub offset: usize,
}

impl<const N: usize> Drifts<'_, N> {
    #[inline(always)]
    fn load<S: Simd>(&self, simd: S, edge: usize) -> i8x32<S> {
        i8x32::from_slice(simd, &self.planes[edge][self.offset..self.offset + LANES])
    }

    #[inline(always)]
    fn add<S: Simd>(&mut self, edge: usize, change: i8x32<S>) {
        let sum = self.load(change.simd, edge) + change;
        sum.store_slice(&mut self.planes[edge][self.offset..self.offset + LANES]);
    }

    /// Each lane's drift at its own edge, of the given parity. `bits` are that edge's bits 1 to 4, where they matter.
    #[inline(always)]
    fn pick<S: Simd>(&self, simd: S, parity: usize, bits: [mask8x32<S>; 4]) -> i8x32<S> {
        let mut pairs = [i8x32::splat(simd, 0); 5];
        for (index, pair) in pairs.iter_mut().enumerate() {
            let edge = 4 * index + parity;
            *pair = self.load(simd, edge);
            if edge + 2 < EDGES {
                *pair = bits[0].select(self.load(simd, edge + 2), *pair);
            }
        }
        let low = bits[1].select(pairs[1], pairs[0]);
        let high = bits[1].select(pairs[3], pairs[2]);
        bits[3].select(pairs[4], bits[2].select(high, low))
    }
}

/// Marks a lane that crosses no edge.
const NO_EDGE: i8 = -1;

/// A step of each lane, on its way through `draw`, `propose`, `decide` and `apply`.
#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
pub struct Step {
    levels: [u16; LANES],
    luck: [u16; LANES],
    /// Read from here, and not from the rule, it lets the compiler multiply in 16 bits.
    reach: [u16; 16],
    /// A step crosses at most two edges, and then one is even and the other is odd.
    edges: [[i8; LANES]; 2],
    /// −1 for a move to a higher bin, otherwise 0.
    upward: [i8; LANES],
    /// Half of the largest rise in E that would be accepted.
    allowance: [i8; LANES],
}

impl Step {
    pub fn new(rule: Rule) -> Self {
        Self {
            reach: [rule.reach; 16],
            ..Self::default()
        }
    }

    /// Leaves the random bits of each lane in `levels` and `luck`.
    #[inline(always)]
    pub fn draw<S: Simd>(&mut self, simd: S, keys: &Keys, clock: u32) {
        for half in 0..2 {
            let (stride, luck) = keys.random(simd, half, clock);
            stride.store_slice(&mut self.levels[16 * half..][..16]);
            luck.store_slice(&mut self.luck[16 * half..][..16]);
        }
    }

    #[inline(always)]
    pub fn propose<S: Simd>(&mut self, simd: S, rule: Rule, levels: &[u16; LANES]) {
        let mut old = [u16x16::splat(simd, 0); 2];
        let mut new = old;
        let mut allowance = [i16x16::splat(simd, 0); 2];
        for half in 0..2 {
            let stride = u16x16::from_slice(simd, &self.levels[16 * half..][..16]);
            let luck = u16x16::from_slice(simd, &self.luck[16 * half..][..16]);
            let mut length = stride << 1;
            for (length, reach) in length.as_mut_array().iter_mut().zip(self.reach) {
                *length = ((u32::from(*length) * u32::from(reach)) >> 16) as u16;
            }
            let sign = (stride.cast_signed() >> 15).cast_unsigned();
            old[half] = u16x16::from_slice(simd, &levels[16 * half..][..16]);
            new[half] = old[half] + ((length ^ sign) - sign);
            new[half].store_slice(&mut self.levels[16 * half..][..16]);
            let [easy, hard] = rule.chances;
            allowance[half] = luck.simd_ge(easy).to_vector() + luck.simd_ge(hard).to_vector() + 2;
        }
        let (old, new) = (bins(old[0], old[1]), bins(new[0], new[1]));
        let (first, last) = (old.min(new), old.max(new));
        for (edges, edge) in self.edges.iter_mut().zip([(first + 1) & !1, first | 1]) {
            (edge | !edge.simd_lt(last).to_vector()).store_slice(edges);
        }
        new.simd_gt(old).to_vector().store_slice(&mut self.upward);
        // A level below zero has wrapped round, so one comparison finds both ends of the range.
        let in_range = new.simd_lt(rule.bins as i8);
        let allowance = allowance[0].saturating_narrow(allowance[1]);
        (in_range.select(allowance, i8x32::splat(simd, i8::MIN))).store_slice(&mut self.allowance);
    }

    /// Moves the lanes that accept, and counts them.
    #[inline(always)]
    pub fn decide<S: Simd, const R: usize, const C: usize>(
        &mut self,
        simd: S,
        (rows, columns): (Drifts<R>, Drifts<C>),
        levels: &mut [u16; LANES],
    ) -> u32 {
        let upward = i8x32::from_slice(simd, &self.upward);
        let mut half_rise = i8x32::splat(simd, 0);
        for parity in 0..2 {
            let edge = i8x32::from_slice(simd, &self.edges[parity]);
            let bits = [
                (edge & 2).simd_eq(2),
                (edge & 4).simd_eq(4),
                edge.simd_gt(7),
                edge.simd_gt(15),
            ];
            // The error falls where the move opposes the drift.
            let row_falls = (rows.pick(simd, parity, bits) ^ upward).simd_lt(upward);
            let column_falls = (columns.pick(simd, parity, bits) ^ upward).simd_lt(upward);
            let rise = row_falls.to_vector() + column_falls.to_vector() + 1;
            half_rise += rise & edge.simd_gt(NO_EDGE).to_vector();
        }
        let rejected = half_rise.simd_gt(i8x32::from_slice(simd, &self.allowance));
        for edges in &mut self.edges {
            (i8x32::from_slice(simd, edges) | rejected.to_vector()).store_slice(edges);
        }
        let (low, high) = rejected.widen();
        for (half, rejected) in [low, high].into_iter().enumerate() {
            let levels = &mut levels[16 * half..][..16];
            let new = u16x16::from_slice(simd, &self.levels[16 * half..][..16]);
            (rejected.select(u16x16::from_slice(simd, levels), new)).store_slice(levels);
        }
        LANES as u32 - rejected.to_bitmask().count_ones()
    }

    #[inline(always)]
    pub fn apply<S: Simd, const R: usize, const C: usize>(
        &self,
        simd: S,
        (mut rows, mut columns): (Drifts<R>, Drifts<C>),
    ) {
        // A cell that moves up leaves the cumulative counts of the edges that it crosses.
        let change = i8x32::from_slice(simd, &self.upward) | 1;
        for parity in 0..2 {
            let crossed = i8x32::from_slice(simd, &self.edges[parity]);
            for slot in 0..(EDGES + 1 - parity) / 2 {
                let edge = 2 * slot + parity;
                let change = change & crossed.simd_eq(edge as i8).to_vector();
                rows.add(edge, change);
                columns.add(edge, change);
            }
        }
    }
}
