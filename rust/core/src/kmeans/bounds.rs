//! Which rows a step of Lloyd's algorithm must look at: a one-number form of Hamerly's bounds
//! (SDM 2010). A row keeps its cluster until two centres together have moved by its slack.
//!
//! In many columns those bounds are far too wide, since a centre seldom moves straight at a row. So
//! most steps look only at the rows that are likely to move.

use fearless_simd::{dispatch, prelude::*};
use rayon::prelude::*;

use super::screen::{Points, Screen};
use crate::groups::members_of;
use crate::parallel::{Cancelled, Context};
use crate::rows::piece_rows;

#[derive(Clone, Copy, PartialEq)]
pub enum Review {
    Likely,
    Certain,
}

/// How many times its slack the centres travel before a row is likely to move. A move in a random
/// direction changes a distance by about 1 / √width of its length.
fn stretch(width: usize) -> f32 {
    ((width as f32).sqrt() / 1.5).max(1.0)
}

/// A row that changed its cluster.
pub struct Move {
    pub row: usize,
    pub from: u32,
    pub to: u32,
}

/// Some rows, each with its cluster and how long that is certain to hold.
#[derive(Default)]
pub struct Watched {
    rows: Vec<u32>,
    pub labels: Vec<u32>,
    /// The row must be looked at again once the centres' travel reaches this.
    expiry: Vec<f32>,
    /// The travel at which the row is likely to have moved.
    likely_expiry: Vec<f32>,
}

impl Watched {
    /// Watches the first `count` rows and no others. All are due.
    pub fn reset(&mut self, count: usize) {
        self.rows.clear();
        self.rows.extend(0..count as u32);
        grow(&mut self.labels, count);
        self.expiry.clear();
        self.likely_expiry.clear();
    }

    /// Looks at the rows that are due or new. Lists those that move, if it is `listing`.
    pub fn review(
        &mut self,
        review: Review,
        listing: bool,
        points: Points,
        screen: &Screen,
        travel: f32,
        context: &Context,
    ) -> Result<Vec<Move>, Cancelled> {
        grow(&mut self.expiry, self.rows.len());
        grow(&mut self.likely_expiry, self.rows.len());
        let piece = piece_rows(points.exact.width).max(1024);
        let stretch = stretch(points.exact.width);
        let pieces = (
            self.rows.par_chunks(piece),
            self.labels.par_chunks_mut(piece),
            self.expiry.par_chunks_mut(piece),
            self.likely_expiry.par_chunks_mut(piece),
        );
        (pieces.into_par_iter())
            .map(|(rows, labels, expiry, likely_expiry)| {
                context.check()?;
                let watched = match review {
                    Review::Certain => &*expiry,
                    Review::Likely => &*likely_expiry,
                };
                let due = dispatch!(screen.level, simd => due(simd, watched, travel));
                let rows: Vec<u32> = due.iter().map(|&place| rows[place as usize]).collect();
                let found = screen.search(points, &rows, None);
                let mut moves = Vec::new();
                for (item, (&to, &slack)) in found.labels.iter().zip(&found.slacks).enumerate() {
                    let place = due[item] as usize;
                    expiry[place] = travel + slack;
                    likely_expiry[place] = travel + slack * stretch;
                    let from = std::mem::replace(&mut labels[place], to);
                    if listing && from != to {
                        moves.push(Move {
                            row: rows[item] as usize,
                            from,
                            to,
                        });
                    }
                }
                Ok(moves)
            })
            .try_reduce(Vec::new, |mut moves, more| {
                moves.extend(more);
                Ok(moves)
            })
    }
}

/// Pads with zeros. Fresh memory is left untouched, for the threads to map as they write it.
fn grow<T: Clone + Default>(values: &mut Vec<T>, len: usize) {
    if values.capacity() == 0 {
        *values = vec![T::default(); len];
    }
    values.resize(len, T::default());
}

/// The places whose expiry is within `travel`.
#[inline(always)]
fn due<S: Simd>(simd: S, expiry: &[f32], travel: f32) -> Vec<u32> {
    let (blocks, rest) = expiry.as_chunks::<64>();
    let (mut due, mut count) = (vec![0; expiry.len() + 8], 0);
    for (first, block) in (0..).step_by(64).zip(blocks) {
        let mut reached = 0;
        for (part, values) in block.chunks_exact(S::f32s::LEN).enumerate() {
            let bits = S::f32s::from_slice(simd, values)
                .simd_le(travel)
                .to_bitmask();
            reached |= bits << (part * S::f32s::LEN);
        }
        // Eight at a time, and some of them in vain, so that the branch can be foreseen.
        let mut place = count;
        count += reached.count_ones() as usize;
        loop {
            for out in &mut due[place..place + 8] {
                *out = first + reached.trailing_zeros();
                reached &= reached.wrapping_sub(1);
            }
            place += 8;
            if reached == 0 {
                break;
            }
        }
    }
    for (place, &expiry) in (64 * blocks.len() as u32..).zip(rest) {
        due[count] = place;
        count += usize::from(expiry <= travel);
    }
    due.truncate(count);
    due
}

/// Each cluster's (slack, row) in ascending order, for the centres from which all refits start.
/// A refit watches only the rows whose slack its centres have used up. Their distance from the
/// start decides that, which is much less than their travel.
pub struct Waiting {
    queues: Vec<Vec<(f32, u32)>>,
    stretch: f32,
}

impl Waiting {
    /// `all` rows were reviewed before any travel.
    pub fn new(all: &Watched, k: usize, width: usize) -> Self {
        let in_order = |rows: Vec<u32>| {
            let entry = |row: u32| (all.expiry[row as usize], row);
            let mut queue: Vec<_> = rows.into_iter().map(entry).collect();
            queue.par_sort_unstable_by_key(|&(slack, row)| {
                u64::from(slack.to_bits()) << 32 | u64::from(row)
            });
            queue
        };
        Self {
            queues: (members_of(&all.labels, k).into_par_iter().map(in_order)).collect(),
            // A sum of steps overstates how far the centres came, and their distance does not.
            stretch: (0.6 * stretch(width)).max(1.0),
        }
    }

    /// Adds to `watched` the rows that are due, unless they are `absent`. For each cluster, `used`
    /// is the slack that is used up, and `called` counts the rows that have left its queue.
    pub fn call(
        &self,
        review: Review,
        used: impl Iterator<Item = f32>,
        called: &mut [usize],
        absent: &[bool],
        watched: &mut Watched,
    ) {
        for (((label, queue), used), called) in (0..).zip(&self.queues).zip(used).zip(called) {
            let limit = match review {
                Review::Certain => used,
                Review::Likely => used / self.stretch,
            };
            let due = queue[*called..].iter().take_while(|entry| entry.0 <= limit);
            let rows = due.map(|entry| entry.1).inspect(|_| *called += 1);
            watched
                .rows
                .extend(rows.filter(|&row| !absent[row as usize]));
            watched.labels.resize(watched.rows.len(), label);
        }
    }
}
