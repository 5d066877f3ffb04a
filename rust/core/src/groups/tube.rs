//! The rows that face a border. Two slices of a cloud are wider than the face that they share, so
//! counting all their rows would show a dip where there is none.

use fearless_simd::{Level, Simd, dispatch, f64x4, prelude::*};
use rayon::prelude::*;

use super::lanes::{Four, TILE, rows_times};
use super::line::Line;
use super::neighbours::nearest;
use super::{PIECE_ROWS, fold_of, tiles};
use crate::rows::{Rows, dot};

/// The pair's centres and the third ones that can narrow their border, at most.
const CENTRES: usize = 16;

/// Four of the centres, of which the pair's come first. A row's squared distance from each is
/// `base` − `slopes` · row, but for a term that all share.
struct Block {
    slopes: Vec<Four>,
    base: Four,
}

pub struct Tube(Vec<Block>);

impl Tube {
    pub fn new(centres: Rows, pair: [usize; 2]) -> Self {
        let ends = centres.row(pair[0]).iter().zip(centres.row(pair[1]));
        let middle: Vec<f64> = ends.map(|(a, b)| (a + b) / 2.0).collect();
        let mut chosen = nearest(centres, &middle, CENTRES);
        chosen.retain(|centre| !pair.contains(centre));
        chosen.splice(..0, pair);
        chosen.truncate(CENTRES);
        let block_of = |four: &[usize]| {
            let mut block = Block {
                slopes: vec![[0.0; 4]; centres.width],
                base: [f64::INFINITY; 4],
            };
            for (lane, &centre) in four.iter().enumerate() {
                let offsets = centres.row(centre).iter().zip(&middle);
                let offset: Vec<f64> = offsets.map(|(c, m)| c - m).collect();
                block.base[lane] = dot(&offset, &offset) + 2.0 * dot(&offset, &middle);
                for (slopes, value) in block.slopes.iter_mut().zip(offset) {
                    slopes[lane] = 2.0 * value;
                }
            }
            block
        };
        Self(chosen.chunks(4).map(block_of).collect())
    }

    /// The positions of the members that, slid along the line to the border, are nearest to one of
    /// the pair.
    pub fn places(
        &self,
        rows: Rows,
        members: &[u32],
        line: &Line,
        repeat: usize,
        level: Level,
    ) -> Vec<f64> {
        let slope = |block: &Block| dispatch!(level, simd => rows_times(simd, &[&line.step[..]; TILE], &block.slopes)[0]);
        let along: Vec<Four> = self.0.iter().map(slope).collect();
        let of_piece = |(number, piece): (usize, &[u32])| {
            let mut kept = Vec::with_capacity(piece.len());
            let starts = (number * PIECE_ROWS..).step_by(TILE);
            dispatch!(level, simd => for (start, tile) in starts.zip(piece.chunks(TILE)) {
                let (rows, mut places) = (tiles::rows_of(rows, tile), [0.0; TILE]);
                for slot in 0..TILE {
                    places[slot] = line.place(rows[slot], fold_of(start + slot, repeat));
                }
                let held = self.holds(simd, &rows, &places, &along);
                kept.extend((0..tile.len()).filter(|&slot| held[slot]).map(|slot| places[slot]));
            });
            kept
        };
        let pieces = members.par_chunks(PIECE_ROWS).enumerate();
        pieces.map(of_piece).collect::<Vec<_>>().concat()
    }

    #[inline(always)]
    fn holds<S: Simd>(
        &self,
        simd: S,
        rows: &[&[f64]; TILE],
        places: &[f64; TILE],
        along: &[Four],
    ) -> [bool; TILE] {
        let (mut held, mut own) = ([true; TILE], [0.0; TILE]);
        for (number, (block, along)) in self.0.iter().zip(along).enumerate() {
            let products = rows_times(simd, rows, &block.slopes);
            for slot in 0..TILE {
                let distances = f64x4::load_array_ref(simd, along) * places[slot]
                    + f64x4::load_array(simd, block.base)
                    - f64x4::load_array(simd, products[slot]);
                if number == 0 {
                    own[slot] = distances[0].min(distances[1]);
                }
                held[slot] &= distances.simd_ge(own[slot]).all_true();
            }
        }
        held
    }
}
