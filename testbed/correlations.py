"""Simulated data for the correlation test."""

from dataclasses import dataclass

import numpy as np
from scipy import stats


@dataclass(frozen=True)
class Case:
    """Clusters in random directions, inside which only the first two columns may be correlated.

    `distance` is the root mean square distance between centres, in standard deviations of the
    Gaussian scores that the noise is made from. If they are `equidistant`, none are nearer.
    """

    n_rows: int = 3000
    n_columns: int = 10
    k: int = 2
    distance: float = 3
    noise: str = "Gaussian"
    shares: tuple[float, ...] | None = None
    correlation: float = 0
    equidistant: bool = False

    def draw(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        centres = rng.normal(size=(self.k, self.n_columns))
        if self.equidistant:
            centres = np.linalg.qr(centres.T)[0].T
        if self.correlation:
            # The test is of absolute values, so a correlation between clusters of the opposite
            # sign would cancel the one that is to be found.
            centres[:, 1] = centres[:, 0]
        centres *= self.distance / np.sqrt(2 * centres.var(axis=0, ddof=1).sum())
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
