//! One Metropolis-Hastings step on each of 32 cells that share no drift.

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

/// What 16 lanes propose.
struct Proposal<S: Simd> {
    old: u16x16<S>,
    new: u16x16<S>,
    /// Half of the largest rise in E that would be accepted.
    allowance: i16x16<S>,
}

#[inline(always)]
fn propose<S: Simd>(rule: Rule, old: u16x16<S>, random: (u16x16<S>, u16x16<S>)) -> Proposal<S> {
    let simd = old.simd;
    let (stride, luck) = random;
    let (low, high) = (stride << 1).widening_mul(u16x16::splat(simd, rule.reach));
    let length = (low >> 16).narrow(high >> 16);
    let sign = (stride.cast_signed() >> 15).cast_unsigned();
    let [easy, hard] = rule.chances;
    Proposal {
        old,
        new: old + ((length ^ sign) - sign),
        allowance: -(luck.simd_lt(easy).to_vector() + luck.simd_lt(hard).to_vector()),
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

    /// Each lane's drift at its own edge, of the given parity. `bits` are that edge's bits 1 to 4.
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

/// Steps every lane, and counts those that accept.
#[inline(always)]
pub fn step<S: Simd, const R: usize, const C: usize>(
    simd: S,
    rule: Rule,
    (keys, clock): (&Keys, u32),
    levels: &mut [u16; LANES],
    mut rows: Drifts<R>,
    mut columns: Drifts<C>,
) -> u32 {
    let (low_levels, high_levels) = levels.split_at_mut(LANES / 2);
    let low = u16x16::from_slice(simd, low_levels);
    let high = u16x16::from_slice(simd, high_levels);
    let low = propose(rule, low, keys.random(simd, 0, clock));
    let high = propose(rule, high, keys.random(simd, 1, clock));

    let (old, new) = (bins(low.old, high.old), bins(low.new, high.new));
    let (first, last) = (old.min(new), old.max(new));
    let upward = new.simd_gt(old).to_vector();
    // A cell that moves up leaves the cumulative counts of the edges that it crosses.
    let change = upward | 1;
    // Of the two edges that a step may cross, one is even and one is odd.
    let edges = [(first + 1) & !1, first | 1];
    let crossed = [edges[0].simd_lt(last), edges[1].simd_lt(last)];

    let zero = i8x32::splat(simd, 0);
    let mut half_rise = zero;
    for parity in 0..2 {
        let edge = edges[parity];
        let bits = [
            (edge & 2).simd_eq(2),
            (edge & 4).simd_eq(4),
            (edge & 8).simd_eq(8),
            edge.simd_gt(15),
        ];
        // The error falls where the change opposes the drift.
        let row_falls = ((rows.pick(simd, parity, bits) ^ upward) - upward).simd_lt(0);
        let column_falls = ((columns.pick(simd, parity, bits) ^ upward) - upward).simd_lt(0);
        let rise = row_falls.to_vector() + column_falls.to_vector() + 1;
        half_rise += rise & crossed[parity].to_vector();
    }
    // A level below zero has wrapped round, so one comparison finds both ends of the range.
    let accepted = new.simd_lt(rule.bins as i8)
        & !half_rise.simd_gt(low.allowance.saturating_narrow(high.allowance));

    for parity in 0..2 {
        let change = change & (accepted & crossed[parity]).to_vector();
        for slot in 0..(EDGES + 1 - parity) / 2 {
            let edge = 2 * slot + parity;
            let change = change & edges[parity].simd_eq(edge as i8).to_vector();
            rows.add(edge, change);
            columns.add(edge, change);
        }
    }
    let (low_accepted, high_accepted) = accepted.widen();
    low_accepted
        .select(low.new, low.old)
        .store_slice(low_levels);
    high_accepted
        .select(high.new, high.old)
        .store_slice(high_levels);
    accepted.to_bitmask().count_ones()
}
