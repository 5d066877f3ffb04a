"""The membership test: the default beside the published method."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial as case

import numpy as np
from sklearn.cluster import HDBSCAN, AgglomerativeClustering, KMeans, SpectralClustering
from sklearn.mixture import GaussianMixture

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
    Case("the same, correlated noise", case(TABLE, kind="correlated"), 3),
    Case("the same, rows of unequal level and scale", case(TABLE, kind="uneven"), 3),
    Case("the same, 5 columns", case(TABLE, p=5), 3),
    Case("sizes 80:15:5, 5% junk", case(TABLE, junk=0.05, distance=10, shares=[16, 3, 1]), 3),
    Case("overlapping, sizes 4:1", case(TABLE, k=2, distance=5, shares=[4, 1]), 2),
    Case("20 clusters, 20,000 × 50, 3% junk", case(TABLE, k=20, junk=0.03, n=20_000, p=50), 20, 4),
    Case("components: 2 clusters on one axis, a fifth junk", ONE_AXIS, 2),
    Case("the same, closer", case(ONE_AXIS, positions=[-3, 3]), 2),
    Case("components: 95:5, 2% doublets", DOUBLETS, 2, 200),
    Case("the same, 300 rows", case(DOUBLETS, n=300), 2, 200),
]
CORRELATED_CASES = [
    Case("correlation 0.05", case(sim.correlated, correlation=0.05), 2, 20),
    Case("correlation 0.3", sim.correlated, 2, 20),
]


# name: K -> the arguments of a test
ALGORITHMS = {
    "k-means, labels from scikit-learn": lambda k: {"clusters": KMeans(k)},
    "k-means, pool=False": lambda k: {"pool": False},
    "mini-batch": lambda k: {"algorithm": "minibatch"},
    "PAM": lambda k: {"algorithm": "pam"},
    "Leiden": lambda k: {"clusters": None, "algorithm": "leiden"},
    "Ward": lambda k: {"clusters": AgglomerativeClustering(k)},
    "Gaussian mixture": lambda k: {"clusters": GaussianMixture(k, covariance_type="diag")},
    "spectral": lambda k: {"clusters": SpectralClustering(k, gamma=0.02)},
    "HDBSCAN": lambda k: {"clusters": HDBSCAN(min_samples=2, copy=True)},
}


def results(
    case: Case, repeats: int | None = None, **options
) -> Iterable[tuple[ns.MembershipResult, np.ndarray]]:
    for seed in range(repeats or case.repeats):
        X, is_null = case.simulate(np.random.default_rng(seed))
        try:
            yield ns.membership_test(X, **{"clusters": case.k, "rng": seed} | options), is_null
        except ValueError as error:
            # HDBSCAN may find fewer than two clusters, which leaves nothing to test.
            if not re.search("only one cluster|no row in a cluster", str(error)):
                raise


def measure(case: Case, repeats: int | None = None, **options) -> np.ndarray:
    """For each data set: false positives at 0.05 and 0.01, false discoveries, and power."""
    found = []
    for result, is_null in results(case, repeats, **options):
        p, tested = result.pvalue, ~np.isnan(result.pvalue)
        null, member = p[is_null & tested], p[~is_null & tested]
        discoveries = false_discovery_share(result.qvalue, is_null)
        found.append([share(null < 0.05), share(null < 0.01), discoveries, share(member < 0.05)])
    return np.array(found).reshape(-1, 4).T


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
