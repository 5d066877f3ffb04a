"""Refits for the membership test: where synthetic rows land, and their F statistics."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from .. import _core
from .._engine.run import Run
from .._engine.types import Bools, Codes, Floats, Ints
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
    #: The original cluster that matches the row's refitted one, and the row that it replaced, as
    #: far as the plan keeps them.
    labels: Codes
    rows: Codes
    #: Whether the refit left it in no cluster. Empty if the algorithm never does so.
    is_noise: Bools


def default_count(n_rows: int, *, is_cheap: bool) -> int:
    """How many null values to make. More of them only lower the smallest p-value."""
    count = max(10 * n_rows, 10_000)
    return count if is_cheap else min(count, max(n_rows, 100_000))


class Refits(ABC):
    """A way to cluster again, once for each resample."""

    #: Whether a refit costs much less than the first fit.
    is_cheap: ClassVar[bool]

    @abstractmethod
    def bytes_needed(self, values: Floats, n_synthetic: int, n_jobs: int) -> int: ...

    @abstractmethod
    def null_values(self, plan: Plan, n_resamples: int, run: Run, label: str) -> NullValues:
        """The synthetic rows of each resample in turn."""


def refits_of(
    clustering: Clustering, values: Floats, tested: Ints, medoids: Ints | None, run: Run
) -> Refits:
    clusterer, centres = clustering.clusterer, clustering.centres
    if clusterer.kernel is None:
        refit = clustering.refitter or clusterer.refitter(values, clustering.k, run)
        return PythonRefits(refit, values, tested, centres)
    return KernelRefits(clusterer, centres, [] if medoids is None else medoids.tolist())


@dataclass(frozen=True)
class KernelRefits(Refits):
    """Refits in Rust, which start from `centres` or `medoids`."""

    is_cheap = True

    clusterer: Clusterer
    centres: Floats
    medoids: list[int]
    #: Those among the rows that may become medoids, once they are known.
    distances: NDArray[np.float32] | None = None

    def bytes_needed(self, values: Floats, n_synthetic: int, n_jobs: int) -> int:
        # A 16-bit copy of the data, and the synthetic rows of a few refits in both precisions.
        each: int = 10 * n_synthetic * values.shape[1] + 17 * len(values)
        return values.nbytes // 4 + 32 * len(values) + (1 + n_jobs // 8) * each

    def null_values(self, plan: Plan, n_resamples: int, run: Run, label: str) -> NullValues:
        centres, distances = _core.prepare_refits(plan, self, run.workers)
        start = replace(self, centres=centres.reshape(self.centres.shape), distances=distances)
        task = partial(_kernel_batch, plan, start, self.centres)
        return _joined(list(run.map(task, n_resamples, label=label, threaded=True)))


@dataclass(frozen=True)
class PythonRefits(Refits):
    """Refits in Python. They see the whole data, with the rows that are in no cluster."""

    is_cheap = False

    refit: Refitter
    values: Floats
    #: The numbers in `values` of the plan's rows.
    tested: Ints
    centres: Floats

    def bytes_needed(self, values: Floats, n_synthetic: int, n_jobs: int) -> int:
        return 2 * n_jobs * self.values.nbytes

    def null_values(self, plan: Plan, n_resamples: int, run: Run, label: str) -> NullValues:
        batches = run.map(partial(_python_batch, plan, self), n_resamples, label=label)
        return _joined([null for batch in batches for null in batch])


def _joined(parts: list[NullValues]) -> NullValues:
    if len(parts) == 1:
        return parts[0]
    columns = zip(*(vars(part).values() for part in parts), strict=True)
    return NullValues(*map(np.concatenate, columns))


def _kernel_batch(
    plan: Plan, refit: KernelRefits, originals: Floats, indices: range, workers: Workers
) -> NullValues:
    statistics, labels, rows, centres = _core.jackstraw_null(
        plan, refit, indices.start, indices.stop, workers
    )
    if plan.keeps_clusters:
        refitted = centres.reshape(len(indices), *refit.centres.shape)
        labels = labels.reshape(len(indices), -1)
        for index in np.flatnonzero(~_stayed(refitted, originals)):
            labels[index] = match_clusters(refitted[index], originals)[labels[index]]
    return NullValues(statistics, labels.reshape(-1), rows, np.empty(0, dtype=bool))


def _stayed(refitted: Floats, originals: Floats) -> Bools:
    """For each refit, whether every centre is surely nearest to its own original."""
    distances = cdist(originals, originals, "sqeuclidean")
    np.fill_diagonal(distances, np.inf)
    shifts = refitted - originals
    stayed: Bools = (4 * np.vecdot(shifts, shifts) < distances.min(axis=1)).all(axis=1)
    return stayed


def _python_batch(
    plan: Plan, refit: PythonRefits, indices: range, workers: Workers
) -> list[NullValues]:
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
        statistics = np.zeros(len(picked))
        if plan.frame is not None:
            statistics = _core.f_statistics(synthetic, own, centres, plan.frame, quiet)
            statistics[(sizes[own] == 1) & ~is_noise] = 0
        matched = match_clusters(centres, refit.centres)[own] if plan.keeps_clusters else own
        batch.append(NullValues(statistics, matched, picked.astype(np.uint32), is_noise))
        workers.advance(1)
    return batch


def match_clusters(centres: Floats, originals: Floats) -> Codes:
    """For each centre, its partner among the originals, in the closest one-to-one matching."""
    from scipy.optimize import linear_sum_assignment

    own, partners = linear_sum_assignment(cdist(centres, originals, "sqeuclidean"))
    matched = np.full(len(centres), UNMATCHED, dtype=np.uint32)
    matched[own] = partners
    return matched
