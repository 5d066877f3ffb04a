//! Fits the borders between groups.

use fearless_simd::{Level, Simd, dispatch, f64x8, prelude::*};
use rayon::prelude::*;

use super::kinds::{Kinds, rough_noise};
use super::lanes::{Four, TILE, padded, rows_times};
use super::line::Line;
use super::sample::{Core, FIT_ROWS, Sample};
use super::{FOLDS, folds_of, members_of};
use crate::parallel::{Cancelled, Context};
use crate::rows::Rows;

/// The label of a row that has none, or no rival.
pub const NONE: u32 = u32::MAX;

pub(super) struct Border {
    pub pair: [usize; 2],
    pub line: Line,
    pub kinds: Kinds,
    /// Whether the two groups touch, with no third one between them.
    pub adjacent: bool,
}

impl Border {
    /// 1 for the first group, and −1 for the second.
    #[inline(always)]
    pub fn sign(&self, group: usize) -> f64 {
        if self.pair[0] == group { 1.0 } else { -1.0 }
    }

    /// The distance from the border in units of the noise, positive on the side of `group`.
    #[inline(always)]
    pub fn distance<S: Simd>(&self, places: f64x8<S>, group: usize) -> f64x8<S> {
        (places - self.kinds.means[1]) * (self.sign(group) / self.kinds.noise)
    }
}

/// The borders of one group.
pub(super) struct Fan {
    pub numbers: Vec<usize>,
    /// For each fold, the directions of their lines, four lines at a time.
    directions: Vec<Vec<Four>>,
}

impl Fan {
    fn new(numbers: Vec<usize>, borders: &[Border], width: usize) -> Self {
        let of_fold = |fold: usize| {
            let mut table = vec![[0.0; 4]; numbers.len().div_ceil(4) * width];
            for (slot, &number) in numbers.iter().enumerate() {
                let direction = &borders[number].line.planes[fold].direction;
                for (out, value) in table[slot / 4 * width..].iter_mut().zip(direction) {
                    out[slot % 4] = *value;
                }
            }
            table
        };
        let directions = (0..FOLDS).map(of_fold).collect();
        Self {
            numbers,
            directions,
        }
    }
}

pub struct Borders {
    pub(super) borders: Vec<Border>,
    pub(super) fans: Vec<Fan>,
    pub(super) labels: Vec<u32>,
    pub(super) folds: Vec<u8>,
}

/// The sampled rows of a line's two groups, one group after the other.
struct Placed {
    places: Vec<f64>,
    masses: Vec<f64>,
    noise: f64,
    /// Each row's chance of lying on this border.
    claims: Vec<f64>,
}

impl Borders {
    /// Fits a line to each (pair of groups, whether they are adjacent).
    pub fn fit(
        rows: Rows,
        labels: &[u32],
        k: usize,
        pairs: &[([usize; 2], bool)],
        reach: f64,
        context: &Context,
    ) -> Result<Self, Cancelled> {
        let (groups, level) = (members_of(labels, k), context.level);
        let mut around = vec![Vec::new(); k];
        for (number, (pair, _)) in pairs.iter().enumerate() {
            pair.iter().for_each(|&group| around[group].push(number));
        }
        // In an order that the numbering of the groups does not change.
        for (group, numbers) in around.iter_mut().enumerate() {
            numbers.sort_by_key(|&number| groups[pairs[number].0.iter().sum::<usize>() - group][0]);
        }
        let bordered: Vec<usize> = (0..k).filter(|&group| !around[group].is_empty()).collect();
        let members: Vec<&[u32]> = bordered.iter().map(|&group| &groups[group][..]).collect();
        let (cores, folds) = rayon::join(
            || Core::of_all(rows, &members, reach, level),
            || folds_of(&groups, labels.len()),
        );
        let samples: Vec<_> = (cores.par_iter().map(|core| Sample::new(core, 0, level))).collect();
        let fit_one = |&(pair, adjacent): &([usize; 2], bool)| {
            context.check()?;
            let sides =
                pair.map(|group| &samples[bordered.partition_point(|&other| other < group)]);
            let line = Line::fit(sides, level);
            let (kinds, placed) = dispatch!(level, simd => kinds_on(simd, &line, sides));
            let border = Border {
                pair,
                line,
                kinds,
                adjacent,
            };
            Ok((border, placed))
        };
        let (mut borders, placed): (Vec<_>, Vec<_>) =
            pairs.par_iter().map(fit_one).collect::<Result<_, _>>()?;
        let sizes: Vec<usize> = groups.iter().map(|rows| rows.len().min(FIT_ROWS)).collect();
        leave_out_other_borders(&mut borders, placed, &around, &sizes, level);
        let fan_of = |numbers| Fan::new(numbers, &borders, rows.width);
        Ok(Self {
            fans: around.into_par_iter().map(fan_of).collect(),
            borders,
            labels: labels.to_vec(),
            folds,
        })
    }

    /// For each border in turn, the move that takes the second centre to the first.
    pub fn steps(&self) -> Vec<f64> {
        let steps = self.borders.iter().map(|border| &border.line.step);
        steps.flatten().copied().collect()
    }

    /// Writes the positions of a tile of rows on each line of `group`, in the order of its fan.
    #[inline(always)]
    pub(super) fn place_tile<S: Simd>(
        &self,
        simd: S,
        rows: &[&[f64]; TILE],
        (group, fold): (usize, usize),
        out: &mut Vec<f64x8<S>>,
    ) {
        let fan = &self.fans[group];
        let tables = fan.directions[fold].chunks_exact(rows[0].len());
        out.clear();
        for (numbers, table) in fan.numbers.chunks(4).zip(tables) {
            let products = rows_times(simd, rows, table);
            for (lane, &number) in numbers.iter().enumerate() {
                let products = f64x8::load_array(simd, std::array::from_fn(|i| products[i][lane]));
                out.push(products - self.borders[number].line.planes[fold].offset);
            }
        }
    }
}

#[inline(always)]
fn kinds_on<S: Simd>(simd: S, line: &Line, sides: [&Sample; 2]) -> (Kinds, Placed) {
    let (mut places, mut masses) = (Vec::new(), Vec::new());
    for sample in sides {
        places.append(&mut line.place_sample(sample));
        masses.resize(places.len(), sample.core.mass);
    }
    let noise = rough_noise(&places);
    let kinds = Kinds::fit(simd, &places, &masses, noise);
    let mut claims = vec![0.0; places.len().next_multiple_of(TILE)];
    for (out, tile) in claims.as_chunks_mut().0.iter_mut().zip(places.chunks(TILE)) {
        *out = *kinds.posterior(padded(simd, tile))[1];
    }
    let placed = Placed {
        places,
        masses,
        noise,
        claims,
    };
    (kinds, placed)
}

/// Fits the kinds again, without the rows that another border has more claim to. On this line they
/// would look like a heavy tail of their group. `sizes` counts each group's sampled rows.
fn leave_out_other_borders(
    borders: &mut [Border],
    placed: Vec<Placed>,
    around: &[Vec<usize>],
    sizes: &[usize],
    level: Level,
) {
    let claims_in = |(group, numbers): (usize, &Vec<usize>)| {
        let mut most = vec![0.0_f64; sizes[group]];
        for &number in numbers {
            let first = borders[number].pair[0];
            let claims = &placed[number].claims[if first == group { 0 } else { sizes[first] }..];
            for (most, &claim) in most.iter_mut().zip(claims) {
                *most = most.max(claim);
            }
        }
        most
    };
    let most: Vec<_> = around.par_iter().enumerate().map(claims_in).collect();
    let refit = |(border, mut placed): (&mut Border, Placed)| {
        let strongest = most[border.pair[0]].iter().chain(&most[border.pair[1]]);
        for ((mass, own), most) in placed.masses.iter_mut().zip(placed.claims).zip(strongest) {
            *mass *= 1.0 - most + own;
        }
        border.kinds = dispatch!(level, simd => Kinds::fit(simd, &placed.places, &placed.masses, placed.noise));
    };
    borders.par_iter_mut().zip(placed).for_each(refit);
}
