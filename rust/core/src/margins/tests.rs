//! Checks the kernel against a scalar chain that counts every histogram from scratch.

use ndarray::{Array2, Array3, ArrayView1, ArrayView2, Axis};
use rand::{Rng, RngExt};

use super::schedule::epochs;
use super::step::Rule;
use super::tile::{lane_keys, words_of};
use super::{LEVELS_PER_BIN, Leg, Outcome, walk};
use crate::simd::{self, Level};
use crate::{parallel, rng};

const LEG: Leg = Leg {
    bins: 20,
    weight: 0.7,
    sweeps: 12,
    order_seed: 1,
    seed: 2,
    backward: false,
    blur_seed: None,
};

/// Every step of a leg, in order: its cell, and its two random numbers.
fn visits(leg: &Leg, shape: (usize, usize), chain: u64) -> Vec<((usize, usize), [u16; 2])> {
    let chain_key = rng::stream(leg.seed, chain).next_u64();
    let mut visits = Vec::new();
    for epoch in epochs(leg, shape.0, shape.1) {
        let bands: Vec<_> = epoch.bands().collect();
        for round in 0..epoch.n_blocks() {
            for (index, block) in epoch.blocks().enumerate() {
                let band = &epoch.rows[bands[(index + epoch.shift(round)) % bands.len()].clone()];
                for rows in epoch.tiles(band.len()).map(|tile| &band[tile]) {
                    let columns = &epoch.columns[block.clone()];
                    let words = words_of(epoch.key, leg.seed, (rows[0], columns[0]));
                    for sweep in 0..epoch.sweeps as usize {
                        for (i, &row) in rows.iter().enumerate() {
                            for (j, &column) in columns.iter().enumerate() {
                                let (keys, words) = (
                                    lane_keys(epoch.key, chain_key, rows[0], column),
                                    words(sweep, i + j),
                                );
                                let numbers = [0, 1].map(|n| {
                                    keys[n]
                                        .wrapping_mul(words.factors[n])
                                        .wrapping_add(words.offsets[n])
                                });
                                visits.push(((row, column), numbers));
                            }
                        }
                    }
                }
            }
        }
    }
    visits
}

fn line_error(state: ArrayView1<u16>, target: ArrayView1<u16>) -> i64 {
    let mut surplus = [0_i64; 20];
    for (level, wanted) in state.iter().zip(target) {
        surplus[usize::from(level / LEVELS_PER_BIN)] += 1;
        surplus[usize::from(wanted / LEVELS_PER_BIN)] -= 1;
    }
    (1..20)
        .map(|n| surplus[..n].iter().sum::<i64>().abs())
        .sum()
}

fn error(state: ArrayView2<u16>, target: ArrayView2<u16>) -> u64 {
    let lines = |axis| {
        state
            .axis_iter(Axis(axis))
            .zip(target.axis_iter(Axis(axis)))
    };
    lines(0)
        .chain(lines(1))
        .map(|(a, b)| line_error(a, b) as u64)
        .sum()
}

fn scalar_walk(
    leg: &Leg,
    start: &Array2<u16>,
    target: &Array2<u16>,
    chain: u64,
) -> (Array2<u16>, u64) {
    let rule = Rule::new(leg.bins, leg.weight);
    let (mut state, mut accepted) = (start.clone(), 0);
    for ((i, j), [luck, other]) in visits(leg, start.dim(), chain) {
        let stride = (luck ^ other) as i16 | 1;
        let step = ((i32::from(stride) * i32::from(rule.reach)) >> 15) | 1;
        let old = state[(i, j)];
        let new = i32::from(old) + step;
        if !(0..i32::from(leg.bins * LEVELS_PER_BIN)).contains(&new) {
            continue;
        }
        let local_error = |state: &Array2<u16>| {
            line_error(state.row(i), target.row(i)) + line_error(state.column(j), target.column(j))
        };
        let before = local_error(&state);
        state[(i, j)] = new as u16;
        let rise = local_error(&state) - before;
        let chance = ((-leg.weight * rise as f64).exp() * 65536.0)
            .round()
            .min(65535.0);
        if rise <= 0 || f64::from(luck ^ 0x8000) < chance {
            accepted += 1;
        } else {
            state[(i, j)] = old;
        }
    }
    (state, accepted)
}

fn kernel_walk(
    leg: &Leg,
    (start, target): (&Array2<u16>, &Array2<u16>),
    chains: usize,
    (threads, level): (usize, Level),
) -> (Array3<u16>, Outcome) {
    let mut ends = Array3::zeros((chains, start.nrows(), start.ncols()));
    let kernel = |context: &_| {
        walk(
            leg,
            start.view(),
            target.view(),
            0,
            ends.view_mut(),
            context,
        )
    };
    let outcome = parallel::Pools::default()
        .run(threads, level, kernel, |_| Ok::<(), ()>(()))
        .unwrap();
    (ends, outcome)
}

fn random_levels(shape: (usize, usize), bins: u16, seed: u64) -> Array2<u16> {
    let mut stream = rng::stream(seed, 0);
    Array2::from_shape_simple_fn(shape, || stream.random_range(0..bins * LEVELS_PER_BIN))
}

#[test]
fn every_layout_gives_the_scalar_chain() {
    // The last case crowds the target into one bin, so that drifts pass what a byte holds.
    let cases = [
        ((1, 1), 2, 2, 0.7, false),
        ((70, 3), 7, 7, 2.0, true),
        ((37, 35), 20, 20, 0.7, false),
        ((37, 35), 20, 20, 0.0, true),
        ((300, 2), 20, 1, 0.3, false),
    ];
    for (shape, bins, target_bins, weight, backward) in cases {
        let leg = Leg {
            bins,
            weight,
            backward,
            ..LEG
        };
        let start = random_levels(shape, bins, 3);
        let target = random_levels(shape, target_bins, 4);
        for (chains, threads) in [(1, 1), (1, 3), (3, 1), (16, 1), (35, 2)] {
            let last = chains - 1;
            let (expected, accepted) = scalar_walk(&leg, &start, &target, last as u64);
            for (name, level) in simd::levels() {
                let (ends, outcome) =
                    kernel_walk(&leg, (&start, &target), chains, (threads, level));
                assert_eq!(
                    ends.index_axis(Axis(0), last),
                    expected,
                    "{shape:?} {chains} {name}"
                );
                assert_eq!(outcome.errors[last], error(expected.view(), target.view()));
                assert!(chains > 1 || outcome.accepted == accepted);
            }
        }
    }
}

#[test]
fn the_backward_leg_visits_cells_in_the_opposite_order() {
    for shape in [(5, 3), (200, 16), (263, 50)] {
        let cells = |backward| {
            let leg = Leg { backward, ..LEG };
            visits(&leg, shape, 0).into_iter().map(|(cell, ..)| cell)
        };
        // Blocks of one round commute, so only the order within each row and column counts.
        let by_line = |cells: Vec<(usize, usize)>| {
            let mut lines = vec![Vec::new(); shape.0 + shape.1];
            for (row, column) in cells {
                lines[row].push(column);
                lines[shape.0 + column].push(row);
            }
            lines
        };
        assert!(by_line(cells(false).collect()) == by_line(cells(true).rev().collect()));
    }
}

#[test]
fn a_sweep_is_one_step_for_each_cell() {
    let mut steps = Array2::<u64>::zeros((263, 50));
    for (cell, ..) in visits(&LEG, steps.dim(), 0) {
        steps[cell] += 1;
    }
    assert!(steps.iter().all(|&count| count == LEG.sweeps));
}
