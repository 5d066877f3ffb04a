"""The rows of one membership test, and how they are ranked among the null values."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from .._engine.grouping import Groups, members_of
from .._engine.memory import require_memory
from .._engine.options import check_count
from .._engine.pvalues import pooled_pvalues
from .._engine.run import Run
from .._engine.types import Codes, Floats, Ints
from ..clustering.base import Clustering
from .plan import Plan
from .resampling import UNMATCHED, NullValues, Refits, default_count, refits_of

_BYTES_PER_NULL_VALUE = 60


@dataclass(frozen=True)
class Outcome:
    """How the tested rows fare against one baseline. A statistic has the sign it is ranked by."""

    statistic: Floats
    null: Floats
    pvalue: Floats
    #: For each cluster: the fewest null values that any of its rows was compared with.
    resolution: Ints


@dataclass(frozen=True, kw_only=True)
class Study:
    """The rows that are in a cluster are tested. With no `clustering`, nothing is refitted."""

    all_values: Floats
    clusters: Groups
    clustering: Clustering | None
    batches: Groups | None
    pool: bool
    has_flat: bool = False
    #: `n_synthetic` and `n_resamples`, as the user gave them.
    asked: tuple[Any, Any] = (None, None)
    run: Run

    @cached_property
    def tested(self) -> Ints:
        return np.flatnonzero(self.clusters.codes >= 0)

    @property
    def tests_all_rows(self) -> bool:
        return len(self.tested) == len(self.all_values)

    def of_tested(self, column: Any) -> Any:
        return column if len(self.tested) == len(column) else column[self.tested]

    def for_all_rows(self, column: Any, missing: Any = np.nan) -> Any:
        if self.tests_all_rows:
            return column
        full = np.full(len(self.all_values), missing)
        full[self.tested] = column
        return full

    @cached_property
    def values(self) -> Floats:
        values: Floats = self.of_tested(self.all_values)
        return values

    @cached_property
    def labels(self) -> Codes:
        labels: Codes = self.of_tested(self.clusters.codes).astype(np.uint32)
        return labels

    @property
    def sharing_pi0(self) -> list[Ints | slice]:
        return [slice(None)] if self.pool else [*members_of(self.labels)]

    @cached_property
    def medoids(self) -> Ints | None:
        medoids = None if self.clustering is None else self.clustering.medoids
        return None if medoids is None else np.searchsorted(self.tested, medoids)

    @cached_property
    def refits(self) -> Refits | None:
        # With rows in no cluster, only the flat baseline refits.
        if self.clustering is None or not (self.tests_all_rows or self.has_flat):
            return None
        return refits_of(self.clustering, self.all_values, self.tested, self.medoids, self.run)

    @cached_property
    def counts(self) -> tuple[int, int]:
        """The synthetic rows in a resample, and the resamples, checked against the memory."""
        (n_synthetic, n_resamples), n_rows, refits = self.asked, len(self.tested), self.refits
        if n_synthetic is None:
            n_synthetic = max(1, n_rows // 10)
        n_synthetic = check_count("n_synthetic", n_synthetic, high=n_rows)
        if n_resamples is None:
            count = default_count(
                n_rows, is_cheap=self.has_flat and refits is not None and refits.is_cheap
            )
            n_resamples = -(-count // n_synthetic)
        n_resamples = check_count("n_resamples", n_resamples)
        count = n_synthetic * n_resamples
        needed = _BYTES_PER_NULL_VALUE * count
        if self.clustering is not None:
            needed += n_resamples * self.clustering.centres.nbytes
        require_memory(needed, f"{count:,} null values", "lower n_resamples or n_synthetic")
        if refits is not None:
            needed += refits.bytes_needed(self.values, n_synthetic, self.run.n_jobs)
            require_memory(needed, "the refits", "lower n_jobs, or reduce X by PCA")
        return n_synthetic, n_resamples

    def refitted(self, name: str, **recipe: Any) -> NullValues:
        """Run the resamples. `recipe` has the fields of the `Plan` that depend on the baseline."""
        assert self.refits is not None
        n_synthetic, n_resamples = self.counts
        seed = self.run.kernel_seed(1, name != "flat")
        plan = Plan(values=self.values, n_synthetic=n_synthetic, seed=seed, **recipe)
        null = self.refits.null_values(plan, n_resamples, self.run, f"{name} baseline")
        if self.tests_all_rows:
            return null
        return replace(null, rows=self.tested[null.rows].astype(np.uint32))

    def outcome(self, observed: Floats, null: NullValues, labels: Codes) -> Outcome:
        """`labels` are the tested rows' counterpart to those of `null`. NaN is no null value."""
        null, k = self._counted(null), len(self.clusters.names)
        resolution = np.full(k, len(null.statistics))
        if self.pool and self.batches is None:
            pvalue = pooled_pvalues(observed, null.statistics, self.run.n_jobs)
            return Outcome(observed, null.statistics, pvalue, resolution)
        pvalue = np.ones(len(observed))
        for rows, values in self._pools(null, labels):
            pvalue[rows] = pooled_pvalues(observed[rows], values, self.run.n_jobs)
            present = np.bincount(self.labels[rows], minlength=k) > 0
            resolution[present] = np.minimum(resolution[present], len(values))
        return Outcome(observed, null.statistics, pvalue, resolution)

    def _counted(self, null: NullValues) -> NullValues:
        """Rows called noise are not tested, so synthetic rows called noise do not count, as far as
        the data have noise too. If more are, the worst-fitting ones go."""
        dropped, noise = np.isnan(null.statistics), np.flatnonzero(null.is_noise)
        n_noise = int(len(dropped) * (1 - len(self.tested) / len(self.all_values)))
        dropped[noise[np.argsort(null.statistics[noise], kind="stable")[:n_noise]]] = True
        if not dropped.any():
            return null
        kept = ~dropped
        return NullValues(
            null.statistics[kept], null.labels[kept], null.rows[kept], null.is_noise[:0]
        )

    def _pools(self, null: NullValues, labels: Codes) -> list[tuple[Ints, Floats]]:
        """The rows that share null values, each set with those values."""
        k = 1 if self.pool else len(self.clusters.names)
        strata, n_strata = np.zeros(len(self.all_values), dtype=np.int64), 1
        if self.batches is not None:
            strata, n_strata = self.batches.codes, len(self.batches.names)

        def keys(strata: Ints, labels: Codes) -> Ints:
            if self.pool:
                return strata
            return np.where(labels == UNMATCHED, n_strata * k, strata * k + labels)

        own = members_of(keys(self.of_tested(strata), labels))
        drawn = members_of(keys(strata[null.rows], null.labels), len(own))
        pairs = zip(own, drawn, strict=False)
        return [(rows, null.statistics[chosen]) for rows, chosen in pairs if len(rows)]
