"""The data sets that benchmarks, examples and tests share."""

from pathlib import Path

import numpy as np
import pandas as pd

import nullstraw as ns

DIRECTORY = Path(__file__).parent.parent / "data"


def _labelled(name: str, label: str) -> tuple[np.ndarray, np.ndarray]:
    frame = pd.read_csv(DIRECTORY / name)
    labels = frame.pop(label).to_numpy()
    return np.ascontiguousarray(frame, dtype=float), labels


def optdigits() -> tuple[np.ndarray, np.ndarray]:
    return _labelled("optdigits.csv", "digit")


def letter() -> tuple[np.ndarray, np.ndarray]:
    return _labelled("letter.csv", "lettr")


def zscore(X: np.ndarray | pd.DataFrame) -> np.ndarray:
    X = np.ascontiguousarray(X, dtype=float)
    return (X - X.mean(axis=0)) / X.std(axis=0, ddof=1)


def cars() -> np.ndarray:
    """mtcars as the jackstraw tutorial prepares it."""
    return zscore(ns.datasets.mtcars().drop(columns=["vs", "am"]))


def blobs(
    n_rows: int, n_columns: int, k: int, distance: float, seed: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Unit Gaussian clusters whose centres are about `distance` apart, and their labels."""
    rng = np.random.default_rng(seed)
    centres = rng.normal(size=(k, n_columns)) * distance / np.sqrt(2 * n_columns)
    labels = rng.integers(k, size=n_rows)
    X = rng.normal(size=(n_rows, n_columns))
    for cluster, centre in enumerate(centres):
        X[labels == cluster] += centre
    return X, labels


def with_components(rng: np.random.Generator, noise: np.ndarray, strengths: list) -> np.ndarray:
    """Each strength is a component's variance, in units of the noise's mean variance."""
    scores = rng.normal(size=(len(noise), len(strengths))) * np.sqrt(strengths)
    axes = np.linalg.qr(rng.normal(size=(noise.shape[1], len(strengths))))[0]
    return noise + noise.std() * scores @ axes.T


def loud_counts(rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
    """Unscaled counts, whose first fifth follow a hidden variable.

    The first column and the last, which is noise, are each louder than all the quiet ones together.
    """
    means = rng.lognormal(1, 0.5, shape[1])
    means[[0, -1]] = 300, 3000
    slopes = 0.3 * (np.arange(shape[1]) < shape[1] // 5)
    return rng.poisson(means * np.exp(np.outer(rng.normal(size=shape[0]), slopes))).astype(float)


def factor_counts(
    rng: np.random.Generator, shape: tuple[int, int], rank: int, dose: np.ndarray | None = None
) -> np.ndarray:
    """Poisson counts. Each of the first fifth of the columns follows one of `rank` factors, and
    the last quarter rises in proportion to `dose`."""
    n_rows, n_columns = shape
    means = np.tile(rng.permutation(np.geomspace(0.3, 8, n_columns)), (n_rows, 1))
    if rank:
        factors = rng.exponential(size=(n_rows, rank))
        means[:, : n_columns // 5] *= factors[:, np.arange(n_columns // 5) % rank]
    if dose is not None:
        means[:, -n_columns // 4 :] *= 1 + 2 * dose[:, None]
    return rng.poisson(means).astype(float)
