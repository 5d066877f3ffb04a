//! A k-d tree (Friedman, Bentley and Finkel, ACM TOMS 1977).

use fearless_simd::{dispatch, f64x8, prelude::*};

use crate::coarse::TILE;
use crate::parallel::{Cancelled, Context};
use crate::rows::{Rows, update};

/// The longest side of a box is judged from this many of its rows.
const PROBES: usize = 64;

/// A box around some rows, cut in two across its longest side unless the rows are few.
pub struct Node {
    sides: Sides,
    pub halves: Option<Box<[Node; 2]>>,
    /// The place of its first row in the tree's order.
    pub first: usize,
    /// The largest of its rows' values of `reach`.
    pub reach: f64,
}

struct Sides {
    low: Vec<f64>,
    high: Vec<f64>,
}

impl Sides {
    #[inline(always)]
    fn around<'a>(width: usize, rows: impl Iterator<Item = &'a [f64]>) -> Self {
        let (mut low, mut high) = (vec![f64::INFINITY; width], vec![f64::NEG_INFINITY; width]);
        for row in rows {
            update(
                &mut low,
                row,
                row,
                |low, value, _| if value < low { value } else { low },
            );
            update(
                &mut high,
                row,
                row,
                |high, value, _| if value > high { value } else { high },
            );
        }
        Self { low, high }
    }
}

/// What a tree is built from.
pub struct Builder<'a> {
    pub rows: Rows<'a>,
    pub leaf_rows: usize,
    pub reach: &'a [f64],
    pub context: &'a Context,
}

impl Builder<'_> {
    /// Reorders `members`, so that each `leaf_rows` of them are a leaf.
    pub fn build(&self, members: &mut [usize], first: usize) -> Result<Node, Cancelled> {
        self.context.check()?;
        let (rows, level) = (self.rows, self.context.level);
        let is_leaf = members.len() <= self.leaf_rows;
        let step = if is_leaf {
            1
        } else {
            members.len().div_ceil(PROBES)
        };
        let probes = members.iter().step_by(step).map(|&row| rows.row(row));
        let sides = dispatch!(level, _ => Sides::around(rows.width, probes));
        if is_leaf {
            let reach = members
                .iter()
                .map(|&row| self.reach[row])
                .fold(0.0, f64::max);
            return Ok(Node {
                sides,
                halves: None,
                first,
                reach,
            });
        }
        let side = |column: &usize| sides.high[*column] - sides.low[*column];
        let longest = (0..rows.width).max_by(|a, b| side(a).total_cmp(&side(b)));
        let keyed = |&row: &usize| (rows.row(row)[longest.unwrap_or(0)], row);
        let mut keys: Vec<_> = members.iter().map(keyed).collect();
        let cut = members.len().div_ceil(self.leaf_rows) / 2 * self.leaf_rows;
        keys.select_nth_unstable_by(cut, |a, b| a.0.total_cmp(&b.0));
        members
            .iter_mut()
            .zip(keys)
            .for_each(|(member, key)| *member = key.1);
        let (below, above) = members.split_at_mut(cut);
        let (below, above) = rayon::join(
            || self.build(below, first),
            || self.build(above, first + cut),
        );
        let halves = Box::new([below?, above?]);
        let corners = halves
            .iter()
            .flat_map(|half| [&half.sides.low[..], &half.sides.high]);
        Ok(Node {
            sides: Sides::around(rows.width, corners),
            reach: halves[0].reach.max(halves[1].reach),
            halves: Some(halves),
            first,
        })
    }
}

impl Node {
    /// The squared distance to the box from each of a tile's rows, given column by column.
    #[inline(always)]
    pub fn gaps<S: Simd>(&self, simd: S, columns: &[[f64; TILE]]) -> [f64; TILE] {
        let mut sums = [f64x8::splat(simd, 0.0); 2];
        for ((values, &low), &high) in columns.iter().zip(&self.sides.low).zip(&self.sides.high) {
            for (sums, values) in sums.iter_mut().zip(values.chunks_exact(8)) {
                let values = f64x8::from_slice(simd, values);
                let gaps = values - values.max(low).min(high);
                *sums += gaps * gaps;
            }
        }
        std::array::from_fn(|slot| sums[slot / 8][slot % 8])
    }
}
