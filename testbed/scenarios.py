"""Simulated data for the membership test. Each function returns X and the rows that are null."""

import numpy as np

import nullstraw as ns

Simulated = tuple[np.ndarray, np.ndarray]

NOISE = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "uniform": lambda rng, shape: rng.uniform(-(3**0.5), 3**0.5, size=shape),
    "t3": lambda rng, shape: rng.standard_t(3, size=shape) / 3**0.5,
    "exponential": lambda rng, shape: rng.exponential(size=shape) - 1,
    "correlated": lambda rng, shape: correlated(rng, *shape)[0],
    "counts": lambda rng, shape: (rng.poisson(2, size=shape) - 2) / 2**0.5,
    "uneven": lambda rng, shape: uneven_rows(rng, *shape, scale_spread=0.4, level_spread=0.5)[0],
}
JURKAT_SPREADS = ns.datasets.jurkat().std().to_numpy()


def _all_null(X: np.ndarray) -> Simulated:
    return X, np.ones(len(X), dtype=bool)


def noise(rng, n=1000, p=20, kind="normal", spreads=1.0, means=0.0) -> Simulated:
    return _all_null(NOISE[kind](rng, (n, p)) * spreads + means)


def counts(rng, n=1000, p=50, depth_spread=0.0) -> Simulated:
    """Poisson counts. Columns differ in abundance, and rows in depth."""
    rates = rng.lognormal(0.5, 1, size=p) * rng.lognormal(0, depth_spread, size=(n, 1))
    return _all_null(rng.poisson(rates).astype(float))


def uneven_rows(rng, n=1000, p=20, scale_spread=0.0, level_spread=0.0) -> Simulated:
    """Gaussian noise in which each row has a scale and a level of its own."""
    X = rng.normal(size=(n, p)) * rng.lognormal(0, scale_spread, size=(n, 1))
    return _all_null(X + level_spread * rng.normal(size=(n, 1)))


def correlated(rng, n=1000, p=20, correlation=0.3) -> Simulated:
    """One elongated cloud: every pair of columns has this correlation, up to its sign."""
    factor = rng.normal(size=(n, 1)) * rng.choice([-1, 1], size=p)
    return _all_null(correlation**0.5 * factor + (1 - correlation) ** 0.5 * rng.normal(size=(n, p)))


def planted(rng, centres, shares, junk, at, n=1000, kind="normal") -> Simulated:
    """Unit noise around `centres`, and around the point `at` for a share `junk` of the rows.

    The rows come in the order of their clusters, with the junk last.
    """
    sizes = np.round(np.asarray(shares) / np.sum(shares) * (1 - junk) * n).astype(int)
    X = np.repeat(np.vstack([centres, at]), [*sizes, max(0, n - sizes.sum())], axis=0)
    return X + NOISE[kind](rng, X.shape), np.arange(len(X)) >= sizes.sum()


def _directions(rng, k, p) -> np.ndarray:
    """Random orthonormal rows, each with a mean of zero if there is room for that."""
    basis = np.linalg.qr(np.column_stack([np.ones(p), rng.normal(size=(p, k))]))[0].T
    return basis[-k:]


def profiles(rng, k, junk, length, n=1000, p=20) -> Simulated:
    """Row-centred profiles: `k` patterns, and junk rows that have none."""
    X, is_null = planted(rng, length * _directions(rng, k, p), np.ones(k), junk, np.zeros(p), n)
    return X - X.mean(axis=1, keepdims=True), is_null


def table(rng, k, junk, distance, n=1000, p=20, kind="normal", shares=None) -> Simulated:
    """Columns with unequal means; clusters `distance` apart, and junk at their midpoint."""
    centres = distance / 2**0.5 * _directions(rng, k, p) + rng.uniform(0, 10, size=p)
    shares = np.ones(k) if shares is None else shares
    return planted(rng, centres, shares, junk, centres.mean(axis=0), n, kind)


def components(rng, positions, shares, junk, n=1000, p=10) -> Simulated:
    """Centred columns, with clusters at `positions` on the first and junk at their midpoint."""
    centres = np.outer(positions, np.eye(p)[0])
    X, is_null = planted(rng, centres, shares, junk, centres.mean(axis=0), n)
    return X - X.mean(axis=0), is_null


def borders(rng, k, junk, distance, n=1000, p=20, kind="normal") -> Simulated:
    """Clusters that are all `distance` apart, and junk midway between random pairs of them."""
    centres = distance / 2**0.5 * _directions(rng, k, p)
    first, is_null = rng.integers(k, size=n), rng.random(n) < junk
    second = np.where(is_null, (first + rng.integers(1, k, size=n)) % k, first)
    return (centres[first] + centres[second]) / 2 + NOISE[kind](rng, (n, p)), is_null


def count_types(rng, k, junk, n=1000, p=60) -> Simulated:
    """Log counts of types with different rates, and junk with the mean rates of two types."""
    rates = rng.lognormal(0.5, 1, size=p) * rng.lognormal(0, 0.5, size=(k, p))
    first, is_null = rng.integers(k, size=n), rng.random(n) < junk
    second = np.where(is_null, (first + rng.integers(1, k, size=n)) % k, first)
    return np.log1p(rng.poisson((rates[first] + rates[second]) / 2)), is_null


def clouds(rng, sizes, n_columns, distance, kind="normal") -> tuple[np.ndarray, np.ndarray]:
    """Clouds whose centres are all `distance` apart, and each row's cloud."""
    truth = np.repeat(np.arange(len(sizes)), sizes)
    shape = (truth.size, n_columns)
    if kind == "t5":
        X = rng.normal(size=shape) / np.sqrt(rng.chisquare(5, (truth.size, 1)) / 5)
    elif kind == "elongated":
        X = rng.normal(size=shape) * np.geomspace(1, 0.1, n_columns)
    else:
        X = NOISE[kind](rng, shape)
    X[np.arange(truth.size), truth] += distance / np.sqrt(2)
    return X, truth


def in_a_row(sizes, n_columns=5, distance=5.0, seed=0) -> tuple[np.ndarray, np.ndarray]:
    """Unit Gaussian clouds along the first column, and each row's cloud."""
    truth = np.repeat(np.arange(len(sizes)), sizes)
    X = np.random.default_rng(seed).normal(size=(truth.size, n_columns))
    X[:, 0] += distance * truth
    return X, truth
