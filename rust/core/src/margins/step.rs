//! One Metropolis-Hastings step on each of a vector of cells that share no drift.
//!
//! A lane has 16 bits. A step crosses at most two bin edges, and then one is even and the other is
//! odd: whatever belongs to an edge lies in the lane's first or second byte, by its parity.
//!
//! A step has four phases. Each is short enough for the processor to overlap it with the same
//! phase of other cells, which one long chain of dependent instructions would prevent.

use fearless_simd::prelude::*;

use super::schedule::TILE_COLUMNS;

/// The most chains that walk together. With more, a tile's state would overflow the nearest cache.
pub const CHAINS: usize = 16;
/// The lanes of the widest vector.
pub const WIDEST: usize = 32;
/// The lanes of a tile: one for each column of each chain.
pub const TILE_LANES: usize = TILE_COLUMNS * CHAINS;
pub const MAX_BINS: u16 = 20;
pub const EDGE_PAIRS: usize = MAX_BINS as usize / 2;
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

/// Where the lanes' drifts lie: from byte `offset` on, in one plane for each pair of edges.
pub struct Drifts<'a, const N: usize> {
    pub planes: &'a mut [[i8; N]; EDGE_PAIRS],
    pub offset: usize,
}

impl<const N: usize> Drifts<'_, N> {
    #[inline(always)]
    fn load<S: Simd>(&self, simd: S, pair: usize) -> S::i8s {
        read(simd, &self.planes[pair], self.offset)
    }

    #[inline(always)]
    fn add<S: Simd>(&mut self, simd: S, pair: usize, change: S::i8s) {
        let sum = self.load(simd, pair) + change;
        write(sum, &mut self.planes[pair], self.offset);
    }

    /// Each byte's drift at its own edge. `bits` are that edge's bits 1 to 4, where they matter.
    #[inline(always)]
    fn pick<S: Simd>(&self, simd: S, bits: [S::mask8s; 4]) -> S::i8s {
        let mut picked = [S::i8s::splat(simd, 0); EDGE_PAIRS / 2];
        for (index, picked) in picked.iter_mut().enumerate() {
            *picked = bits[0].select(self.load(simd, 2 * index + 1), self.load(simd, 2 * index));
        }
        let low = bits[1].select(picked[1], picked[0]);
        let high = bits[1].select(picked[3], picked[2]);
        bits[3].select(picked[4], bits[2].select(high, low))
    }
}

#[inline(always)]
fn read<S: Simd, V: SimdBase<S>>(simd: S, values: &[V::Element], first: usize) -> V {
    V::from_slice(simd, &values[first..first + V::LEN])
}

#[inline(always)]
fn write<S: Simd, V: SimdBase<S>>(vector: V, values: &mut [V::Element], first: usize) {
    vector.store_slice(&mut values[first..first + V::LEN]);
}

const fn bytes(even: u8, odd: u8) -> i16 {
    i16::from_ne_bytes([even, odd])
}

// The spare cache line keeps the arrays from competing for the same cache sets.
pub const PADDED: usize = TILE_LANES + WIDEST;

/// Marks a byte whose edge is not crossed.
const NO_EDGE: i8 = -1;

/// The steps of a tile's lanes, on their way through `draw`, `propose`, `decide` and `apply`. Each
/// of those takes the vector that starts at `lane`.
#[repr(C, align(64))]
pub struct Steps {
    /// Random numbers are a keyed hash of a counter, so a cell gets the same ones in any lane.
    /// Even and odd lanes lie apart, which lets `draw` join their halves without shuffles.
    counters: [[u32; PADDED / 2]; 2],
    masks: [[u32; PADDED / 2]; 2],
    stride: [u16; PADDED],
    luck: [u16; PADDED],
    levels: [u16; PADDED],
    edges: [i16; PADDED],
    /// −1 for a move to a lower level, otherwise 0.
    downward: [i16; PADDED],
    /// Half of the largest rise in E that would be accepted.
    allowance: [i16; PADDED],
}

impl Steps {
    pub const BLANK: Self = Self {
        counters: [[0; PADDED / 2]; 2],
        masks: [[0; PADDED / 2]; 2],
        stride: [0; PADDED],
        luck: [0; PADDED],
        levels: [0; PADDED],
        edges: [0; PADDED],
        downward: [0; PADDED],
        allowance: [0; PADDED],
    };

    pub fn set_key(&mut self, lane: usize, counter: u32, mask: u32) {
        self.counters[lane % 2][lane / 2] = counter;
        self.masks[lane % 2][lane / 2] = mask;
    }

    #[inline(always)]
    fn hash<S: Simd>(&self, simd: S, parity: usize, lane: usize, clock: u32) -> S::u32s {
        let x = read::<S, S::u32s>(simd, &self.counters[parity], lane / 2) + clock;
        let x = (x ^ (x >> 16)) * MIXERS[0];
        (x ^ (x >> 15) ^ read::<S, S::u32s>(simd, &self.masks[parity], lane / 2)) * MIXERS[1]
    }

    #[inline(always)]
    pub fn draw<S: Simd>(&mut self, simd: S, lane: usize, clock: u32) {
        let (even, odd) = (
            self.hash(simd, 0, lane, clock),
            self.hash(simd, 1, lane, clock),
        );
        let high: S::u16s = ((even >> 16) | (odd & 0xFFFF_0000)).bitcast();
        let low: S::u16s = ((even & 0xFFFF) | (odd << 16)).bitcast();
        write(low ^ high, &mut self.stride, lane);
        write(high, &mut self.luck, lane);
    }

    /// With `reach` in an array, the compiler multiplies in 16 bits.
    #[inline(always)]
    pub fn propose<S: Simd>(
        &mut self,
        simd: S,
        lane: usize,
        (rule, reach): (Rule, &[u16; WIDEST]),
        levels: &[u16; TILE_LANES],
    ) {
        let stride: S::u16s = read(simd, &self.stride, lane);
        let mut length = stride << 1;
        for (length, &reach) in length.as_mut_slice().iter_mut().zip(reach) {
            *length = ((u32::from(*length) * u32::from(reach)) >> 16) as u16;
        }
        let downward = stride.bitcast::<S::i16s>() >> 15;
        let sign: S::u16s = downward.bitcast();
        let old: S::u16s = read(simd, levels, lane);
        let new = old + ((length ^ sign) - sign);
        write(new, &mut self.levels, lane);
        write(downward, &mut self.downward, lane);

        let old: S::i16s = (old >> BIN_SHIFT).bitcast();
        let new: S::i16s = (new >> BIN_SHIFT).bitcast();
        let (first, last) = (old.min(new) * bytes(1, 1), old.max(new) * bytes(1, 1));
        let edges = ((first + bytes(1, 0)) & !bytes(1, 0)) | bytes(0, 1);
        let (edges, last): (S::i8s, S::i8s) = (edges.bitcast(), last.bitcast());
        let edges = edges
            .simd_lt(last)
            .select(edges, S::i8s::splat(simd, NO_EDGE));
        write(edges.bitcast::<S::i16s>(), &mut self.edges, lane);

        let luck: S::i16s = (read::<S, S::u16s>(simd, &self.luck, lane) ^ 0x8000).bitcast();
        let [easy, hard] = rule.chances.map(|chance| (chance ^ 0x8000) as i16);
        // A level below zero has wrapped round, so one comparison finds both ends of the range.
        let outside = new.simd_gt(rule.bins as i16 - 1).to_vector() << 8;
        let allowance = outside - luck.simd_lt(easy).to_vector() - luck.simd_lt(hard).to_vector();
        write(allowance, &mut self.allowance, lane);
    }

    /// Moves the lanes that accept. Gives −1 for each of the others.
    #[inline(always)]
    pub fn decide<S: Simd, const R: usize, const C: usize>(
        &mut self,
        simd: S,
        lane: usize,
        (rows, columns): (Drifts<R>, Drifts<C>),
        levels: &mut [u16; TILE_LANES],
    ) -> S::i16s {
        let downward: S::i8s = read::<S, S::i16s>(simd, &self.downward, lane).bitcast();
        let both: S::i16s = read(simd, &self.edges, lane);
        let edges: S::i8s = both.bitcast();
        let bits = [
            (both << 6).bitcast::<S::i8s>().simd_lt(0),
            (both << 5).bitcast::<S::i8s>().simd_lt(0),
            edges.simd_gt(7),
            edges.simd_gt(15),
        ];
        // The error falls where the move opposes the drift.
        let row_falls = (rows.pick(simd, bits) ^ downward).simd_gt(downward);
        let column_falls = (columns.pick(simd, bits) ^ downward).simd_gt(downward);
        let rises = row_falls.to_vector() + column_falls.to_vector() + 1;
        let rises: S::i16s = (rises & edges.simd_gt(NO_EDGE).to_vector()).bitcast();
        let half_rise = (rises * bytes(1, 1)) >> 8;
        let rejected = half_rise.simd_gt(read::<S, S::i16s>(simd, &self.allowance, lane));
        write(both | rejected.to_vector(), &mut self.edges, lane);
        let (old, new): (S::u16s, S::u16s) =
            (read(simd, levels, lane), read(simd, &self.levels, lane));
        write(rejected.select(old, new), levels, lane);
        rejected.to_vector()
    }

    #[inline(always)]
    pub fn apply<S: Simd, const R: usize, const C: usize>(
        &self,
        simd: S,
        lane: usize,
        (mut rows, mut columns): (Drifts<R>, Drifts<C>),
    ) {
        // A cell that moves up leaves the cumulative counts of the edges that it crosses.
        let change = !read::<S, S::i16s>(simd, &self.downward, lane).bitcast::<S::i8s>() | 1;
        let crossed: S::i8s = read::<S, S::i16s>(simd, &self.edges, lane).bitcast();
        for pair in 0..EDGE_PAIRS {
            let edges = S::i16s::splat(simd, bytes(2 * pair as u8, 2 * pair as u8 + 1));
            let change = change & crossed.simd_eq(edges.bitcast::<S::i8s>()).to_vector();
            rows.add(simd, pair, change);
            columns.add(simd, pair, change);
        }
    }
}
