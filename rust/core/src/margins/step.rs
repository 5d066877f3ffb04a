//! One Metropolis-Hastings step on each of a vector of cells that share no drift.
//!
//! Edge e is the lower edge of bin e. A step crosses at most two edges, and then one is odd and the
//! other even. A lane has 16 bits: the first byte is for the odd edge, and the second for the even.
//!
//! A step has three phases. Each is short enough for the processor to overlap it with the same
//! phase of other cells, which one long chain of dependent instructions would prevent.

use std::array::from_fn;

use fearless_simd::prelude::*;

use super::schedule::TILE_COLUMNS;

/// The lanes of the widest vector, and so the most chains that walk together.
pub const WIDEST: usize = 32;
/// The lanes of a tile: one for each column of each chain.
pub const TILE_LANES: usize = TILE_COLUMNS * WIDEST;
pub const MAX_BINS: u16 = 20;
pub const EDGE_PAIRS: usize = MAX_BINS as usize / 2;
const BIN_SHIFT: u32 = 11;
pub const LEVELS_PER_BIN: u16 = 1 << BIN_SHIFT;
/// A level so far out of range that every step from it is rejected. It fills idle lanes.
pub const IDLE: u16 = 24 * LEVELS_PER_BIN;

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

    /// Each byte's drift at its own edge. `bits` are those of its plane's number, where they matter.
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

/// How many odd edges, and how many even ones, lie at or below each level.
#[inline(always)]
fn edges_passed<S: Simd>(levels: S::u16s) -> S::i8s {
    let (odd, even) = (levels + LEVELS_PER_BIN, levels);
    let [first, second] = [[1, 0], [0, 1]].map(u16::from_ne_bytes);
    (((odd >> (BIN_SHIFT + 1)) * first) | ((even >> (BIN_SHIFT + 1)) * second)).bitcast()
}

// The spare cache line keeps the arrays from competing for the same cache sets.
pub const PADDED: usize = TILE_LANES + WIDEST;

/// The random words that all lanes share at one time.
///
/// Each of a lane's two numbers is its own random key times an odd word, plus another word. So at
/// one time all lanes are independent, and in one lane all times are.
#[derive(Clone, Copy)]
pub struct Words {
    pub factors: [u16; 2],
    pub offsets: [u16; 2],
}

impl Words {
    #[inline(always)]
    pub fn new(random: u64) -> Self {
        Self {
            factors: [0, 16].map(|shift| (random >> shift) as u16 | 1),
            offsets: [32, 48].map(|shift| (random >> shift) as u16),
        }
    }
}

/// The steps of a tile's lanes, on their way through `propose`, `decide` and `apply`. Each of those
/// takes the vector that starts at `lane`.
#[repr(C, align(64))]
pub struct Steps {
    keys: [[u16; PADDED]; 2],
    strides: [i16; PADDED],
    /// In each byte, the plane of the edge that is crossed, and what its drifts would gain.
    pairs: [i16; PADDED],
    changes: [i16; PADDED],
    /// The least rise in E that would be rejected, in one of the lane's bytes.
    limits: [i16; PADDED],
    /// The rest is the same in every lane. Read from arrays, it keeps products in 16 bits, and
    /// costs the loops no broadcasts.
    span: [i16; WIDEST],
    last_level: [u16; WIDEST],
    chances: [[i16; WIDEST]; 2],
    numbers: [[i8; 2 * WIDEST]; EDGE_PAIRS],
    factors: [[u16; WIDEST]; 2],
    offsets: [[u16; WIDEST]; 2],
}

impl Steps {
    pub fn new(rule: Rule) -> Self {
        Self {
            keys: [[0; PADDED]; 2],
            strides: [0; PADDED],
            pairs: [0; PADDED],
            changes: [0; PADDED],
            limits: [0; PADDED],
            numbers: from_fn(|number| [number as i8; _]),
            factors: [[0; _]; _],
            offsets: [[0; _]; _],
            span: [2 * rule.reach as i16; WIDEST],
            last_level: [rule.bins * LEVELS_PER_BIN - 1; WIDEST],
            chances: rule
                .chances
                .map(|chance| [(chance ^ 0x8000) as i16; WIDEST]),
        }
    }

    pub fn set_keys(&mut self, lane: usize, keys: [u16; 2]) {
        [self.keys[0][lane], self.keys[1][lane]] = keys;
    }

    #[inline(always)]
    pub fn set_words<S: Simd>(&mut self, simd: S, words: Words) {
        for i in 0..2 {
            write(
                S::u16s::splat(simd, words.factors[i]),
                &mut self.factors[i],
                0,
            );
            write(
                S::u16s::splat(simd, words.offsets[i]),
                &mut self.offsets[i],
                0,
            );
        }
    }

    #[inline(always)]
    fn draw<S: Simd>(&self, simd: S, lane: usize, which: usize) -> S::i16s {
        let key: S::u16s = read(simd, &self.keys[which], lane);
        let factor: S::u16s = read(simd, &self.factors[which], 0);
        (key * factor + read::<S, S::u16s>(simd, &self.offsets[which], 0)).bitcast()
    }

    #[inline(always)]
    fn number<S: Simd>(&self, simd: S, number: usize) -> S::i8s {
        read(simd, &self.numbers[number], 0)
    }

    #[inline(always)]
    pub fn propose<S: Simd>(&mut self, simd: S, lane: usize, levels: &[u16; TILE_LANES]) {
        let luck = self.draw(simd, lane, 0);
        // Odd numbers lie evenly about zero, before and after the scaling.
        let mut stride = (self.draw(simd, lane, 1) ^ luck) | 1;
        for (stride, &span) in stride.as_mut_slice().iter_mut().zip(&self.span) {
            *stride = ((i32::from(*stride) * i32::from(span)) >> 16) as i16;
        }
        let (old, stride): (S::u16s, _) = (read(simd, levels, lane), stride | 1);
        let new = old + stride.bitcast::<S::u16s>();
        write(stride, &mut self.strides, lane);

        let (before, after) = (edges_passed::<S>(old), edges_passed::<S>(new));
        write(
            before.min(after).bitcast::<S::i16s>(),
            &mut self.pairs,
            lane,
        );
        // A cell that moves up leaves the cumulative counts of the edges that it crosses.
        write(
            (before - after).bitcast::<S::i16s>(),
            &mut self.changes,
            lane,
        );

        let easy = luck.simd_lt(read::<S, S::i16s>(simd, &self.chances[0], 0));
        let hard = luck.simd_lt(read::<S, S::i16s>(simd, &self.chances[1], 0));
        let limit = (easy.to_vector() & 2) + (hard.to_vector() & 2) + 1;
        // A level below zero has wrapped round, so one comparison finds both ends of the range.
        let is_inside = new.simd_le(read::<S, S::u16s>(simd, &self.last_level, 0));
        write(
            is_inside.select(limit, S::i16s::splat(simd, -64)),
            &mut self.limits,
            lane,
        );
    }

    /// Moves the lanes that accept, and gives −1 for each of them.
    #[inline(always)]
    pub fn decide<S: Simd, const R: usize, const C: usize>(
        &mut self,
        simd: S,
        lane: usize,
        (rows, columns): (Drifts<R>, Drifts<C>),
        levels: &mut [u16; TILE_LANES],
    ) -> S::i16s {
        let both: S::i16s = read(simd, &self.pairs, lane);
        let pairs: S::i8s = both.bitcast();
        let bits = [
            (both << 7).bitcast::<S::i8s>().simd_lt(0),
            (both << 6).bitcast::<S::i8s>().simd_lt(0),
            pairs.simd_gt(self.number(simd, 3)),
            pairs.simd_gt(self.number(simd, 7)),
        ];
        let both: S::i16s = read(simd, &self.changes, lane);
        let changes: S::i8s = both.bitcast();
        let limit: S::i8s = read::<S, S::i16s>(simd, &self.limits, lane).bitcast();
        let (row, column) = (rows.pick(simd, bits), columns.pick(simd, bits));
        let after = (row + changes).abs() + (column + changes).abs();
        let accepted = (after - (row.abs() + limit + column.abs())).pairwise_widening_add() >> 15;
        write(both & accepted, &mut self.changes, lane);
        let stride = read::<S, S::i16s>(simd, &self.strides, lane) & accepted;
        write(
            stride.bitcast::<S::u16s>() + read::<S, S::u16s>(simd, levels, lane),
            levels,
            lane,
        );
        accepted
    }

    #[inline(always)]
    pub fn apply<S: Simd, const R: usize, const C: usize>(
        &self,
        simd: S,
        lane: usize,
        (mut rows, mut columns): (Drifts<R>, Drifts<C>),
    ) {
        let changes: S::i8s = read::<S, S::i16s>(simd, &self.changes, lane).bitcast();
        let pairs: S::i8s = read::<S, S::i16s>(simd, &self.pairs, lane).bitcast();
        let mut by_plane = [changes; EDGE_PAIRS];
        for (pair, change) in by_plane.iter_mut().enumerate() {
            *change &= pairs.simd_eq(self.number(simd, pair)).to_vector();
            rows.add(simd, pair, *change);
        }
        // The rows go first: where they slide, their next loads wait until these stores are done.
        for (pair, change) in by_plane.into_iter().enumerate() {
            columns.add(simd, pair, change);
        }
    }
}
