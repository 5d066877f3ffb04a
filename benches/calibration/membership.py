"""The membership test: the default beside the published method."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial as case

import numpy as np

import nullstraw as ns
from benches import scenarios as sim
from benches.harness import Row
from benches.rates import false_discovery_share, rate, share

PUBLISHED = {"baseline": "flat", "alternative": "two-sided"}


@dataclass(frozen=True)
class Case:
    name: str
    simulate: Callable[[np.random.Generator], sim.Simulated]
    k: int
    repeats: int = 60


JURKAT = {"p": 10, "spreads": sim.JURKAT_SPREADS}
NOISE_CASES = [
    Case("Gaussian, 100 columns", case(sim.noise, p=100), 2),
    Case("Gaussian", sim.noise, 5),
    Case("Gaussian", sim.noise, 20),
    Case("Gaussian, 5 columns", case(sim.noise, p=5), 3),
    Case("Gaussian, 500 columns", case(sim.noise, p=500), 2, 20),
    Case("Gaussian, 50 rows", case(sim.noise, n=50), 2, 100),
    Case("Gaussian, 50 rows, 500 columns", case(sim.noise, n=50, p=500), 3, 40),
    Case("Gaussian, 20,000 rows", case(sim.noise, n=20_000), 4, 8),
    Case("spreads from 0.5 to 5", case(sim.noise, spreads=np.linspace(0.5, 5, 20)), 3),
    Case("Jurkat's spreads, 10 columns", case(sim.noise, **JURKAT), 2),
    Case("the same, uniform", case(sim.noise, kind="uniform", **JURKAT), 2),
    Case("unequal column means", case(sim.noise, means=np.linspace(0, 10, 20)), 3),
    Case("slightly unequal means, 5 columns", case(sim.noise, p=5, means=np.linspace(0, 1, 5)), 5),
    Case("heavy tails (t, 3 d.f.)", case(sim.noise, kind="t3"), 3),
    Case("skewed (exponential)", case(sim.noise, kind="exponential"), 3),
    Case("counts, 50 columns", sim.counts, 3),
    Case("the same, rows of unequal depth", case(sim.counts, depth_spread=0.5), 3),
    Case("rows of unequal level", case(sim.uneven_rows, level_spread=1), 3),
    Case("rows of unequal scale", case(sim.uneven_rows, scale_spread=0.5), 3),
    Case("the same, 6 columns", case(sim.uneven_rows, p=6, scale_spread=0.5), 3),
]
PROFILES = case(sim.profiles, k=3, junk=0.25, length=4)
TABLE = case(sim.table, k=3, junk=0.25, distance=8)
ONE_AXIS = case(sim.components, positions=[-4, 4], shares=[1, 1], junk=0.2)
DOUBLETS = case(sim.components, positions=[0, 10], shares=[95, 5], junk=0.02)
MIXED_CASES = [
    Case("profiles: 1 pattern, half junk", case(PROFILES, k=1, junk=0.5, length=3.6), 2),
    Case("profiles: 2 patterns, a quarter junk", case(PROFILES, k=2, length=3.8), 2),
    Case("profiles: 3 patterns, a quarter junk", PROFILES, 3),
    Case("the same, 200 columns", case(PROFILES, length=4.5, p=200), 3, 20),
    Case("the same, 100 rows", case(PROFILES, n=100), 3),
    Case("table: 3 clusters, a quarter junk", TABLE, 3),
    Case("the same, overlapping", case(TABLE, distance=4.5), 3),
    Case("the same, K too large", TABLE, 6),
    Case("the same, heavy tails", case(TABLE, kind="t3"), 3),
    Case("the same, skewed", case(TABLE, kind="exponential"), 3),
    Case("sizes 80:15:5, 5% junk", case(TABLE, junk=0.05, distance=10, shares=[16, 3, 1]), 3),
    Case("20 clusters, 20,000 × 50, 3% junk", case(TABLE, k=20, junk=0.03, n=20_000, p=50), 20, 4),
    Case("components: 2 clusters on one axis, a fifth junk", ONE_AXIS, 2),
    Case("the same, closer", case(ONE_AXIS, positions=[-3, 3]), 2),
    Case("components: 95:5, 2% doublets", DOUBLETS, 2, 200),
]
CORRELATED_CASES = [
    Case("correlation 0.05", case(sim.correlated, correlation=0.05), 2, 20),
    Case("correlation 0.3", sim.correlated, 2, 20),
]


def measure(case: Case, clusters=None, repeats=None, **options) -> np.ndarray:
    """For each data set: false positives at 0.05 and 0.01, false discoveries, and power."""
    found = []
    for seed in range(repeats or case.repeats):
        X, is_null = case.simulate(np.random.default_rng(seed))
        result = ns.membership_test(X, clusters(X) if clusters else case.k, rng=seed, **options)
        p, tested = result.pvalue, ~np.isnan(result.pvalue)
        null, member = p[is_null & tested], p[~is_null & tested]
        discoveries = false_discovery_share(result.qvalue, is_null)
        found.append([share(null < 0.05), share(null < 0.01), discoveries, share(member < 0.05)])
    return np.array(found).T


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


TABLES = [noise, mixtures, correlated]
