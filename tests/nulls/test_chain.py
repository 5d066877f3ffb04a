"""The chain is right. Its agreement with a scalar chain is tested in Rust."""

import signal
import threading
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import nullstraw as ns
from nullstraw._core import LEVELS_PER_BIN
from nullstraw._engine.workers import Workers
from nullstraw.nulls import chain
from nullstraw.nulls.walks import Leg, to_levels, walk
from tests.reference.margins import histogram_error, stationary_law

ONE_THREAD = Workers()


def levels_in(bins, rng):
    return (bins * LEVELS_PER_BIN + rng.integers(LEVELS_PER_BIN, size=bins.shape)).astype(np.uint16)


def fit(counts, chances):
    """The chi-square p-value, with rare outcomes pooled."""
    expected = chances * counts.sum()
    pool = np.where(expected < 10, expected.argmin(), np.arange(len(expected)))
    counts, expected = np.bincount(pool, counts), np.bincount(pool, expected)
    return stats.chisquare(counts[expected > 0], expected[expected > 0]).pvalue


@pytest.mark.parametrize("backward", [False, True])
@pytest.mark.parametrize(
    ("target", "bins", "weight"),
    [
        ([[0, 2], [1, 1]], 3, 0.7),
        ([[0, 1, 1], [1, 0, 1]], 2, 1.0),
        ([[3, 17]], 20, 0.15),  # steps across two edges
        ([[0], [19]], 20, 0.0),
    ],
)
def test_long_run_frequencies_match_the_stationary_law(target, bins, weight, backward):
    target = np.array(target)
    data = levels_in(target, np.random.default_rng(0))
    leg = Leg(bins, weight, 1500, order_seed=1, seed=2, backward=backward)
    ends = walk(leg, data, data, range(12_000), ONE_THREAD).ends.reshape(12_000, -1)
    _, chances = stationary_law(target, bins, weight)
    states = np.ravel_multi_index(tuple((ends // LEVELS_PER_BIN).T), [bins] * target.size)
    counts = np.bincount(states, minlength=len(chances))
    assert fit(counts, chances) > 1e-3
    assert fit(counts, stationary_law(target, bins, weight + 0.08)[1]) < 1e-3
    assert fit(np.bincount(ends.ravel() % LEVELS_PER_BIN // 64), np.full(32, 1 / 32)) > 1e-3


def test_steps_are_uniform_and_independent():
    start = np.full((400, 30), 10 * LEVELS_PER_BIN, dtype=np.uint16)
    ends = walk(Leg(20, 0.0, 1, 1, 2), start, start, range(20), ONE_THREAD).ends
    steps = (ends - start.astype(float)) / (20 * LEVELS_PER_BIN)
    assert stats.kstest(steps.ravel(), stats.uniform(-0.1, 0.2).cdf).pvalue > 1e-3
    for axis in range(3):
        neighbours = np.corrcoef(steps.ravel(), np.roll(steps, 1, axis).ravel())[0, 1]
        assert abs(neighbours) < 4 / np.sqrt(steps.size)


def test_a_free_walk_spreads_like_independent_steps():
    start = np.full((1000, 30), 10 * LEVELS_PER_BIN, dtype=np.uint16)
    ends = walk(Leg(20, 0.0, 4, 1, 2), start, start, range(8), ONE_THREAD).ends
    walked = (ends - start.astype(float)) / (20 * LEVELS_PER_BIN)
    assert walked.var() == pytest.approx(4 * 0.2**2 / 12, rel=0.01)
    assert walked.sum(axis=1).var() == pytest.approx(1000 * walked.var(), rel=0.3)


@pytest.mark.parametrize("weight", [0.0, 0.7, 3.0])
@pytest.mark.parametrize("shape", [(1, 1), (64, 17), (3, 900), (300, 290), (150_000, 2)])
def test_the_incremental_error_equals_one_counted_afresh(shape, weight):
    # All cells start in the lowest bins, so that drifts grow to most of a row or column.
    rng = np.random.default_rng(0)
    target = rng.integers(2, size=shape)
    data = levels_in(target, rng)
    walks = walk(Leg(20, weight, 25, 1, 2), data, data, range(2), ONE_THREAD)
    assert walks.errors == histogram_error(walks.ends // LEVELS_PER_BIN, target, 20).tolist()
    if weight == 0 and shape[0] > 2**17:
        assert np.count_nonzero(walks.ends[0, :, 0] // LEVELS_PER_BIN > 1) > 2**16


@pytest.mark.parametrize("sweeps", [1, 12])
def test_besag_clifford_pvalues_are_uniform(sweeps):
    rng = np.random.default_rng(sweeps)
    target_bins = np.array([[0, 3], [2, 1], [3, 3]])
    target = levels_in(target_bins, rng)
    states, chances = stationary_law(target_bins, 4, 0.7)

    def rank(data, start, leg):
        samples = walk(leg, start, target, range(9), ONE_THREAD).ends
        statistic = np.concatenate([data[None], samples]).astype(float) @ [1, np.pi] @ [1, -2, 3]
        return np.count_nonzero(statistic[1:] >= statistic[0])

    with_hub, without_hub = [], []
    for seed, state in enumerate(rng.choice(states, 1200, p=chances)):
        data, leg = levels_in(state, rng), Leg(4, 0.7, sweeps, seed, 2 * seed)
        backward = replace(leg, seed=2 * seed + 1, backward=True)
        hub = walk(backward, data, target, range(1), ONE_THREAD).ends[0]
        with_hub.append(rank(data, hub, leg))
        without_hub.append(rank(data, data, leg))
    uniform = np.full(10, 0.1)
    assert fit(np.bincount(with_hub, minlength=10), uniform) > 1e-3
    assert fit(np.bincount(without_hub, minlength=10), uniform) < 1e-6


def test_samples_come_forward_from_a_hub_that_a_backward_leg_reached(monkeypatch):
    calls = []

    def spy(leg, start, target, indices, workers):
        calls.append((leg, start, target, walk(leg, start, target, indices, workers)))
        return calls[-1][-1]

    monkeypatch.setattr(chain, "walk", spy)
    ns.Margins(sweeps=7).sample(np.random.default_rng(0).random((20, 3)), 2, rng=0, n_jobs=1)
    (back, data, _, hub), (forth, start, target, _) = calls
    assert back == replace(forth, backward=True, seed=back.seed)
    assert not forth.backward
    assert back.seed != forth.seed
    np.testing.assert_array_equal(start, hub.ends[0])
    np.testing.assert_array_equal(target, data)


def test_free_steps_are_independent_between_cells_sweeps_and_chains():
    middle = to_levels(np.full((63, 16), 0.5), 20)
    one, two = (
        walk(Leg(20, 0, sweeps, 0, 1), middle, middle, range(400), ONE_THREAD).ends.astype(float)
        for sweeps in (1, 2)
    )
    steps = np.stack([one - middle, two - one], axis=1).reshape(400, -1) / 4096
    assert stats.kstest(steps.ravel(), stats.uniform(-1, 2).cdf).pvalue > 1e-3
    for lines in steps, steps.T:
        for measure in lines, np.abs(lines):
            pairs = np.corrcoef(measure)[np.triu_indices(len(measure), 1)]
            scores = pairs * np.sqrt(measure.shape[1])
            assert scores.std() == pytest.approx(1, abs=0.03)
            assert np.mean(np.abs(scores) > 5) < 1e-3


@pytest.mark.parametrize("null", [ns.Margins(sweeps=200, exact=False), ns.Margins()])
def test_sorted_rows_are_forgotten(null):
    # In a fixed order of visits, the two halves would keep their own column histograms.
    X = np.random.default_rng(0).normal(size=(4000, 2))
    X[:2000, 0] += 1
    X[2000:, 1] += 1
    sample = null.sample(X, 1, rng=0, n_jobs=1)[0]
    assert abs(sample[:2000, 0].mean() - sample[2000:, 0].mean()) < 0.15


@pytest.mark.parametrize("null", [ns.Margins(sweeps=13), ns.PCARand(sweeps=13)], ids=repr)
@pytest.mark.parametrize("shape", [(150, 5), (140, 37), (6, 70)])
def test_one_seed_gives_the_same_bits_everywhere(null, shape, on_every_width):
    X = np.random.default_rng(0).exponential(size=shape)
    expected = null.sample(X, 37, rng=3, n_jobs=1)
    others = [null.sample(X, 37, rng=3, n_jobs=n_jobs) for n_jobs in (2, 5)]
    others += [null.sample(X, n, rng=3, n_jobs=2) for n in (1, 6)]
    others += [np.array(list(null.stream(X, 37, rng=3, n_jobs=2)))]
    others += on_every_width(lambda: null.sample(X, 37, rng=3, n_jobs=1))
    for samples in others:
        np.testing.assert_array_equal(samples, expected[: len(samples)])
    assert len(np.unique(expected, axis=0)) == 37
    assert not np.array_equal(null.sample(X, 1, rng=4)[0], expected[0])


def test_the_default_null_mean_does_not_depend_on_the_seed():
    glass = ns.datasets.glass()
    pair = [glass.columns.get_loc(name) for name in ("Na", "Ba")]
    means = [
        np.mean([ns.statistics.abs_correlations(sample[:, pair]) for sample in samples])
        for samples in (ns.PCARand(exact=False).sample(glass, 999, rng=seed) for seed in range(4))
    ]
    assert np.ptp(means) < 0.02


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="needs POSIX signals")
@pytest.mark.parametrize(("sweeps", "n"), [(10**12, 1), (20_000, 100_000)], ids=["hub", "samples"])
def test_ctrl_c_stops_the_chain(sweeps, n):
    X = np.random.default_rng(0).random((30, 4))
    timer = threading.Timer(0.3, signal.pthread_kill, (threading.get_ident(), signal.SIGINT))
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        ns.Margins(sweeps=sweeps).sample(X, n, n_jobs=2)
    assert ns.Margins(sweeps=1).sample(X, 1).shape == (1, 30, 4)
