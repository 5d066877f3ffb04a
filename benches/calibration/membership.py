"""The membership test: the default beside the published method."""

from collections.abc import Iterable
from functools import partial as case

import numpy as np

from benches.harness import Row
from testbed import scenarios as sim
from testbed.membership import (
    ALGORITHMS,
    CORRELATED_CASES,
    MIXED_CASES,
    NOISE_CASES,
    PUBLISHED,
    TABLE,
    Case,
    measure,
    results,
)
from testbed.rates import rate, share


def columns(default: np.ndarray, published: np.ndarray) -> Row:
    row = {"p < 0.05": rate(default[0]), "p < 0.01": rate(default[1]), "FDR": rate(default[2])}
    row["power"] = rate(default[3], error=False)
    for name, values in zip(("p < 0.05", "FDR", "power"), published[[0, 2, 3]], strict=True):
        row[f"published: {name}"] = rate(values, error=False)
    return row


def _table(cases: list[Case]) -> Iterable[Row]:
    for each in cases:
        published = measure(each, repeats=min(each.repeats, 20), **PUBLISHED)
        yield {"data": each.name, "K": str(each.k)} | columns(measure(each), published)


def noise() -> Iterable[Row]:
    return _table(NOISE_CASES)


def mixtures() -> Iterable[Row]:
    return _table(MIXED_CASES)


def correlated() -> Iterable[Row]:
    return _table(CORRELATED_CASES)


def algorithms() -> Iterable[Row]:
    """300 rows and 20 columns. Python's refits are slow, so there are 30 resamples."""
    cases = [Case("noise", case(sim.noise, n=300), 3, 30), Case("table", case(TABLE, n=300), 3, 30)]
    for name, arguments in ALGORITHMS.items():
        for each in cases:
            options = arguments(each.k) | {"n_resamples": 30}
            published = measure(each, repeats=4, **options, **PUBLISHED)
            yield {"algorithm": name, "data": each.name} | columns(
                measure(each, **options), published
            )


def inclusion() -> Iterable[Row]:
    """The share of members among rows with a PIP near each value."""
    for each in (MIXED_CASES[i] for i in (0, 2, 5, 6, 8, 16, 17)):
        found = [(result.pip, ~is_null) for result, is_null in results(each, 30)]
        pip, member = (np.concatenate(column) for column in zip(*found, strict=True))
        shares = {f"PIP {at}": share(member[abs(pip - at) < 0.025]) for at in (0.5, 0.7, 0.9)}
        yield {"data": each.name} | {name: f"{value:.2f}" for name, value in shares.items()}


def places() -> Iterable[Row]:
    """Well-separated clusters on one axis: each one's power, and how often it is untestable."""
    for positions, shares in (
        ([-10, 0, 10], [1, 1, 1]),
        ([-8, 0, 14], [1, 1, 1]),
        ([-10, 0, 20], [90, 8, 2]),
        ([-12, -4, 4, 12], [1, 1, 1, 1]),
        ([0, 8], [99, 1]),
    ):
        each = Case(
            "", case(sim.components, positions=positions, shares=shares, junk=0), len(shares)
        )
        found = []
        for result, _ in results(each, 20):
            rows = result.to_frame().assign(kept=result.keep(), passed=result.pvalue < 0.05)
            rows["untestable"] = ~result.testable[result.labels]
            # Rows come in the order of their true clusters.
            truth = np.searchsorted(np.cumsum(shares) / sum(shares), (rows.index + 0.5) / len(rows))
            found.append(rows.groupby(truth)[["passed", "untestable", "kept"]].mean())
        means = np.mean(found, axis=0).T
        listed = [", ".join(f"{value:.2f}" for value in column) for column in means]
        yield {
            "positions": ", ".join(map(str, positions)),
            "sizes": ":".join(map(str, shares)),
        } | dict(zip(("power", "marked untestable", "kept by the filter"), listed, strict=True))


TABLES = [noise, mixtures, correlated, algorithms, inclusion, places]
