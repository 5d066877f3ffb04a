"""The published baseline: a non-member's values are exchangeable between the columns."""

import numpy as np
from scipy.special import bdtrc

from .. import _core
from .._engine.types import Bools, Codes, Floats
from ..clustering.kmeans import cluster_means
from ..groups.valleys import LEVEL
from .plan import Frame
from .study import Outcome, Study

_LEAST_POWER = 0.5


def flat_frame(basis: Floats) -> Frame:
    """`basis` has orthonormal rows that span the intercept and the covariates."""
    n_terms, n_columns = basis.shape
    if n_columns < n_terms + 2:
        raise ValueError(
            f"F has no degrees of freedom: X has {n_columns} columns, and with {n_terms - 1} "
            f"covariates the flat baseline needs at least {n_terms + 2}; use baseline='average'"
        )
    return Frame(np.ascontiguousarray(basis), float(n_columns - n_terms - 1))


def against_flat(study: Study, frame: Frame, *, signed: bool, centred: bool) -> Outcome:
    observed = _observed(study, frame)
    null = study.refitted(
        "flat",
        frame=frame,
        centred=centred,
        keeps_clusters=not study.pool,
        keeps_rows=study.batches is not None,
    )
    if not signed:
        observed = np.abs(observed)
        np.abs(null.statistics, out=null.statistics)
    outcome = study.outcome(observed, null, study.labels)
    outcome.pvalue[observed == 0] = 1
    return outcome


def _observed(study: Study, frame: Frame) -> Floats:
    """Each row's F. A row that is its own centre is compared with its cluster's other rows."""
    assert study.clustering is not None
    values, labels, medoids, workers = study.values, study.labels, study.medoids, study.run.workers
    statistic = _core.f_statistics(values, labels, study.clustering.centres, frame, workers)
    if medoids is not None:
        others, k = labels.astype(np.int64), len(medoids)
        others[medoids] = -1
        means, own = cluster_means(values, others, k, workers), np.arange(k, dtype=np.uint32)
        statistic[medoids] = _core.f_statistics(values[medoids], own, means, frame, workers)
    if (alone := study.clusters.sizes == 1).any():
        statistic[alone[labels]] = 0
    return statistic


def testable_clusters(pvalue: Floats, labels: Codes) -> Bools:
    """Whether enough of each cluster's true members pass. A flat cluster's do not.

    Non-members have uniform p-values, so twice the share above one half is their share. The rows
    that remain are members, and those that fail are a loss of power.
    """
    sizes = np.bincount(labels)
    passed = np.bincount(labels[pvalue < LEVEL], minlength=len(sizes))
    non_members = np.minimum(2 * np.bincount(labels[pvalue > 0.5], minlength=len(sizes)), sizes)
    found = passed - LEVEL * non_members
    beyond_chance = bdtrc(passed - 1, sizes, LEVEL) < 0.005
    testable: Bools = beyond_chance & (found >= _LEAST_POWER * (sizes - non_members))
    return testable
