"""Does each row belong to its cluster?"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .._engine.inputs import Table, as_covariates
from .._engine.options import check_choice
from .._engine.run import Run
from .._engine.threads import single_threaded_libraries
from .._engine.types import Floats, MatrixLike, Rng
from .._linalg.covariates import covariate_basis
from ..clustering.finding import are_labels, as_clustered, find_clustering, find_labels
from ..groups.partition import Partition, as_strata
from .average import against_average
from .confidence import between_centres, on_lines
from .flat import against_flat, flat_frame, testable_clusters
from .inclusion import Rates, average_pip, checked_pi0
from .result import Baseline, MembershipResult
from .study import Outcome, Study


def membership_test(
    X: MatrixLike,
    clusters: Any,
    *,
    algorithm: Any = None,
    baseline: str = "average",
    alternative: str = "greater",
    n_synthetic: int | None = None,
    n_resamples: int | None = None,
    covariates: Any = None,
    strata: Any = None,
    pool: bool = True,
    pi0: float | Mapping[Any, float] | None = None,
    center: bool = False,
    rng: Rng = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> MembershipResult:
    """Test whether each row belongs to its cluster.

    This is the jackstraw: synthetic non-members are hidden among the rows and treated like them,
    which gives the null distribution. By default, clusters that are not distinct count as one
    group, and a non-member lies on the border between two groups.

    Parameters
    ----------
    X : array-like of shape (n_rows, n_columns)
        The matrix that was clustered.
    clusters : array-like, int, clusterer or None
        Labels of any type and from any source (−1 or missing for noise), a number of clusters, a
        scikit-learn clusterer or pipeline, or None to let `algorithm` find them.
    algorithm : str, clusterer or callable, optional
        How to cluster again in each resample: "kmeans", "pam", "minibatch", "leiden",
        `ns.Leiden(...)`, a scikit-learn clusterer, or a function from an array to labels. It must
        be the algorithm that made the labels. With None, labels under the default baseline are not
        refitted; otherwise None follows the estimator in `clusters`, or means k-means.
    baseline : {"average", "flat", "either"}, default "average"
        What a non-member looks like. "average": it lies between two groups. "flat": its values are
        exchangeable between the columns, as in the published method, which suits profiles such as
        a gene across samples. "either": the larger of the two p-values.
    alternative : {"greater", "two-sided"}, default "greater"
        For the flat baseline: "two-sided" counts a row that mirrors its centre as a member too.
    n_synthetic : int, optional
        The rows that a resample replaces. The default is a tenth.
    n_resamples : int, optional
        The default gives ten null values for each row, and 10,000 at least. It stops at 100,000,
        or at one for each row if that is more, except for the flat baseline with refits in Rust.
    covariates : array-like of shape (n_columns,) or (n_columns, n_covariates), optional
        Values for each column, such as a time trend, whose effects are left out of the comparison.
    strata : array-like of shape (n_rows,), optional
        A batch or donor for each row. A row is compared with null values from its own batch, and
        under the default baseline a shift between batches makes no border.
    pool : bool, default True
        False compares each row only with the null values that landed in its own group (for the
        flat baseline, its cluster), and gives each cluster its own pi0.
    pi0 : float or mapping, optional
        The share of non-members, which is estimated by default. With `pool=False` it may map each
        cluster to its share.
    center : bool, default False
        Subtract each row's mean first, from the real rows and from the synthetic ones.
    rng : int or numpy.random.Generator, optional
        The seed.
    n_jobs : int, optional
        The number of threads. The default is all cores.
    progress : bool, optional
        Whether to show a progress bar. The default shows one on a terminal, once a run proves long.

    Returns
    -------
    MembershipResult
        For each row: a p-value, q-value, inclusion probability and confidence, and whether it is
        an outlier.

    References
    ----------
    N. C. Chung, "Statistical significance of cluster membership for unsupervised evaluation of
    cell identities", Bioinformatics 36(10), 2020.

    Examples
    --------
    >>> import nullstraw as ns
    >>> result = ns.membership_test(ns.datasets.jurkat(), 2, rng=0)
    >>> result.n_groups, bool(result.keep().mean() > 0.9)
    (2, True)
    """
    run = Run.start(rng, n_jobs, progress)
    table, clusters, last_step = as_clustered(X, clusters, algorithm, run)
    check_choice("baseline", baseline, ("either", "average", "flat"))
    check_choice("alternative", alternative, ("greater", "two-sided"))
    for name, flag in {"pool": pool, "center": center}.items():
        if not isinstance(flag, bool | np.bool_):
            raise TypeError(f"{name} must be True or False, got {flag!r}")
    if center:
        table = replace(table, values=table.values - table.values.mean(axis=1, keepdims=True))
    basis = covariate_basis(as_covariates(covariates, table, axis=1))
    frame = None if baseline == "average" else flat_frame(basis)
    batches = as_strata(strata, table)

    clustering = None
    if baseline == "average" and last_step is None and are_labels(clusters):
        labels = find_labels(table, clusters, None, run)
    else:
        clustering = find_clustering(table, clusters, last_step, run.child(0))
        labels = clustering.groups
    study = Study(
        all_values=table.values,
        clusters=labels,
        clustering=clustering,
        batches=batches,
        pool=bool(pool),
        has_flat=frame is not None,
        asked=(n_synthetic, n_resamples),
        run=run,
    )
    given_pi0 = checked_pi0(pi0, labels.names, pool)
    with single_threaded_libraries():
        n_synthetic, n_resamples = study.counts
        outcomes, partition = {}, None
        if baseline != "flat":
            table = _without_covariates(table, basis[1:])
            partition = Partition.of(table, labels, batches, run.workers)
            outcomes["average"] = against_average(study, partition)
        if frame is not None:
            signed = alternative == "greater"
            outcomes["flat"] = against_flat(study, frame, signed=signed, centred=bool(center))
        settings = {
            "algorithm": algorithm,
            "baseline": baseline,
            "alternative": alternative,
            "n_synthetic": n_synthetic,
            "n_resamples": n_resamples,
            "covariates": covariates,
            "strata": strata,
            "pool": pool,
            "pi0": pi0,
            "center": center,
        }
        return _result(table, study, partition, outcomes, given_pi0, settings)


@single_threaded_libraries()
def membership_result(partition: Partition, settings: dict[str, Any], run: Run) -> MembershipResult:
    """The default test, on groups that are known already."""
    study = Study(
        all_values=partition.table.values,
        clusters=partition.clusters,
        clustering=None,
        batches=partition.strata,
        pool=True,
        run=run,
    )
    outcomes = {"average": against_average(study, partition)}
    settings = {"baseline": "average", **settings}
    return _result(partition.table, study, partition, outcomes, None, settings)


def _without_covariates(table: Table[Floats], terms: Floats) -> Table[Floats]:
    if len(terms) == 0:
        return table
    return replace(table, values=table.values - table.values @ terms.T @ terms)


def _result(
    table: Table[Floats],
    study: Study,
    partition: Partition | None,
    outcomes: dict[str, Outcome],
    given_pi0: list[float] | None,
    settings: dict[str, Any],
) -> MembershipResult:
    clusters, for_all_rows = study.clusters, study.for_all_rows
    first, *others = outcomes.values()
    statistic, pvalue = first.statistic, first.pvalue
    for other in others:
        statistic = np.where(other.pvalue > pvalue, other.statistic, statistic)
        pvalue = np.maximum(pvalue, other.pvalue)
    rates = Rates(pvalue, study, given_pi0, cautious=partition is not None)
    if partition is None:
        pip = rates.pip()
        statistic, outlier = np.abs(statistic), np.zeros(table.shape[0], dtype=bool)
        testable = testable_clusters(pvalue, study.labels)
        assert study.clustering is not None
        confidence, rivals = between_centres(study, study.clustering.centres)
    else:
        pip = average_pip(partition, study, given_pi0)
        if "flat" in outcomes:
            flat = Rates(outcomes["flat"].pvalue, study, given_pi0, cautious=False)
            pip = np.minimum(pip, flat.pip())
        outlier = partition.outlier & (clusters.codes >= 0)
        confidence, rivals = on_lines(study, partition)
        testable = np.full(len(clusters.names), len(partition.borders.pairs) > 0)
    shares = rates.shares
    return MembershipResult(
        rows=table.rows,
        groups=clusters,
        owners=None if partition is None else partition.merging.owners,
        rival_codes=for_all_rows(rivals, -1),
        statistic=for_all_rows(statistic),
        pvalue=for_all_rows(pvalue),
        qvalue=for_all_rows(rates.qvalue()),
        pip=for_all_rows(pip),
        confidence=for_all_rows(confidence),
        outlier=outlier,
        pi0=shares[0] if study.pool else pd.Series(shares, index=clusters.names, dtype=float),
        baselines={
            name: Baseline(
                for_all_rows(np.abs(outcome.statistic)),
                for_all_rows(outcome.statistic),
                outcome.null,
                for_all_rows(outcome.pvalue),
            )
            for name, outcome in outcomes.items()
        },
        testable=testable,
        smallest_pvalue=1 / (1 + np.min([o.resolution for o in outcomes.values()], axis=0)),
        seed=study.run.seed,
        settings=settings,
    )
