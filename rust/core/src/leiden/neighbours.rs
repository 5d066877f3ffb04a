//! Exact nearest neighbours. A k-d tree (Friedman, Bentley and Finkel, ACM TOMS 1977) skips distant
//! leaves, float32 products screen the others, and float64 decides.

use fearless_simd::{dispatch, prelude::*};
use rayon::prelude::*;

use crate::kmeans::screen::{Screen, Space, TILE};
use crate::parallel::{Cancelled, Context};
use crate::rows::{Rows, squared_distance};

const LEAF_ROWS: usize = 256;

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
        let mut sums = fearless_simd::f64x8::splat(simd, 0.0);
        for ((values, &low), &high) in columns.iter().zip(&self.low).zip(&self.high) {
            let values = fearless_simd::f64x8::from_slice(simd, values);
            let gaps = values - values.max(low).min(high);
            sums += gaps * gaps;
        }
        sums.into()
    }
}

struct Index<'a> {
    rows: Rows<'a>,
    root: Node,
    members: Vec<usize>,
    space: Space,
    leaves: Vec<Screen<'a>>,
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
        let exact: [&[f64]; TILE] =
            std::array::from_fn(|i| self.rows.row(lists[i.min(last)].owner));
        let columns: Vec<_> = (0..width).map(|j| exact.map(|row| row[j])).collect();
        let mut coarse = vec![0.0; TILE * (width + 1)];
        for (row, out) in exact.iter().zip(coarse.chunks_exact_mut(width + 1)) {
            self.space.write(row, out);
        }
        let coarse: [&[f32]; TILE] = std::array::from_fn(|i| &coarse[i * (width + 1)..][..=width]);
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
            let leaf = &self.leaves[node.leaves.start];
            let members = &self.members[node.leaves.start * LEAF_ROWS..];
            leaf.each_within(
                simd,
                &coarse,
                &mut limits,
                #[inline(always)]
                |slot, place| {
                    let Some(list) = lists.get_mut(slot) else {
                        return f32::NEG_INFINITY;
                    };
                    let distance = squared_distance(exact[slot], leaf.centres.row(place));
                    list.offer(members[place], distance);
                    scaled(list)
                },
            );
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
    let values: Vec<_> = (candidates.par_chunks(LEAF_ROWS))
        .map(|leaf| context.check().map(|()| rows.gather(leaf)))
        .collect::<Result<_, _>>()?;
    let screen = |values| Screen::new(Rows::new(values, rows.width), &space, context.level);
    let leaves = (values.par_iter())
        .map(|values| context.check().map(|()| screen(values)))
        .collect::<Result<_, _>>()?;
    let index = Index {
        rows,
        root,
        members: candidates,
        space,
        leaves,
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
