//! Exact nearest neighbours. A k-d tree (Friedman, Bentley and Finkel, ACM TOMS 1977) skips distant
//! leaves, coarse rows screen the others, and float64 decides.

use fearless_simd::{dispatch, f32x16, f64x8, prelude::*};
use rayon::prelude::*;

use crate::coarse::{Coarse, Space, TILE, Tile};
use crate::parallel::{Cancelled, Context};
use crate::rows::{Rows, squared_distance};

const LEAF_ROWS: usize = 256;
/// Candidates that are screened together.
const GROUP: usize = 4;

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

/// A box around some rows, cut in two across its longest side unless the rows are few.
struct Node {
    low: Vec<f64>,
    high: Vec<f64>,
    halves: Option<Box<[Node; 2]>>,
    leaves: std::ops::Range<usize>,
}

impl Node {
    /// Reorders `members`, so that each `LEAF_ROWS` of them are a leaf.
    fn new(
        rows: Rows,
        members: &mut [usize],
        first_leaf: usize,
        context: &Context,
    ) -> Result<Self, Cancelled> {
        context.check()?;
        let (mut low, mut high) = (rows.row(members[0]).to_vec(), rows.row(members[0]).to_vec());
        dispatch!(context.level, _ => for &member in &*members {
            for ((low, high), &value) in low.iter_mut().zip(&mut high).zip(rows.row(member)) {
                *low = if value < *low { value } else { *low };
                *high = if value > *high { value } else { *high };
            }
        });
        let n_leaves = members.len().div_ceil(LEAF_ROWS);
        let mut halves = None;
        if n_leaves > 1 {
            let side = |column: &usize| high[*column] - low[*column];
            let longest = (0..rows.width).max_by(|a, b| side(a).total_cmp(&side(b)));
            let value = |row: &usize| rows.row(*row)[longest.unwrap_or(0)];
            let cut = n_leaves / 2 * LEAF_ROWS;
            members.select_nth_unstable_by(cut, |a, b| value(a).total_cmp(&value(b)));
            let (below, above) = members.split_at_mut(cut);
            let (below, above) = rayon::join(
                || Self::new(rows, below, first_leaf, context),
                || Self::new(rows, above, first_leaf + n_leaves / 2, context),
            );
            halves = Some(Box::new([below?, above?]));
        }
        Ok(Self {
            low,
            high,
            halves,
            leaves: first_leaf..first_leaf + n_leaves,
        })
    }

    /// The squared distance to the box from each of a tile's rows, given column by column.
    #[inline(always)]
    fn gaps<S: Simd>(&self, simd: S, columns: &[[f64; TILE]]) -> [f64; TILE] {
        let mut sums = [f64x8::splat(simd, 0.0); 2];
        for ((values, &low), &high) in columns.iter().zip(&self.low).zip(&self.high) {
            for (sums, values) in sums.iter_mut().zip(values.chunks_exact(8)) {
                let values = f64x8::from_slice(simd, values);
                let gaps = values - values.max(low).min(high);
                *sums += gaps * gaps;
            }
        }
        std::array::from_fn(|slot| sums[slot / 8][slot % 8])
    }
}

struct Index<'a> {
    rows: Rows<'a>,
    root: Node,
    members: Vec<usize>,
    space: Space,
    /// The members, in their order.
    coarse: Coarse,
    /// For each leaf, the length of its longest row.
    longest: Vec<f32>,
}

impl Index<'_> {
    #[inline(always)]
    fn search<S: Simd>(
        &self,
        simd: S,
        lists: &mut [List],
        context: &Context,
    ) -> Result<(), Cancelled> {
        let width = self.rows.width;
        // A short tile repeats its last row, and ignores what the copies find.
        let last = lists.len() - 1;
        let owners: [usize; TILE] = std::array::from_fn(|slot| lists[slot.min(last)].owner);
        let values = self.rows.gather(&owners);
        let exact = Rows::new(&values, width);
        let columns: Vec<[f64; TILE]> = (0..width)
            .map(|column| std::array::from_fn(|slot| exact.row(slot)[column]))
            .collect();
        let mut tile = Tile::new(simd, &self.coarse);
        tile.load(
            &Coarse::new(exact, &self.space, context.level),
            &std::array::from_fn(|slot| slot as u32),
        );
        let scaled = |list: &List| (list.limit() * self.space.scale * self.space.scale) as f32;
        let mut limits = [f32::NEG_INFINITY; TILE];
        for (limit, list) in limits.iter_mut().zip(&*lists) {
            *limit = scaled(list);
        }

        let mut pending = vec![(&self.root, [0.0; TILE])];
        while let Some((node, gaps)) = pending.pop() {
            if lists
                .iter()
                .zip(gaps)
                .all(|(list, gap)| gap >= list.limit())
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
            let leaf = node.leaves.start;
            let allowance = tile.error(self.longest[leaf]) - tile.lengths() * tile.lengths();
            let end = self.members.len().min((leaf + 1) * LEAF_ROWS);
            for first in (leaf * LEAF_ROWS..end).step_by(GROUP) {
                let reach = f32x16::from_slice(simd, &limits) + allowance;
                let mut beyond = 0;
                for (place, scores) in tile.scores::<GROUP>(&self.coarse, first).iter().enumerate()
                {
                    // The NaN that comes from values too large for float32 is never beyond.
                    beyond |= scores.simd_gt(reach).to_bitmask() << (place * TILE);
                }
                let mut near = !beyond;
                while near != 0 {
                    let bit = near.trailing_zeros() as usize;
                    near &= near - 1;
                    let (slot, member) = (bit % TILE, self.members.get(first + bit / TILE));
                    if let (Some(list), Some(&row)) = (lists.get_mut(slot), member) {
                        list.offer(row, squared_distance(exact.row(slot), self.rows.row(row)));
                        limits[slot] = scaled(list);
                    }
                }
            }
        }
        Ok(())
    }
}

/// Brings the nearest of `candidates` into the list of each of `seekers`. Both are distinct row
/// numbers, and no candidate may be on those lists yet.
pub fn extend(
    rows: Rows,
    mut seekers: Vec<usize>,
    mut candidates: Vec<usize>,
    lists: Lists,
    context: &Context,
) -> Result<(), Cancelled> {
    if seekers.is_empty() || candidates.is_empty() || lists.count == 0 {
        return Ok(());
    }
    // Seekers that lie together need the same leaves.
    Node::new(rows, &mut seekers, 0, context)?;
    let root = Node::new(rows, &mut candidates, 0, context)?;
    let space = Space::around(rows);
    let n = candidates.len();
    let padded = |place: usize| rows.row(candidates[place.min(n - 1)]);
    let mut coarse = Coarse::default();
    coarse.fill_from(n.next_multiple_of(GROUP), padded, &space, context.level);
    let leaf = |first: usize| coarse.longest(first..n.min(first + LEAF_ROWS));
    let index = Index {
        rows,
        root,
        longest: (0..n).step_by(LEAF_ROWS).map(leaf).collect(),
        members: candidates,
        space,
        coarse,
    };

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
    let mut lists: Vec<_> = seekers.iter().filter_map(|&row| all[row].take()).collect();
    (lists.par_chunks_mut(TILE))
        .try_for_each(|tile| dispatch!(context.level, simd => index.search(simd, tile, context)))
}
