//! The rank sums of one column.

use super::design::{Design, Pool};
use super::sort::{Entry, Key, sort};

pub const FIELDS: usize = 11;

/// What is known of one group in one column. Python's `RankSums` has the fields in this order.
pub type Record = [f64; FIELDS];

// The described rows. A stratum of N rows, n of them in the group, has weight n (N − n) / (N + 1).
const COUNT: usize = 0;
const NONZERO: usize = 1;
const TOTAL: usize = 2;
const WEIGHT: usize = 3;
const WEIGHTED_DIFFERENCE: usize = 4;
const WEIGHTED_EXCESS_AUC: usize = 5;
// The tested rows. A row's score is its centred midrank over N + 1.
const SCORE: usize = 6;
const CUMULANTS: usize = 7;
const STEP: usize = 10;

/// The rows of one or more kinds that have a value.
#[derive(Clone, Copy, Default)]
struct Tally {
    count: u32,
    nonzero: u32,
    total: f64,
}

/// The ranks of a pool. They are centred and doubled, which makes them whole numbers.
#[derive(Default)]
struct Ranking {
    of_zero: i64,
    /// The sums of their squares, cubes and fourth powers.
    powers: [f64; 3],
    /// The widest gap between two that follow each other.
    step: i64,
}

/// One thread's buffers.
pub struct Summer<'a, K: Key> {
    design: &'a Design<'a>,
    spare: Vec<Entry<K>>,
    pooled: Vec<Vec<Entry<K>>>,
    tallies: Vec<Tally>,
    ranker: Ranker,
}

impl<'a, K: Key> Summer<'a, K> {
    pub fn new(design: &'a Design) -> Self {
        Self {
            design,
            spare: Vec::new(),
            pooled: vec![Vec::new(); design.pools.len()],
            tallies: vec![Tally::default(); design.kinds.len()],
            ranker: Ranker {
                ends: Vec::new(),
                sums: vec![0; design.kinds.len()],
            },
        }
    }

    /// `column` holds the values that are not zero, with NaN for a gap.
    pub fn sum(&mut self, column: &mut [Entry<K>], out: &mut [Record]) {
        sort(column, &mut self.spare);
        let column = self.tally(column);
        out.fill([0.0; FIELDS]);
        for (kind, tally) in self.design.kinds.iter().zip(&self.tallies) {
            let record = &mut out[kind.described];
            record[COUNT] += f64::from(tally.count);
            record[NONZERO] += f64::from(tally.nonzero);
            record[TOTAL] += tally.total;
        }
        if let [pool] = self.design.pools.as_slice()
            && pool.kinds.len() == self.tallies.len()
        {
            return self.ranker.compare(pool, column, &self.tallies, out);
        }
        self.pooled.iter_mut().for_each(Vec::clear);
        for &entry in column {
            for &pool in &self.design.pools_of_kind[entry.kind as usize] {
                self.pooled[pool].push(entry);
            }
        }
        for (pool, entries) in self.design.pools.iter().zip(&self.pooled) {
            self.ranker.compare(pool, entries, &self.tallies, out);
        }
    }

    /// Counts and adds up each kind's values, and returns the column without its gaps.
    fn tally<'c>(&mut self, mut column: &'c [Entry<K>]) -> &'c [Entry<K>] {
        for (tally, &count) in self.tallies.iter_mut().zip(&self.design.sizes) {
            *tally = Tally {
                count,
                ..Tally::default()
            };
        }
        loop {
            match column {
                [gap, rest @ ..] | [rest @ .., gap] if gap.value().is_nan() => {
                    self.tallies[gap.kind as usize].count -= 1;
                    column = rest;
                }
                _ => break,
            }
        }
        for entry in column {
            let tally = &mut self.tallies[entry.kind as usize];
            tally.nonzero += 1;
            tally.total += entry.value();
        }
        column
    }
}

struct Ranker {
    ends: Vec<u32>,
    /// Each kind's sum of the ranks of its values that are not zero.
    sums: Vec<i64>,
}

impl Ranker {
    /// Adds one pool's part to the records of its groups.
    fn compare<K: Key>(
        &mut self,
        pool: &Pool,
        entries: &[Entry<K>],
        tallies: &[Tally],
        out: &mut [Record],
    ) {
        let all = together(&pool.kinds, tallies);
        pool.kinds.iter().for_each(|&kind| self.sums[kind] = 0);
        let ranking = self.rank(entries, all.count.into());
        let size = f64::from(all.count);
        let unit = 0.5 / (size + 1.0);
        for side in &pool.sides {
            let own = together(&side.kinds, tallies);
            if own.count == 0 || own.count == all.count {
                continue;
            }
            let ranks = side.kinds.iter().map(|&kind| self.sums[kind]).sum::<i64>()
                + ranking.of_zero * i64::from(own.count - own.nonzero);
            let (n, record) = (f64::from(own.count), &mut out[side.group]);
            if side.is_tested {
                record[SCORE] += ranks as f64 * unit;
                let mut scale = unit;
                for (order, cumulant) in cumulants(ranking.powers, n, size).iter().enumerate() {
                    scale *= unit;
                    record[CUMULANTS + order] += cumulant * scale;
                }
                record[STEP] = record[STEP].max(ranking.step as f64 * unit);
            } else {
                let weight = n * (size - n) / (size + 1.0);
                let difference = own.total / n - (all.total - own.total) / (size - n);
                record[WEIGHT] += weight;
                record[WEIGHTED_DIFFERENCE] += weight * difference;
                record[WEIGHTED_EXCESS_AUC] += ranks as f64 * unit;
            }
        }
    }

    /// Ranks the sorted `entries` among `size` values, of which the others are zero.
    fn rank<K: Key>(&mut self, entries: &[Entry<K>], size: i64) -> Ranking {
        let (negative, positive) = entries.split_at(entries.partition_point(|e| e.value() < 0.0));
        let (below, zeros) = (negative.len() as i64, size - entries.len() as i64);
        let mut ranking = Ranking {
            of_zero: 2 * below + zeros - size,
            ..Ranking::default()
        };
        // No rank is as high as `size`, so the first one makes no step.
        let mut last = self.rank_stretch(negative, -size, size, &mut ranking);
        if zeros > 0 {
            ranking.add(ranking.of_zero, last, zeros as f64);
            last = ranking.of_zero;
        }
        self.rank_stretch(positive, 2 * (below + zeros) - size, last, &mut ranking);
        ranking
    }

    /// A tie's rank is `offset` plus its start and its end. Two passes find them with no branch,
    /// since ties in counts come at random. Returns the last rank.
    fn rank_stretch<K: Key>(
        &mut self,
        entries: &[Entry<K>],
        offset: i64,
        mut last: i64,
        ranking: &mut Ranking,
    ) -> i64 {
        if self.ends.len() < entries.len() {
            self.ends.resize(entries.len(), 0);
        }
        let ends = &mut self.ends[..entries.len()];
        // Only NaN has a key of 0.
        let (mut end, mut key) = (0, 0);
        for (index, (entry, slot)) in entries.iter().zip(ends.iter_mut()).enumerate().rev() {
            end = std::hint::select_unpredictable(entry.bits() == key, end, index as u32 + 1);
            (*slot, key) = (end, entry.bits());
        }
        let (mut start, mut last_end) = (0, 0);
        for (entry, &end) in entries.iter().zip(&*ends) {
            start = std::hint::select_unpredictable(end == last_end, start, last_end);
            let rank = offset + i64::from(start) + i64::from(end);
            self.sums[entry.kind as usize] += rank;
            ranking.add(rank, last, 1.0);
            (last, last_end) = (rank, end);
        }
        last
    }
}

impl Ranking {
    #[inline]
    fn add(&mut self, rank: i64, last: i64, times: f64) {
        self.step = self.step.max(rank - last);
        let rank = rank as f64;
        let square = rank * rank;
        self.powers[0] += times * square;
        self.powers[1] += times * square * rank;
        self.powers[2] += times * square * square;
    }
}

fn together(kinds: &[usize], tallies: &[Tally]) -> Tally {
    kinds.iter().fold(Tally::default(), |sum, &kind| Tally {
        count: sum.count + tallies[kind].count,
        nonzero: sum.nonzero + tallies[kind].nonzero,
        total: sum.total + tallies[kind].total,
    })
}

/// The second to fourth cumulants of the sum of `n` of `size` centred scores, drawn without
/// replacement.
fn cumulants([squares, cubes, fourths]: [f64; 3], n: f64, size: f64) -> [f64; 3] {
    // The sum of the others is the mirror image, and the smaller side loses fewer digits.
    let (sign, n) = if 2.0 * n > size {
        (-1.0, size - n)
    } else {
        (1.0, n)
    };
    let mut chance = 1.0;
    // The chances that one, two, three and four given scores are all drawn.
    let [p1, p2, p3, p4] = [0.0, 1.0, 2.0, 3.0].map(|drawn| {
        chance *= (n - drawn).max(0.0) / (size - drawn).max(1.0);
        chance
    });
    let variance = squares * (p1 - p2);
    let fourth_moment = fourths * (p1 - 7.0 * p2 + 12.0 * p3 - 6.0 * p4)
        + 3.0 * squares * squares * (p2 - 2.0 * p3 + p4);
    [
        variance,
        sign * cubes * (p1 - 3.0 * p2 + 2.0 * p3),
        fourth_moment - 3.0 * variance * variance,
    ]
}
