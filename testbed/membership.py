"""Cases for the membership test, and its error rates on them."""

import re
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
