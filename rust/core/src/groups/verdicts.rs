//! What the borders of its group say about each row.

use fearless_simd::{Simd, dispatch, f64x8, prelude::*};
use rayon::prelude::*;

use super::borders::{Borders, NONE};
use super::lanes::{TILE, exp};
use super::{PIECE_ROWS, tiles};
use crate::parallel::{Cancelled, Context};
use crate::rows::Rows;

/// An entry a row.
pub struct Verdicts {
    /// The distance from the nearest border; infinite if the group has none.
    pub distance: Vec<f64>,
    /// The least chance, on any line, that the row is of its own group.
    pub inclusion: Vec<f64>,
    /// The chance that its own group is the right one, and the likeliest of the others.
    pub confidence: Vec<f64>,
    pub rival: Vec<u32>,
    /// Whether the row lies beyond the border with that rival.
    pub crossed: Vec<bool>,
}

impl Borders {
    /// The border is the midpoint, with all else that is over `extent` noise SDs from both centres.
    pub fn judge(&self, rows: Rows, extent: f64, context: &Context) -> Result<Verdicts, Cancelled> {
        let count = rows.count();
        let mut all = Verdicts {
            distance: vec![0.0; count],
            inclusion: vec![0.0; count],
            confidence: vec![0.0; count],
            rival: vec![0; count],
            crossed: vec![false; count],
        };
        let pieces = (
            all.distance.par_chunks_mut(PIECE_ROWS),
            all.inclusion.par_chunks_mut(PIECE_ROWS),
            all.confidence.par_chunks_mut(PIECE_ROWS),
            all.rival.par_chunks_mut(PIECE_ROWS),
            all.crossed.par_chunks_mut(PIECE_ROWS),
        );
        let pieces = pieces.into_par_iter().enumerate();
        pieces.try_for_each(|(piece, (distance, inclusion, confidence, rival, crossed))| {
            distance.fill(f64::INFINITY);
            inclusion.fill(1.0);
            confidence.fill(1.0);
            rival.fill(NONE);
            let (start, key) = (piece * PIECE_ROWS, |i| (self.labels[i], self.folds[i]));
            let sorted = tiles::Sorted::new(start..start + rival.len(), self.fans.len(), key);
            dispatch!(context.level, simd => {
                let mut places = Vec::new();
                for (group, fold, chosen) in sorted.iter() {
                    for tile in chosen.chunks(TILE) {
                        self.place_tile(simd, &tiles::rows_of(rows, tile), (group, fold), &mut places);
                        let found = self.judge_tile(simd, &places, group, extent);
                        for (slot, &index) in tile.iter().enumerate() {
                            let i = index as usize - start;
                            (distance[i], inclusion[i]) = (found[0][slot], found[1][slot]);
                            (confidence[i], rival[i]) = (found[2][slot], found[3][slot] as u32);
                            crossed[i] = found[4][slot] < 0.0;
                        }
                    }
                }
            });
            context.check()
        })?;
        Ok(all)
    }

    /// Distance, inclusion, confidence, rival, and the log odds against that rival.
    #[inline(always)]
    fn judge_tile<S: Simd>(
        &self,
        simd: S,
        places: &[f64x8<S>],
        group: usize,
        extent: f64,
    ) -> [f64x8<S>; 5] {
        let (one, far) = (f64x8::splat(simd, 1.0), f64x8::splat(simd, f64::INFINITY));
        let (mut distance, mut inclusion, mut total, mut least_odds) = (far, one, one, far);
        let mut rival = f64x8::splat(simd, NONE.into());
        for (&number, &place) in self.fans[group].numbers.iter().zip(places) {
            let border = &self.borders[number];
            let (kinds, side) = (&border.kinds, usize::from(border.pair[1] == group));
            let half_gap = (kinds.means[0] - kinds.means[1]) / kinds.noise;
            distance = distance.min(border.distance(place, group) - (half_gap - extent).max(0.0));
            inclusion = inclusion.min(kinds.posterior(place)[2 * side]);
            let odds = kinds.log_odds(place) * border.sign(group);
            total += exp([-odds])[0];
            let other = f64x8::splat(simd, border.pair[1 - side] as f64);
            rival = odds.simd_lt(least_odds).select(other, rival);
            least_odds = least_odds.min(odds);
        }
        [distance, inclusion, total.recip(), rival, least_odds]
    }
}
