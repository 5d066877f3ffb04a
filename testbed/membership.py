"""Cases for the membership test, and its error rates on them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial as case

import numpy as np
from sklearn.cluster import HDBSCAN, AgglomerativeClustering, KMeans, SpectralClustering
from sklearn.mixture import GaussianMixture

import nullstraw as ns
from testbed import scenarios as sim
from testbed.rates import false_discovery_share, share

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
    Case("correlation 0.05", case(sim.correlated, correlation=0.05), 2),
    Case("correlation 0.3", sim.correlated, 2),
]
BORDERS = case(sim.borders, k=3, junk=0.1, distance=8)
TABLE = case(sim.table, k=3, junk=0.25, distance=8)
ONE_AXIS = case(sim.components, positions=[-4, 4], shares=[1, 1], junk=0.2)
DOUBLETS = case(sim.components, positions=[0, 10], shares=[95, 5], junk=0.02)
NOISY_BORDER_CASES = [
    Case("3 groups 8 SD apart, a tenth on the borders", BORDERS, 3),
    Case("heavy tails", case(BORDERS, kind="t3"), 3),
    Case("skewed", case(BORDERS, kind="exponential"), 3),
    Case("correlated noise", case(BORDERS, kind="correlated"), 3),
    Case("count noise", case(BORDERS, kind="counts"), 3),
    Case("rows of unequal level and scale", case(BORDERS, kind="uneven"), 3),
    Case("log counts of 3 types", case(sim.count_types, k=3, junk=0.1), 3),
]
BORDER_CASES = [
    *NOISY_BORDER_CASES,
    Case("6 SD apart", case(BORDERS, distance=6), 3),
    Case("15 SD apart", case(BORDERS, distance=15), 3),
    Case("150 rows", case(BORDERS, n=150), 3),
    Case("200 columns", case(BORDERS, p=200), 3, 20),
    Case("2 groups, 2 columns", case(BORDERS, k=2, p=2), 2),
    Case("20 groups, 20,000 × 50", case(BORDERS, k=20, junk=0.03, n=20_000, p=50), 20, 4),
    Case("a quarter at the mean of 3 groups", TABLE, 3),
    Case(
        "sizes 80:15:5, 5% at their mean", case(TABLE, junk=0.05, distance=10, shares=[16, 3, 1]), 3
    ),
    Case("2 groups, a fifth between them", ONE_AXIS, 2),
    Case("sizes 95:5, 2% between them", DOUBLETS, 2, 200),
]
PROFILES = case(sim.profiles, k=3, junk=0.25, length=4)
PROFILE_CASES = [
    Case("1 pattern, half junk", case(PROFILES, k=1, junk=0.5, length=3.6), 2),
    Case("2 patterns, a quarter junk", case(PROFILES, k=2, length=3.8), 2),
    Case("3 patterns, a quarter junk", PROFILES, 3),
    Case("the same, 200 columns", case(PROFILES, length=4.5, p=200), 3, 20),
    Case("the same, 100 rows", case(PROFILES, n=100), 3),
]


# name: K -> the arguments of a test
ALGORITHMS = {
    "k-means": lambda k: {},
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
            # HDBSCAN may find no cluster, which leaves nothing to test.
            if "no row in a cluster" not in str(error):
                raise


def measure(
    case: Case, repeats: int | None = None, fewest_groups: int = 0, **options
) -> np.ndarray:
    """For each data set: false positives at 0.05 and 0.01, false discoveries, and power."""
    found = [
        _rates(result, is_null)
        for result, is_null in results(case, repeats, **options)
        if (result.n_groups or 0) >= fewest_groups
    ]
    return np.array(found).reshape(-1, 4).T


def with_labels_only(case: Case, repeats: int | None = None) -> np.ndarray:
    """As `measure`, with scikit-learn's labels and no refits."""
    found = []
    for seed in range(repeats or case.repeats):
        X, is_null = case.simulate(np.random.default_rng(seed))
        labels = KMeans(case.k, n_init=3, random_state=seed).fit_predict(X)
        found.append(_rates(ns.membership_test(X, labels, rng=seed), is_null))
    return np.array(found).T


def _rates(result: ns.MembershipResult, is_null: np.ndarray) -> list[float]:
    p, tested = result.pvalue, ~np.isnan(result.pvalue)
    null, member = p[is_null & tested], p[~is_null & tested]
    discoveries = false_discovery_share(result.qvalue, is_null)
    return [share(null < 0.05), share(null < 0.01), discoveries, share(member < 0.05)]


def members_by_pip(cases: list[Case], repeats: int) -> dict[float, float]:
    """The share of members among the rows with a PIP within 0.05 of 0.5, 0.7 and 0.9."""
    found = [(result.pip, ~is_null) for each in cases for result, is_null in results(each, repeats)]
    pip, member = (np.concatenate(column) for column in zip(*found, strict=True))
    return {at: share(member[abs(pip - at) < 0.05]) for at in (0.5, 0.7, 0.9)}
