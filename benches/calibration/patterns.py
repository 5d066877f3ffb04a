"""Error rates and power of the correlation, randomization and classification tests."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from joblib import Parallel, delayed
from scipy import stats
from sklearn.naive_bayes import GaussianNB

import nullstraw as ns
from benches.harness import Row
from testbed.correlations import Case, high_and_low_rows, one_factor
from testbed.rates import false_discovery_share, rate


def _rates(outcomes: list[tuple[np.ndarray, np.ndarray]]) -> Row:
    """From the p- and q-values of data sets in which every null hypothesis is true."""
    return {
        "p ≤ 0.05": rate((p <= 0.05).mean() for p, _ in outcomes),
        "p ≤ 0.01": rate((p <= 0.01).mean() for p, _ in outcomes),
    }


def _over_data_sets(function: Callable[..., object], n_sets: int, *arguments: object) -> list:
    return Parallel(-1)(delayed(function)(*arguments, seed) for seed in range(n_sets))


def _correlations(case: Case, name: str, seed: int) -> tuple[np.ndarray, np.ndarray]:
    X, labels = case.draw(np.random.default_rng(seed))
    null = {
        "permutation": ns.Permutation(),
        "labels": ns.WithinClusters(labels),
        "k given": ns.WithinClusters(case.k),
        "default": ns.WithinClusters(),
        "Mixture": ns.Mixture(max_k=3),
    }[name]
    # Enough for a lone finding to reach q < 0.1, unless there are very many pairs.
    n_resamples = 199 if case.n_columns > 20 or name == "Mixture" else 999
    result = ns.correlation_test(X, null, n_resamples=n_resamples, rng=seed, n_jobs=1)
    return result.pvalue, result.qvalue


def _within_clusters_row(title: str, case: Case, name: str, planted: float, n_sets: int) -> Row:
    plain = _over_data_sets(_correlations, n_sets, case, name)
    row = {"data": title, "null": name, "data sets": str(n_sets), **_rates(plain)}
    reachable = case.n_columns <= 20 and name != "Mixture"
    row["FDR"] = rate(float((q < 0.1).any()) if reachable else np.nan for _, q in plain)
    row["correlation"] = row["power"] = row["FDR with it"] = "–"
    if planted:
        found = _over_data_sets(
            _correlations, n_sets // 2, replace(case, correlation=planted), name
        )
        is_null = np.arange(len(found[0][0])) > 0
        row["correlation"] = f"{planted:g}"
        row["power"] = rate((float(p[0] <= 0.05) for p, _ in found), error=False)
        if reachable:
            row["FDR with it"] = rate(false_discovery_share(q, is_null) for _, q in found)
    return row


def separations() -> Iterator[Row]:
    """Two Gaussian clusters in 3,000 × 10. FDR is at q < 0.1, first with no true finding."""
    for distance in (0, 2, 3, 4, 6):
        for name in ("labels", "k given", "default"):
            title = f"{distance} SD apart"
            yield _within_clusters_row(title, Case(distance=distance), name, 0.15, 16)
    yield _within_clusters_row("3 SD apart", Case(), "permutation", 0, 10)
    yield _within_clusters_row("3 SD apart", Case(), "Mixture", 0, 10)


def shapes() -> Iterator[Row]:
    """The default, `WithinClusters()`, on harder data: 1,000 × 10, 4 SD apart, unless stated."""
    base = Case(1000, distance=4)
    for title, case, planted, n_sets in [
        ("heavy tails (t, 3 df)", replace(base, noise="heavy tails"), 0.25, 20),
        ("exponential", replace(base, noise="exponential"), 0.25, 20),
        ("lognormal", replace(base, noise="lognormal"), 0.25, 20),
        ("counts", replace(base, noise="counts"), 0.5, 20),
        ("counts, 6 SD", replace(base, noise="counts", distance=6), 0.5, 20),
        ("shares 90:10", replace(base, shares=(0.9, 0.1)), 0.25, 20),
        ("shares 90:10, 5 SD", replace(base, shares=(0.9, 0.1), distance=5), 0.25, 20),
        ("shares 95:5, 6 SD", replace(base, shares=(0.95, 0.05), distance=6), 0.25, 20),
        ("shares 95:5", replace(base, shares=(0.95, 0.05)), 0.25, 20),
        ("3 in a row, 3 SD", replace(base, k=3, distance=3, in_a_row=True), 0.25, 20),
        ("3 clusters, 3 SD", replace(base, k=3, distance=3, equidistant=True), 0.25, 20),
        ("5 clusters", replace(base, k=5, equidistant=True), 0.25, 20),
        ("40 clusters, 4,000 rows, 10 SD", Case(4000, k=40, distance=10), 0.25, 6),
        ("50 × 5, 6 SD", Case(50, 5, distance=6), 0.7, 400),
        ("200 × 10", Case(200, distance=4), 0.4, 60),
        ("20,000 × 10", Case(20_000, distance=4), 0.1, 6),
        ("300 × 100, 3 clusters, 6 SD", Case(300, 100, 3, 6), 0.4, 6),
        ("60 × 500, 10 SD", Case(60, 500, 2, 10), 0.7, 6),
    ]:
        row = _within_clusters_row(title, case, "default", planted, n_sets)
        known = _within_clusters_row(title, case, "labels", 0, n_sets)
        del row["null"]
        yield row | {"true labels: FDR": known["FDR"]}


def _best_test_power(distance: float, n_rows: int, level: float) -> float:
    """Neyman and Pearson's test of two clusters against one Gaussian with their covariance.

    It is told the direction and both laws, so no method can tell them apart more often.
    """
    rng, shape = np.random.default_rng(0), (2000, n_rows)
    half, spread = distance / 2, np.hypot(1, distance / 2)

    def log_ratio(x: np.ndarray) -> np.ndarray:
        return (np.log(np.cosh(half * x)) - x**2 / 2 + (x / spread) ** 2 / 2).sum(axis=1)

    bar = np.quantile(log_ratio(spread * rng.normal(size=shape)), 1 - level)
    return float((log_ratio(half + rng.normal(size=shape)) > bar).mean())


def _default_result(X: np.ndarray, seed: int) -> ns.CorrelationResult:
    return ns.correlation_test(X, ns.WithinClusters(), n_resamples=199, rng=seed, n_jobs=1)


def _close_clusters(case: Case, seed: int) -> ns.CorrelationResult:
    return _default_result(case.draw(np.random.default_rng(seed))[0], seed)


def close_clusters() -> Iterator[Row]:
    """How close two clusters in 3,000 × 10 can be, and still be told from a correlation."""
    for distance in (0.75, 1, 1.25, 1.5, 1.75):
        results = _over_data_sets(_close_clusters, 30, Case(distance=distance))
        yield {
            "SD apart": f"{distance:g}",
            "the best possible test": f"{_best_test_power(distance, 3000, 0.01):.2f}",
            "the default": rate((float(each.n_clusters > 1) for each in results), error=False),
            "mean absolute correlation": f"{np.mean([abs(r.correlation) for r in results]):.3f}",
            "p ≤ 0.05": rate((each.pvalue <= 0.05).mean() for each in results),
        }


def _factor_found(factor: str, noise: str, loading: float, seed: int) -> float:
    X = one_factor(np.random.default_rng(seed), (1000, 3), factor, noise, loading)
    return float((_default_result(X, seed).pvalue <= 0.05).mean())


def factors() -> Iterator[Row]:
    """The share of correlations found in 1,000 × 3, with one continuous factor and no clusters."""
    for factor, noise in [
        ("Gaussian", "Gaussian"),
        ("Gaussian", "exponential"),
        ("uniform", "Gaussian"),
        ("exponential", "Gaussian"),
        ("exponential", "exponential"),
        ("lognormal", "Gaussian"),
        ("lognormal", "lognormal"),
        ("heavy tails", "heavy tails"),
    ]:
        yield {"factor": factor, "noise": noise} | {
            f"loading {loading:g}": rate(
                _over_data_sets(_factor_found, 40, factor, noise, loading), error=False
            )
            for loading in (1, 0.5)
        }


def _margins(
    null: ns.Margins, n_rows: int, row_spread: float, shape: str, planted: bool, seed: int
) -> np.ndarray:
    rng = np.random.default_rng(seed)
    X = high_and_low_rows(rng, (n_rows, 6), row_spread, skewed=shape == "skewed")
    if shape == "rounded":
        X = np.round(stats.zscore(X))
    if planted:
        X[:, 1] += 0.4 * X[:, 1].std() * stats.zscore(X[:, 0])
    return ns.correlation_test(X, null, n_resamples=79, rng=seed, n_jobs=1).pvalue


def margins() -> Iterator[Row]:
    """Six columns in very different units. For the power, two of them are also tied directly."""
    for title, *case, n_sets in [
        ("300 rows, independent", 300, 0, "plain", 40),
        ("300 rows, independent and skewed", 300, 0, "skewed", 40),
        ("300 rows of unequal level", 300, 1, "plain", 40),
        ("the same, skewed", 300, 1, "skewed", 40),
        ("the same, rounded to one SD", 300, 1, "rounded", 40),
        ("3,000 rows of unequal level", 3000, 1, "plain", 8),
    ]:
        plain = _over_data_sets(_margins, n_sets, ns.Margins(), *case, False)
        tied = _over_data_sets(_margins, n_sets // 4, ns.Margins(), *case, True)
        published = _over_data_sets(_margins, n_sets // 4, ns.Margins(exact=False), *case, False)
        yield {
            "data": title,
            "data sets": str(n_sets),
            "p ≤ 0.05": rate((p <= 0.05).mean() for p in plain),
            "power": rate((float(p[0] <= 0.05) for p in tied), error=False),
            "published: p ≤ 0.05": rate(((p <= 0.05).mean() for p in published), error=False),
        }


def _independent_components(n_rows: int, kind: str, rng: np.random.Generator) -> np.ndarray:
    shape = (n_rows, 6)
    scores = {
        "Gaussian": rng.normal(size=shape),
        "two clusters": rng.normal(size=shape) + np.eye(6)[0] * rng.choice([-2, 2], (n_rows, 1)),
        "exponential": rng.exponential(size=shape),
        "heavy tails": rng.standard_t(5, shape),
    }[kind]
    return scores * 0.7 ** np.arange(6) @ stats.ortho_group.rvs(6, random_state=rng)


def _pcarand(n_rows: int, kind: str, null: ns.PCARand, seed: int) -> tuple[np.ndarray, np.ndarray]:
    X = _independent_components(n_rows, kind, np.random.default_rng(seed))
    n_resamples = 39 if n_rows > 1000 else 199
    options = {"method": "spearman", "n_resamples": n_resamples, "rng": seed, "n_jobs": 1}
    result = ns.correlation_test(X, null, **options)
    return result.pvalue, result.qvalue


def pcarand() -> Iterator[Row]:
    """Spearman correlations of six columns whose principal components are independent.

    The large cases spend their time on data sets, with 39 resamples each: enough for 0.05 only.
    """
    for n_rows, kind, n_sets in [
        (20_000, "two clusters", 12),
        (3000, "two clusters", 60),
        (3000, "heavy tails", 20),
        (3000, "exponential", 20),
        (300, "Gaussian", 300),
        (300, "exponential", 36),
        (300, "heavy tails", 36),
        (50, "two clusters", 100),
    ]:
        nulls = {
            "`PCARand()`": (ns.PCARand(), n_sets),
            "published": (ns.PCARand(exact=False, sweeps=400), n_sets // 4),
        }
        for name, (null, count) in nulls.items():
            outcomes = _over_data_sets(_pcarand, count, n_rows, kind, null)
            row = {
                "data": f"{n_rows:,} rows, {kind}",
                "null": name,
                "data sets": str(len(outcomes)),
                **_rates(outcomes),
                "FDR": rate(float((q < 0.1).any()) for _, q in outcomes),
            }
            yield row | {"p ≤ 0.01": "–", "FDR": "–"} if n_rows > 1000 else row


def _both_high(X: np.ndarray) -> int:
    return int((X[:, :2] > np.median(X[:, :2], axis=0)).all(axis=1).sum())


def _other_test(test: str, fitted: bool, real: bool, seed: int) -> float:
    rng = np.random.default_rng(seed)
    X, labels = Case(400, 6, distance=4, correlation=0.5 * real).draw(rng)
    null = ns.WithinClusters(None if fitted else labels)
    options = {"n_resamples": 99, "rng": seed, "n_jobs": 1}
    if test == "randomization_test":
        return ns.randomization_test(X, _both_high, null, **options).pvalue
    # The class follows the cluster in four rows of five, or else one column inside the clusters.
    y = np.where(rng.random(len(X)) < 0.8, labels, 1 - labels)
    if real:
        X[:, -1] += 2.5 * y
    return ns.classification_test(X, y, GaussianNB(), null, **options).pvalue


def other_tests() -> Iterator[Row]:
    """One p-value for each data set of 400 × 6, with two clusters 4 SD apart."""
    for test, n_sets in [("randomization_test", 300), ("classification_test", 80)]:
        for fitted in (False, True):
            plain = _over_data_sets(_other_test, n_sets, test, fitted, False)
            real = _over_data_sets(_other_test, n_sets // 5, test, fitted, True)
            yield {
                "test": f"`{test}`",
                "null": "default" if fitted else "labels",
                "data sets": str(n_sets),
                **_rates([(np.array(p), np.array(p)) for p in plain]),
                "power": rate((float(p <= 0.05) for p in real), error=False),
            }


TABLES = [separations, shapes, close_clusters, factors, margins, pcarand, other_tests]
