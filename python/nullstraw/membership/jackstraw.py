"""Does each row belong to its cluster?"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from .. import _core
from .._engine.grouping import Groups
from .._engine.inputs import Table, as_covariates, as_groups
from .._engine.memory import require_memory
from .._engine.options import check_choice, check_count
from .._engine.run import Run
from .._engine.threads import single_threaded_libraries
from .._engine.types import Codes, Floats, Ints, MatrixLike, Rng
from .._linalg.covariates import covariate_basis
from ..clustering.finding import as_clustered, find_clustering
from .baselines.choice import standing_outcomes
from .baselines.power import testable_clusters
from .baselines.study import Outcome, Study
from .inclusion import checked_pi0, inclusion
from .resampling import Refits, refits_of
from .result import Baseline, MembershipResult

MIN_STRATUM_ROWS = 5
_BYTES_PER_NULL_VALUE = 40


def membership_test(
    X: MatrixLike,
    clusters: Any,
    *,
    algorithm: Any = None,
    baseline: str = "either",
    alternative: str = "greater",
    n_synthetic: int | None = None,
    n_resamples: int | None = None,
    covariates: Any = None,
    strata: Any = None,
    pool: bool = True,
    pi0: float | Mapping[Any, float] | None = None,
    rng: Rng = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> MembershipResult:
    """Test whether each row follows its cluster's centre more closely than a non-member would.

    This is the jackstraw: some rows are replaced by synthetic non-members, the data is clustered
    again, and the synthetic rows' fit to their centres gives the null distribution.

    Parameters
    ----------
    X
        Rows × columns, exactly as it was clustered. At least three columns.
    clusters
        A number of clusters, a scikit-learn clusterer, labels of any type (−1 or missing for
        noise), or None to let `algorithm` find them.
    algorithm
        How to cluster again: "kmeans", "pam", "minibatch", "leiden", `ns.Leiden(...)`, a
        scikit-learn clusterer, or a function from an array to labels. None follows the estimator
        in `clusters`, and is otherwise k-means. It must be the algorithm that made the labels.
    baseline
        What a non-member looks like. "flat": its values are exchangeable between the columns (the
        published method). "average": it is the midpoint of the clusters plus noise. "either": a
        row must beat each of the two that the data leave standing.
    alternative
        "greater", or "two-sided" to count a row that mirrors its centre as a member too.
    n_synthetic, n_resamples
        Rows replaced in each resample (default: a tenth), and resamples (default: enough for ten
        null values for each row, and 10,000 at least; fewer for slow algorithms on large data).
    covariates
        One or more values for each column, whose effects are left out of the comparison.
    strata
        A batch or donor for each row. Baselines and null values are made within each.
    pool
        False compares each row only with the null values of its cluster, and gives each cluster
        its own pi0 and PIPs.
    pi0
        The share of non-members, estimated if None. With `pool=False` it may map each cluster to
        its share.
    rng, n_jobs, progress
        The seed, the number of threads, and whether to show a progress bar.

    Examples
    --------
    >>> import nullstraw as ns
    >>> result = ns.membership_test(ns.datasets.jurkat(), 2, rng=0)
    >>> bool((result.pvalue < 0.05).mean() > 0.7)
    True
    """
    run = Run.start(rng, n_jobs, progress)
    table, clusters, last_step = as_clustered(X, clusters, algorithm, run)
    check_choice("baseline", baseline, ("either", "average", "flat"))
    check_choice("alternative", alternative, ("greater", "two-sided"))
    if not isinstance(pool, bool | np.bool_):
        raise TypeError(f"pool must be True or False, got {pool!r}")
    terms = _checked_covariates(covariates, table)
    batches = None if strata is None else as_groups(strata, table, name="strata", noise=False)

    clustering = find_clustering(table, clusters, last_step, run.child(0))
    names, codes = clustering.groups.names, clustering.groups.codes
    if clustering.k == 1 and baseline != "flat":
        raise ValueError(
            "there is only one cluster, and it is its own midpoint; use more clusters, "
            "or baseline='flat' to test the rows against their common profile"
        )
    given_pi0 = checked_pi0(pi0, names, pool)
    tested = np.flatnonzero(codes >= 0)
    with single_threaded_libraries():
        values = table.values if len(tested) == len(codes) else table.values[tested]
        medoids = (
            None if clustering.medoids is None else np.searchsorted(tested, clustering.medoids)
        )
        refits = refits_of(clustering, table.values, tested, medoids, run)
        n_synthetic, n_resamples = _checked_counts(n_synthetic, n_resamples, len(tested), refits)
        study = Study(
            values=values,
            labels=codes[tested].astype(np.uint32),
            centres=clustering.centres,
            medoids=medoids,
            refit=refits,
            strata=_checked_strata(batches, tested, baseline),
            covariates=terms,
            signed=alternative == "greater",
            pool=bool(pool),
            n_synthetic=n_synthetic,
            n_resamples=n_resamples,
            run=run,
        )
        _require_memory(study)
        outcomes = _outcomes(study, baseline)

    def for_all_rows(column: Any, missing: float = np.nan) -> Any:
        if len(tested) == len(codes):
            return column
        full = np.full(len(codes), missing)
        full[tested] = column
        return full

    first, *others = outcomes.values()
    statistic, pvalue = first.statistic, first.pvalue
    for other in others:
        statistic = np.where(other.pvalue > pvalue, other.statistic, statistic)
        pvalue = np.maximum(pvalue, other.pvalue)
    share, qvalue, pip = inclusion(pvalue, study, given_pi0, cautious=baseline != "flat")
    apart = np.zeros(clustering.k, dtype=bool) if baseline == "flat" else study.slices == 1
    rivals = np.full(len(tested), -1)
    if clustering.k > 1:
        rivals = _core.rival_centres(values, study.labels, study.centres, run.workers).astype(
            np.int64
        )
    return MembershipResult(
        rows=table.rows,
        groups=clustering.groups,
        rival_codes=for_all_rows(rivals, -1),
        statistic=for_all_rows(np.abs(statistic)),
        pvalue=for_all_rows(pvalue),
        qvalue=for_all_rows(qvalue),
        pip=for_all_rows(pip),
        pi0=share[0] if pool else pd.Series(share, index=names, dtype=float),
        baselines={
            name: Baseline(
                for_all_rows(np.abs(outcome.statistic)),
                for_all_rows(outcome.statistic),
                outcome.null,
                for_all_rows(outcome.pvalue),
            )
            for name, outcome in outcomes.items()
        },
        testable=testable_clusters(pvalue, study.labels, apart),
        smallest_pvalue=1 / (1 + np.min([o.resolution for o in outcomes.values()], axis=0)),
        seed=run.seed,
        settings={
            "algorithm": algorithm,
            "baseline": baseline,
            "alternative": alternative,
            "n_synthetic": n_synthetic,
            "n_resamples": n_resamples,
            "covariates": covariates,
            "strata": strata,
            "pool": pool,
            "pi0": pi0,
        },
    )


def _outcomes(study: Study, baseline: str) -> dict[str, Outcome]:
    if baseline == "flat":
        return {"flat": study.against_flat()}
    if baseline == "average":
        return {"average": study.against_average()}
    return standing_outcomes(study)


def _checked_covariates(covariates: Any, table: Table[Floats]) -> Floats:
    terms, n_columns = as_covariates(covariates, table, axis=1), table.shape[1]
    basis = covariate_basis(terms)
    needed = len(basis) + 2
    if n_columns < needed:
        raise ValueError(
            f"F has no degrees of freedom: X has {n_columns} columns, and with "
            f"{terms.shape[1]} covariates the test needs at least {needed}"
        )
    return basis[1:].T


def _checked_counts(
    n_synthetic: Any, n_resamples: Any, n_rows: int, refits: Refits
) -> tuple[int, int]:
    if n_synthetic is None:
        n_synthetic = max(1, n_rows // 10)
    n_synthetic = check_count("n_synthetic", n_synthetic, high=n_rows)
    if n_resamples is None:
        n_resamples = -(-refits.default_count(n_rows) // n_synthetic)
    n_resamples = check_count("n_resamples", n_resamples)
    return n_synthetic, n_resamples


def _require_memory(study: Study) -> None:
    count = study.n_synthetic * study.n_resamples
    kept_centres = 0 if study.pool else study.n_resamples * study.centres.nbytes
    null_bytes = _BYTES_PER_NULL_VALUE * count + kept_centres
    require_memory(null_bytes, f"{count:,} null values", "lower n_resamples or n_synthetic")
    refit_bytes = study.refit.bytes_needed(study.values, study.n_synthetic, study.run.n_jobs)
    require_memory(null_bytes + refit_bytes, "the refits", "lower n_jobs, or reduce X by PCA")


def _checked_strata(batches: Groups | None, tested: Ints, baseline: str) -> Codes:
    if batches is None:
        return np.zeros(len(tested), dtype=np.uint32)
    present, codes, sizes = np.unique(
        batches.codes[tested], return_inverse=True, return_counts=True
    )
    if baseline != "flat" and sizes.min() < MIN_STRATUM_ROWS:
        raise ValueError(
            f"stratum {batches.names.tolist()[present[sizes.argmin()]]!r} has {sizes.min()} "
            f"clustered rows, and its baseline needs {MIN_STRATUM_ROWS}; merge it with another"
        )
    return codes.astype(np.uint32)
