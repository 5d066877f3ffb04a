"""Simulated data for the correlation test."""

from dataclasses import dataclass

import numpy as np
from scipy import stats


@dataclass(frozen=True)
class Case:
    """Clusters in random directions, inside which only the first two columns may be correlated.

    `distance` is the root mean square distance between centres, in standard deviations of the
    Gaussian scores that the noise is made from. If they are `equidistant`, none are nearer. If they
    are `in_a_row`, it is the distance between neighbours.
    """

    n_rows: int = 3000
    n_columns: int = 10
    k: int = 2
    distance: float = 3
    noise: str = "Gaussian"
    shares: tuple[float, ...] | None = None
    correlation: float = 0
    equidistant: bool = False
    in_a_row: bool = False

    def draw(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        centres = rng.normal(size=(self.k, self.n_columns))
        if self.equidistant:
            centres = np.linalg.qr(centres.T)[0].T
        if self.correlation:
            # The test is of absolute values, so a correlation between clusters of the opposite
            # sign would cancel the one that is to be found.
            centres[:, 1] = centres[:, 0]
        centres *= self.distance / np.sqrt(2 * centres.var(axis=0, ddof=1).sum())
        if self.in_a_row:
            step = centres[0] * self.distance / np.linalg.norm(centres[0])
            centres = np.outer(np.arange(self.k), step)
        labels = rng.choice(self.k, self.n_rows, p=self.shares)
        mean, z = centres[labels], rng.normal(size=(self.n_rows, self.n_columns))
        z[:, 1] = self.correlation * z[:, 0] + np.sqrt(1 - self.correlation**2) * z[:, 1]
        match self.noise:
            case "Gaussian":
                return mean + z, labels
            case "heavy tails":
                return mean + z / np.sqrt(rng.chisquare(3, z.shape)), labels
            case "exponential":
                return mean - stats.norm.logsf(z), labels
            case "lognormal":
                return np.exp(mean + z), labels
            case "counts":
                return rng.poisson(np.exp(0.5 + 0.7 * (mean + z))).astype(float), labels
        raise ValueError(self.noise)


LAWS = {
    "Gaussian": stats.norm(),
    "uniform": stats.uniform(scale=12**0.5),
    "exponential": stats.expon(),
    "lognormal": stats.lognorm(1, scale=0.5),
    "heavy tails": stats.t(3),
}


def one_factor(
    rng: np.random.Generator, shape: tuple[int, int], factor: str, noise: str, loading: float = 1
) -> np.ndarray:
    """Columns that share one continuous factor, with no clusters."""
    shared = LAWS[factor].rvs((shape[0], 1), random_state=rng)
    return loading * shared + LAWS[noise].rvs(shape, random_state=rng)


def high_and_low_rows(
    rng: np.random.Generator, shape: tuple[int, int], row_spread: float, *, skewed: bool = False
) -> np.ndarray:
    """Columns in very different units, which share nothing but each row's level."""
    scores = rng.normal(size=shape) + row_spread * rng.normal(size=(shape[0], 1))
    units = np.geomspace(0.01, 1000, shape[1])
    return (np.exp(scores) if skewed else scores) * units + 100 * np.arange(shape[1])
