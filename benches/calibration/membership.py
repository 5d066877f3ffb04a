"""The membership test: the default beside the published method."""

from collections.abc import Iterable
from functools import partial

import numpy as np

import nullstraw as ns
from benches.harness import Row
from testbed import membership as bench
from testbed import scenarios as sim
from testbed.rates import rate


def _columns(rates: np.ndarray) -> Row:
    row = {"p < 0.05": rate(rates[0]), "p < 0.01": rate(rates[1]), "FDR": rate(rates[2])}
    return row | {"power": rate(rates[3], error=False)}


def _published(case: bench.Case) -> Row:
    rates = bench.measure(case, repeats=min(case.repeats, 10), **bench.PUBLISHED)
    return {"published: p < 0.05": rate(rates[0], error=False)}


def one_cloud() -> Iterable[Row]:
    for case in bench.NOISE_CASES:
        found = {"p < 0.05": rate(bench.measure(case)[0])}
        yield {"data": case.name, "K": str(case.k)} | found | _published(case)


def borders() -> Iterable[Row]:
    for case in bench.BORDER_CASES:
        only_labels = {"with no refits: p < 0.05": rate(bench.with_labels_only(case)[0])}
        yield {"data": case.name} | _columns(bench.measure(case)) | only_labels


def profiles() -> Iterable[Row]:
    for case in bench.PROFILE_CASES:
        yield {"data": case.name} | _columns(bench.measure(case, baseline="flat"))


def algorithms() -> Iterable[Row]:
    """300 rows and 20 columns. Python's refits are slow, so there are 10 resamples."""
    case = bench.Case("", partial(bench.BORDERS, n=300), 3, 30)
    for name, arguments in bench.ALGORITHMS.items():
        rates = bench.measure(case, fewest_groups=3, n_resamples=10, **arguments(3))
        yield {"algorithm": name, "data sets": str(rates.shape[1])} | _columns(rates)


def inclusion() -> Iterable[Row]:
    """The share of members among rows with a PIP near each value."""
    sets = {case.name: [case] for case in bench.NOISY_BORDER_CASES}
    sets["all of these"] = bench.NOISY_BORDER_CASES
    sets |= {case.name: [case] for case in bench.BORDER_CASES if case.name == "6 SD apart"}
    for name, cases in sets.items():
        shares = bench.members_by_pip(cases, 60)
        yield {"data": name} | {f"PIP {at}": f"{value:.2f}" for at, value in shares.items()}


def _best_power(centres: np.ndarray, group: int, rng: np.random.Generator) -> float:
    """With known centres and unit Gaussian noise, for the distance inside the nearest border."""
    gaps = np.linalg.norm(centres[:, None] - centres, axis=2) + np.eye(len(centres))

    def distances(points: np.ndarray, own: np.ndarray | None = None) -> np.ndarray:
        squares = ((points[:, None] - centres) ** 2).sum(axis=2)
        own, rows = squares.argmin(axis=1) if own is None else own, np.arange(len(points))
        inside = (squares - squares[rows, own, None]) / (2 * gaps[own])
        inside[rows, own] = np.inf
        return inside.min(axis=1)

    pairs = rng.choice(np.argwhere(np.isclose(gaps, 7)), 50_000)
    noise = rng.normal(size=(2, len(pairs), centres.shape[1]))
    threshold = np.quantile(distances(centres[pairs].mean(axis=1) + noise[0]), 0.95)
    own = np.full(len(pairs), group)
    return float(np.mean(distances(centres[group] + noise[1], own) > threshold))


def places() -> Iterable[Row]:
    """Groups of 1,000 rows that are 7 SD from their neighbours, in 10 columns."""
    axes = 7 * np.eye(10)
    layouts = {
        "the end of a row of 3": (np.outer([0, 1, 2], axes[0]), 0),
        "the middle of a row of 3": (np.outer([0, 1, 2], axes[0]), 1),
        **{f"one of {k}, all equally far": (axes[:k] / 2**0.5, 0) for k in (3, 4, 6, 10)},
        "the middle of a 3 × 3 grid": (np.indices((3, 3)).reshape(2, -1).T @ axes[:2], 4),
    }
    for name, (centres, group) in layouts.items():
        truth, found = np.repeat(np.arange(len(centres)), 1000), []
        for seed in range(10):
            X = centres[truth] + sim.NOISE["normal"](np.random.default_rng(seed), (len(truth), 10))
            result = ns.membership_test(X, truth, rng=seed)
            found.append(np.c_[result.pvalue < 0.05, result.keep()][truth == group].mean(axis=0))
        power, kept = np.mean(found, axis=0)
        best = _best_power(centres, group, np.random.default_rng(0))
        yield {
            "the group is": name,
            "power": f"{power:.2f}",
            "with known centres": f"{best:.2f}",
            "kept": f"{kept:.2f}",
        }


TABLES = [one_cloud, borders, profiles, algorithms, inclusion, places]
