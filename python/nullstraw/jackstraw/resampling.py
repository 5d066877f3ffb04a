"""Null values for the membership test: F statistics of synthetic rows, after refits."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from .. import _core
from .._engine.run import Run, Workers
from .._engine.types import Codes, Floats, Ints
from .baselines.plan import Plan
from .clusterers.base import Refitter
from .clusterers.builtin import BuiltInRefit
from .kmeans import cluster_means

#: The label of a synthetic row whose refitted cluster matches none of the original ones.
UNMATCHED = np.iinfo(np.uint32).max


@dataclass(frozen=True)
class NullValues:
    """One entry for each synthetic row."""

    statistics: Floats
    #: The original cluster that matches the row's refitted one, if matching was asked for.
    labels: Codes
    strata: Codes


@dataclass(frozen=True)
class ForeignRefit:
    """Refits in Python. They see the whole data, with the rows that are in no cluster."""

    refit: Refitter
    values: Floats
    #: The numbers in `values` of the plan's rows.
    tested: Ints
    centres: Floats


def null_values(
    plan: Plan,
    refit: BuiltInRefit | ForeignRefit,
    n_resamples: int,
    match: bool,
    run: Run,
    label: str,
) -> NullValues:
    if isinstance(refit, BuiltInRefit):
        task = partial(_built_in_batch, plan, refit, match)
        return _joined(list(run.map(task, n_resamples, label=label, threaded=True)))
    batches = list(run.map(partial(_foreign_batch, plan, refit, match), n_resamples, label=label))
    null = _joined([null for batch in batches for null, _ in batch])
    is_noise = np.concatenate([is_noise for batch in batches for _, is_noise in batch])
    # Rows called noise are not tested, so synthetic rows called noise do not count, as far as the
    # data have noise too. If more are, the worst-fitting ones go.
    n_dropped = int(len(is_noise) * (1 - len(plan.values) / len(refit.values)))
    noise = np.flatnonzero(is_noise)
    dropped = noise[np.argsort(null.statistics[noise], kind="stable")[:n_dropped]]
    return NullValues(*(np.delete(column, dropped) for column in vars(null).values()))


def _joined(parts: list[NullValues]) -> NullValues:
    if len(parts) == 1:
        return parts[0]
    columns = zip(*(vars(part).values() for part in parts), strict=True)
    return NullValues(*map(np.concatenate, columns))


def _built_in_batch(
    plan: Plan, refit: BuiltInRefit, match: bool, indices: range, workers: Workers
) -> NullValues:
    statistics, labels, strata, centres = _core.jackstraw_null(
        plan, refit, indices.start, indices.stop, match, workers
    )
    if match:
        refitted = centres.reshape(len(indices), *refit.centres.shape)
        for own, moved in zip(labels.reshape(len(indices), -1), refitted, strict=True):
            own[:] = match_clusters(moved, refit.centres)[own]
    return NullValues(statistics, labels, strata)


def _foreign_batch(
    plan: Plan, refit: ForeignRefit, match: bool, indices: range, workers: Workers
) -> list[tuple[NullValues, np.ndarray]]:
    batch, quiet = [], Workers()
    for index in indices:
        picked, flattened = _core.synthetic_rows(plan, index, quiet)
        synthetic, rows = flattened.reshape(len(picked), -1), refit.tested[picked]
        seed = int(np.random.default_rng([plan.seed, index]).integers(2**31))
        labels = refit.refit(rows, synthetic, seed)
        own, is_noise = labels[rows].astype(np.uint32), labels[rows] < 0
        centres, sizes = refit.centres, np.full(len(refit.centres), 2)
        if labels.max() >= 0:
            hybrid = refit.values.copy()
            hybrid[rows] = synthetic
            sizes = np.bincount(labels[labels >= 0])
            centres = cluster_means(hybrid, labels, len(sizes), quiet)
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
