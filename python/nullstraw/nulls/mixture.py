"""Samples from a fitted Gaussian mixture: Algorithm 2 of Vuokko and Kaski, ICDM 2010."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from .._engine.inputs import Table
from .._engine.options import check_choice, check_count
from .._engine.run import Run
from .._engine.types import Floats, Ints
from .._engine.workers import Workers
from .._linalg.pca import centre
from ..clustering.distinct import check_cluster_count, count_distinct_rows
from .base import NullModel
from .sampler import Sampler

_FOLDS = 5


@dataclass(frozen=True)
class Mixture(NullModel):
    """New rows from a Gaussian mixture with diagonal covariances, fitted to the data.

    Row i of a sample has nothing to do with row i of the data, so `columns` is refused. The null
    hypothesis includes the Gaussian shape, and that there are at most `max_k` clusters;
    `WithinClusters` assumes neither.

    Parameters
    ----------
    k : int, optional
        The number of components. By default it is chosen, from 1 to `max_k`.
    selection : {"bic", "cv"}, default "bic"
        Whether to choose it by the Bayesian information criterion, or by the likelihood of held-out
        rows in five-fold cross-validation.
    max_k : int, default 10
        The largest number to try.

    References
    ----------
    N. Vuokko and P. Kaski, "Testing the Significance of Patterns in Data with Cluster Structure",
    ICDM 2010, doi:10.1109/ICDM.2010.61.

    Examples
    --------
    >>> import nullstraw as ns
    >>> ns.Mixture(3).sample(ns.datasets.glass(), 2, rng=0).shape
    (2, 214, 9)
    """

    k: int | None = None
    _: KW_ONLY
    selection: str = "bic"
    max_k: int = 10

    def __post_init__(self) -> None:
        if self.k is not None:
            check_count("k", self.k)
        check_choice("selection", self.selection, ("bic", "cv"))
        check_count("max_k", self.max_k)

    def __repr__(self) -> str:
        if self.k is not None:
            return f"Mixture({self.k})"
        return f"Mixture(selection={self.selection!r}, max_k={self.max_k})"

    def prepare(self, table: Table[Floats], columns: Ints | None, run: Run) -> Sampler:
        if columns is not None:
            raise ValueError(
                "Mixture forgets which row is which, so it cannot randomize only some columns "
                "or components; use ns.WithinClusters()"
            )
        mean, scores = centre(table.values)
        spread = scores.std(axis=0)
        scores /= np.where(spread > 0, spread, 1)
        if self.k is None:
            fit = self._choose(scores, run)
        else:
            check_cluster_count("k", self.k, scores)
            fit = _fit(scores, self.k, run)
        centres, spreads = mean + spread * fit.means_, spread * np.sqrt(fit.covariances_)
        return _MixtureSampler(fit.weights_, centres, spreads, len(scores), run.child(1))

    def _choose(self, scores: Floats, run: Run) -> Any:
        most = count_distinct_rows(scores, up_to=self.max_k)
        if self.selection == "bic":
            fits = (_fit(scores, k, run) for k in range(1, most + 1))
            return min(fits, key=lambda fit: fit.bic(scores))
        if len(scores) < _FOLDS:
            raise ValueError(f'selection="cv" needs {_FOLDS} rows, and X has {len(scores)}')
        folds = run.generator(2).permutation(len(scores)) % _FOLDS
        most = min(most, int(np.count_nonzero(folds)))

        def held_out(k: int) -> float:
            fits = (_fit(scores[folds != fold], k, run) for fold in range(_FOLDS))
            return float(sum(fit.score(scores[folds == fold]) for fold, fit in enumerate(fits)))

        return _fit(scores, max(range(1, most + 1), key=held_out), run)


def _fit(scores: Floats, k: int, run: Run) -> Any:
    from sklearn.mixture import GaussianMixture

    # The default tolerance stops long before overlapping clusters have come apart.
    return GaussianMixture(
        k,
        covariance_type="diag",
        init_params="k-means++",
        n_init=2,
        tol=1e-4,
        max_iter=10_000,
        random_state=run.library_seed(0, k),
    ).fit(scores)


@dataclass(frozen=True)
class _MixtureSampler(Sampler):
    weights: Floats
    centres: Floats
    spreads: Floats
    n_rows: int
    run: Run

    def samples(self, indices: range, workers: Workers) -> Iterator[Floats]:
        for index in indices:
            rng = self.run.generator(index)
            labels = rng.choice(len(self.weights), self.n_rows, p=self.weights)
            sample = rng.standard_normal((self.n_rows, self.centres.shape[1]))
            sample *= self.spreads.take(labels, axis=0)
            sample += self.centres.take(labels, axis=0)
            yield sample
