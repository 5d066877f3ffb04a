//! Exact nearest neighbours. A k-d tree skips distant leaves, coarse rows screen the others, and
//! float64 decides.

use std::array::from_fn;

use fearless_simd::{dispatch, f32x16, prelude::*};
use rayon::prelude::*;

use super::tree::{Builder, Node};
use crate::coarse::{Coarse, Space, TILE, Tile};
use crate::parallel::{Cancelled, Context};
use crate::rows::{Rows, squared_distance};
use crate::simd::prefetch;

const LEAF_ROWS: usize = 256;
/// The rows that are screened before the lists, and so their limits, are brought up to date.
const RUN: usize = 64;
/// The tiles that a thread searches before their offers are delivered, which bounds the memory.
const TILES_A_ROUND: usize = 32;

/// Each row's `count` nearest rows so far, nearest first. Empty places are infinitely far.
pub struct Lists<'a> {
    pub count: usize,
    pub squared_distances: &'a mut [f64],
    pub rows: &'a mut [u32],
}

/// One row of `Lists`.
struct List<'a> {
    owner: usize,
    squared_distances: &'a mut [f64],
    rows: &'a mut [u32],
}

impl List<'_> {
    #[inline(always)]
    fn limit(&self) -> f64 {
        self.squared_distances[self.rows.len() - 1]
    }

    #[inline(always)]
    fn offer(&mut self, row: usize, squared_distance: f64) {
        if squared_distance >= self.limit() || row == self.owner {
            return;
        }
        let mut place = self.rows.len() - 1;
        while place > 0 && self.squared_distances[place - 1] > squared_distance {
            self.squared_distances[place] = self.squared_distances[place - 1];
            self.rows[place] = self.rows[place - 1];
            place -= 1;
        }
        (self.squared_distances[place], self.rows[place]) = (squared_distance, row as u32);
    }
}

/// (owner, row, squared distance): a new row for the list of a row that is no seeker.
type Offer = (usize, usize, f64);

struct Index<'a> {
    rows: Rows<'a>,
    is_new: &'a [bool],
    /// For each row that is no seeker, the limit of its list.
    reach: Vec<f64>,
    root: Node,
    space: Space,
    /// The rows in the order of the tree, which the fields below follow.
    members: Vec<usize>,
    coarse: Coarse,
    coarse_reach: Vec<f32>,
    /// For each run, the length of its longest row.
    longest: Vec<f32>,
}

impl<'a> Index<'a> {
    fn new(
        rows: Rows<'a>,
        is_new: &'a [bool],
        reach: Vec<f64>,
        context: &Context,
    ) -> Result<Self, Cancelled> {
        let (n, space) = (rows.count(), Space::around(rows));
        let mut members: Vec<usize> = (0..n).collect();
        let builder = Builder {
            rows,
            leaf_rows: LEAF_ROWS,
            reach: &reach,
            context,
        };
        let root = builder.build(&mut members, 0)?;
        // Copies of the last row fill the last run.
        let (padded, member) = (n.next_multiple_of(RUN), |place: usize| {
            members[place.min(n - 1)]
        });
        let mut coarse = Coarse::default();
        coarse.fill_from(
            padded,
            |place| rows.row(member(place)),
            &space,
            context.level,
        );
        Ok(Self {
            coarse_reach: (0..padded)
                .map(|place| space.squared(reach[member(place)]))
                .collect(),
            longest: (0..n)
                .step_by(RUN)
                .map(|first| coarse.longest(first..first + RUN))
                .collect(),
            rows,
            is_new,
            reach,
            root,
            space,
            members,
            coarse,
        })
    }

    #[inline(always)]
    fn search<S: Simd>(
        &self,
        simd: S,
        lists: &mut [List],
        context: &Context,
    ) -> Result<Vec<Offer>, Cancelled> {
        // A short tile repeats its last row, and ignores what the copies find.
        let last = lists.len() - 1;
        let values = self
            .rows
            .gather(&from_fn::<_, TILE, _>(|slot| lists[slot.min(last)].owner));
        let own = Rows::new(&values, self.rows.width);
        let column = |column: usize| from_fn(|slot| own.row(slot)[column]);
        let columns: Vec<[f64; TILE]> = (0..own.width).map(column).collect();
        let mut tile = Tile::new(simd, &self.coarse);
        tile.load(
            &Coarse::new(own, &self.space, context.level),
            &from_fn(|slot| slot as u32),
        );
        let mut limits =
            f32x16::from_fn(simd, |slot| if slot <= last { f32::INFINITY } else { 0.0 });

        let (mut offers, mut near) = (Vec::new(), Vec::new());
        let mut pending = vec![(&self.root, [0.0; TILE])];
        while let Some((node, gaps)) = pending.pop() {
            if (lists.iter().zip(gaps)).all(|(list, gap)| gap >= list.limit() && gap >= node.reach)
            {
                continue;
            }
            if let Some(halves) = &node.halves {
                let [a, b] = &**halves;
                let (a, b) = ((a, a.gaps(simd, &columns)), (b, b.gaps(simd, &columns)));
                let a_is_nearer = a.1.iter().sum::<f64>() < b.1.iter().sum();
                pending.extend(if a_is_nearer { [b, a] } else { [a, b] });
                continue;
            }
            context.check()?;
            for first in (node.first..self.members.len())
                .take(LEAF_ROWS)
                .step_by(RUN)
            {
                self.screen(simd, &tile, limits, first, lists.len(), &mut near);
                // In a loop of their own, these distances overlap.
                for (slot, row, distance) in &mut near {
                    *distance = squared_distance(own.row(*slot), self.rows.row(*row));
                }
                for (slot, row, distance) in near.drain(..) {
                    let list = &mut lists[slot];
                    list.offer(row, distance);
                    limits[slot] = self.space.squared(list.limit());
                    if distance < self.reach[row] && self.is_new[list.owner] {
                        offers.push((row, list.owner, distance));
                    }
                }
            }
        }
        Ok(offers)
    }

    /// Lists (slot, row, 0) wherever a row of the run at `first` and one of the first `n_slots` of
    /// the tile may be within the limit of either.
    #[inline(always)]
    fn screen<S: Simd>(
        &self,
        simd: S,
        tile: &Tile<S>,
        limits: f32x16<S>,
        first: usize,
        n_slots: usize,
        near: &mut Vec<(usize, usize, f64)>,
    ) {
        const GROUP: usize = 64 / TILE;
        let allowance = tile.error(self.longest[first / RUN]) - tile.lengths() * tile.lengths();
        let reaches = self.coarse_reach[first..first + RUN].as_chunks::<GROUP>().0;
        let (mut beyond, mut hit) = ([0; RUN / GROUP], 0u32);
        for (group, (beyond, reaches)) in beyond.iter_mut().zip(reaches).enumerate() {
            let scores = tile.scores::<GROUP>(&self.coarse, first + group * GROUP);
            for place in 0..GROUP {
                // The NaN that comes from values too large for float32 is never beyond.
                let limits = limits.max(f32x16::splat(simd, reaches[place])) + allowance;
                *beyond |= scores[place].simd_gt(limits).to_bitmask() << (place * TILE);
            }
            hit |= u32::from(*beyond != u64::MAX) << group;
        }
        while hit != 0 {
            let group = hit.trailing_zeros() as usize;
            let bit = (!beyond[group]).trailing_zeros() as usize;
            beyond[group] |= 1 << bit;
            hit &= !(u32::from(beyond[group] == u64::MAX) << group);
            let member = self.members.get(first + group * GROUP + bit / TILE);
            if let Some(&row) = member.filter(|_| bit % TILE < n_slots) {
                prefetch(self.rows.row(row));
                near.push((bit % TILE, row, 0.0));
            }
        }
    }
}

/// Fills the empty lists from all the rows. The other lists, which must be full, get those of the
/// new rows that are nearer than theirs. A new row's list must be empty.
pub fn complete(
    rows: Rows,
    is_new: &[bool],
    lists: Lists,
    context: &Context,
) -> Result<(), Cancelled> {
    if lists.count == 0 {
        return Ok(());
    }
    let mut all: Vec<_> = (lists.squared_distances.chunks_exact_mut(lists.count))
        .zip(lists.rows.chunks_exact_mut(lists.count))
        .enumerate()
        .map(|(owner, (squared_distances, rows))| {
            Some(List {
                owner,
                squared_distances,
                rows,
            })
        })
        .collect();
    let mut reach: Vec<f64> = all.iter().flatten().map(List::limit).collect();
    let mut seekers: Vec<usize> = (0..all.len())
        .filter(|&row| reach[row].is_infinite())
        .collect();
    if seekers.is_empty() {
        return Ok(());
    }
    seekers.iter().for_each(|&row| reach[row] = 0.0);
    // Seekers that lie together need the same leaves.
    Builder {
        rows,
        leaf_rows: TILE,
        reach: &reach,
        context,
    }
    .build(&mut seekers, 0)?;
    let index = Index::new(rows, is_new, reach, context)?;

    let mut seekers: Vec<_> = seekers.iter().filter_map(|&row| all[row].take()).collect();
    for round in seekers.chunks_mut(TILE * TILES_A_ROUND * rayon::current_num_threads()) {
        let offers: Vec<Vec<Offer>> = (round.par_chunks_mut(TILE))
            .map(|tile| dispatch!(context.level, simd => index.search(simd, tile, context)))
            .collect::<Result<_, _>>()?;
        for (owner, row, squared_distance) in offers.into_iter().flatten() {
            if let Some(list) = &mut all[owner] {
                list.offer(row, squared_distance);
            }
        }
    }
    Ok(())
}
