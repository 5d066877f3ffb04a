"""Null values for the membership test: F statistics of synthetic rows, after refits."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import partial

import numpy as np

from .. import _core
from .._engine.run import Run
from .._engine.types import Codes, Floats, Ints
from .._engine.workers import Workers
from ..clustering.base import Clusterer, Clustering, Refitter
from ..clustering.kmeans import cluster_means
from .plan import Plan

#: The label of a synthetic row whose refitted cluster matches none of the original ones.
UNMATCHED = np.iinfo(np.uint32).max


@dataclass(frozen=True)
class NullValues:
    """One entry for each synthetic row."""

    statistics: Floats
    #: The original cluster that matches the row's refitted one, if matching was asked for.
    labels: Codes
    strata: Codes


class Refits(ABC):
    """A way to cluster again, once for each resample."""

    def default_count(self, n_rows: int) -> int:
        """How many null values to make."""
        return max(10 * n_rows, 10_000)

    @abstractmethod
    def bytes_needed(self, values: Floats, n_synthetic: int, n_jobs: int) -> int: ...

    @abstractmethod
    def null_values(
        self, plan: Plan, n_resamples: int, match: bool, run: Run, label: str
    ) -> NullValues:
        """With `match`, the refitted clusters are matched to the original ones."""


def refits_of(
    clustering: Clustering, values: Floats, tested: Ints, medoids: Ints | None, run: Run
) -> Refits:
    clusterer, centres = clustering.clusterer, clustering.centres
    if clusterer.kernel is None:
        return PythonRefits(clusterer.refitter(values, clustering.k, run), values, tested, centres)
    return KernelRefits(clusterer, centres, [] if medoids is None else medoids.tolist())


@dataclass(frozen=True)
class KernelRefits(Refits):
    """Refits in Rust, which start from `centres` or `medoids`."""

    clusterer: Clusterer
    centres: Floats
    medoids: list[int]

    def bytes_needed(self, values: Floats, n_synthetic: int, n_jobs: int) -> int:
        # A float32 copy of the data, and the synthetic rows of a few refits in both precisions.
        each: int = 12 * n_synthetic * values.shape[1] + 12 * len(values)
        return values.nbytes // 2 + (1 + n_jobs // 8) * each

    def null_values(
        self, plan: Plan, n_resamples: int, match: bool, run: Run, label: str
    ) -> NullValues:
        task = partial(_kernel_batch, plan, self, match)
        return _joined(list(run.map(task, n_resamples, label=label, threaded=True)))


@dataclass(frozen=True)
class PythonRefits(Refits):
    """Refits in Python. They see the whole data, with the rows that are in no cluster."""

    refit: Refitter
    values: Floats
    #: The numbers in `values` of the plan's rows.
    tested: Ints
    centres: Floats

    def default_count(self, n_rows: int) -> int:
        # These refits cost as much as the first fit, and more only lowers the smallest p-value.
        return min(super().default_count(n_rows), max(n_rows, 100_000))

    def bytes_needed(self, values: Floats, n_synthetic: int, n_jobs: int) -> int:
        return 2 * n_jobs * self.values.nbytes

    def null_values(
        self, plan: Plan, n_resamples: int, match: bool, run: Run, label: str
    ) -> NullValues:
        batches = list(run.map(partial(_python_batch, plan, self, match), n_resamples, label=label))
        null = _joined([null for batch in batches for null, _ in batch])
        is_noise = np.concatenate([is_noise for batch in batches for _, is_noise in batch])
        # Rows called noise are not tested, so synthetic rows called noise do not count, as far as
        # the data have noise too. If more are, the worst-fitting ones go.
        n_dropped = int(len(is_noise) * (1 - len(plan.values) / len(self.values)))
        noise = np.flatnonzero(is_noise)
        dropped = noise[np.argsort(null.statistics[noise], kind="stable")[:n_dropped]]
        return NullValues(*(np.delete(column, dropped) for column in vars(null).values()))


def _joined(parts: list[NullValues]) -> NullValues:
    if len(parts) == 1:
        return parts[0]
    columns = zip(*(vars(part).values() for part in parts), strict=True)
    return NullValues(*map(np.concatenate, columns))


def _kernel_batch(
    plan: Plan, refit: KernelRefits, match: bool, indices: range, workers: Workers
) -> NullValues:
    statistics, labels, strata, centres = _core.jackstraw_null(
        plan, refit, indices.start, indices.stop, match, workers
    )
    if match:
        refitted = centres.reshape(len(indices), *refit.centres.shape)
        for own, moved in zip(labels.reshape(len(indices), -1), refitted, strict=True):
            own[:] = match_clusters(moved, refit.centres)[own]
    return NullValues(statistics, labels, strata)


def _python_batch(
    plan: Plan, refit: PythonRefits, match: bool, indices: range, workers: Workers
) -> list[tuple[NullValues, np.ndarray]]:
    batch, quiet = [], Workers()
    for index in indices:
        picked, flattened = _core.synthetic_rows(plan, index, quiet)
        synthetic, rows = flattened.reshape(len(picked), -1), refit.tested[picked]
        seed = int(np.random.default_rng([plan.seed, index]).integers(2**31))
        labels = refit.refit(rows, synthetic, seed, workers)
        own, is_noise = labels[rows].astype(np.uint32), labels[rows] < 0
        centres, sizes = refit.centres, np.full(len(refit.centres), 2)
        if labels.max() >= 0:
            sizes = np.bincount(labels[labels >= 0])
            centres = cluster_means(refit.values, labels, len(sizes), quiet, (rows, synthetic))
        if is_noise.any():
            own[is_noise] = _core.nearest_centres(synthetic[is_noise], centres, quiet)
        strata = plan.strata[picked]
        statistics = _core.f_statistics(synthetic, own, centres, strata, plan.frames, [], quiet)
        statistics[(sizes[own] == 1) & ~is_noise] = 0
        matched = match_clusters(centres, refit.centres)[own] if match else own
        batch.append((NullValues(statistics, matched, strata), is_noise))
        workers.advance(1)
    return batch


def match_clusters(centres: Floats, originals: Floats) -> Codes:
    """For each centre, its partner among the originals, in the closest one-to-one matching."""
    from scipy.optimize import linear_sum_assignment
    from scipy.spatial.distance import cdist

    own, partners = linear_sum_assignment(cdist(centres, originals, "sqeuclidean"))
    matched = np.full(len(centres), UNMATCHED, dtype=np.uint32)
    matched[own] = partners
    return matched
