"""Tests the rows against one baseline."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ... import _core
from ..._engine.grouping import members_of
from ..._engine.pvalues import pooled_pvalues
from ..._engine.run import Run
from ..._engine.types import Codes, Floats, Ints
from ...clustering.kmeans import cluster_means
from ..plan import Donors, Frame, Plan
from ..resampling import UNMATCHED, NullValues, Refits
from .average import Average, estimate_average


@dataclass(frozen=True)
class Outcome:
    """How the tested rows fare against one baseline. F has the sign by which it is ranked."""

    statistic: Floats
    null: Floats
    pvalue: Floats
    #: For each cluster: the fewest null values that any of its rows was compared with.
    resolution: Ints


@dataclass(frozen=True)
class Study:
    """The rows that are in a cluster, and the settings of their test."""

    values: Floats
    labels: Codes
    centres: Floats
    medoids: Ints | None
    refit: Refits
    strata: Codes
    covariates: Floats
    signed: bool
    pool: bool
    n_synthetic: int
    n_resamples: int
    run: Run

    @cached_property
    def sizes(self) -> Ints:
        return np.bincount(self.labels, minlength=len(self.centres))

    @cached_property
    def members(self) -> list[Ints]:
        return members_of(self.labels)

    @cached_property
    def flat_frames(self) -> list[Frame]:
        ones = np.ones(self.values.shape[1])
        frame = Frame.of(0 * ones, ones, np.column_stack([ones, self.covariates]))
        return [frame] * (int(self.strata.max()) + 1)

    @cached_property
    def averages(self) -> list[Average]:
        k, run = len(self.centres), self.run.child(2)
        return [
            estimate_average(
                self.values, self.labels, members, self.covariates, k, run.generator(i)
            )
            for i, members in enumerate(members_of(self.strata))
        ]

    @cached_property
    def slices(self) -> Ints:
        """For each cluster, the number of clusters on its island."""
        slices: Ints = np.max([average.slices for average in self.averages], axis=0)
        return slices

    def against_flat(self) -> Outcome:
        return self._test("flat", self.flat_frames, None, self._observed(self.flat_frames, None))

    def against_average(self) -> Outcome:
        frames = [average.frame for average in self.averages]
        pools = [average.donors for average in self.averages]
        whole = [average.whole_rows for average in self.averages]
        bounds = np.cumsum([0] + [pool.shape[1] for pool in pools]).astype(np.uint32)
        donors = Donors(np.ascontiguousarray(np.hstack(pools)), bounds, self.strata, whole)
        # Where one cloud was cut into slices, real rows helped to choose the cut. A refit that
        # starts from that cut gives synthetic rows no such say, so real rows give theirs up.
        slices = self.slices
        say = np.where(slices > 1, (1 + np.log2(slices)) / 2, 0)
        observed = self._observed(frames, np.minimum(say / self.sizes, 0.5))
        # A slice also grew around the row that seeded it, which therefore fits far too well.
        for cluster in np.flatnonzero((slices > 1) & (self.sizes > 1)):
            rows = self.members[cluster]
            ranked = observed[rows] if self.signed else np.abs(observed[rows])
            second, best = rows[np.argpartition(ranked, -2)[-2:]]
            observed[best] = observed[second]
        # A row of one value, such as an empty cell, has no pattern to follow a centre with.
        alike = np.flatnonzero(self.values[:, 0] == self.values[:, -1])
        for column in range(1, self.values.shape[1] - 1):
            if not alike.size:
                break
            alike = alike[self.values[alike, column] == self.values[alike, 0]]
        observed[alike] = 0
        return self._test("average", frames, donors, observed)

    def _observed(self, frames: list[Frame], own_weights: Floats | None) -> Floats:
        """Each row's F, with its cluster's `own_weights` of itself taken out of the centre."""
        values, labels, workers = self.values, self.labels, self.run.workers
        weights = []
        if own_weights is not None and own_weights.any() and self.medoids is None:
            weights = own_weights.tolist()
        statistic = _core.f_statistics(
            values, labels, self.centres, self.strata, frames, weights, workers
        )
        if self.medoids is not None:
            others, k = labels.astype(np.int64), len(self.centres)
            others[self.medoids] = -1
            statistic[self.medoids] = _core.f_statistics(
                values[self.medoids],
                np.arange(k, dtype=np.uint32),
                cluster_means(values, others, k, workers),
                self.strata[self.medoids],
                frames,
                [],
                workers,
            )
        if (self.sizes == 1).any():
            statistic[self.sizes[labels] == 1] = 0
        return statistic

    def _test(
        self, name: str, frames: list[Frame], donors: Donors | None, observed: Floats
    ) -> Outcome:
        seed = self.run.kernel_seed(1, donors is not None)
        plan = Plan(self.values, self.strata, frames, donors, self.n_synthetic, seed)
        label = f"{name} baseline"
        null = self.refit.null_values(plan, self.n_resamples, not self.pool, self.run, label)
        if not self.signed:
            observed = np.abs(observed)
        # Synthetic rows at the midpoint drag one centre towards themselves, and then half of them
        # face away from it. Real non-members are fewer and do not, so those signs do not count.
        if not self.signed or donors is not None:
            np.abs(null.statistics, out=null.statistics)
        k = len(self.centres)
        pvalue = np.ones(len(observed))
        resolution = np.full(k, len(null.statistics))
        for rows, values in self._pools(null):
            pvalue[rows] = pooled_pvalues(observed[rows], values, self.run.n_jobs)
            counts = np.bincount(self.labels[rows], minlength=k)
            resolution[counts > 0] = np.minimum(resolution[counts > 0], len(values))
        pvalue[observed == 0] = 1
        return Outcome(observed, null.statistics, pvalue, resolution)

    def _pools(self, null: NullValues) -> list[tuple[Ints | slice, Floats]]:
        """The rows that share null values, each set with those values."""
        if self.pool and len(self.flat_frames) == 1:
            return [(slice(None), null.statistics)]
        k = 1 if self.pool else len(self.centres)

        def keys(strata: Codes, labels: Codes) -> Ints:
            key = strata.astype(np.int64) * k + (0 if self.pool else labels)
            return np.where(labels == UNMATCHED, len(self.flat_frames) * k, key)

        own = members_of(keys(self.strata, self.labels))
        drawn = members_of(keys(null.strata, null.labels), len(own))
        pairs = zip(own, drawn, strict=False)
        return [(rows, null.statistics[chosen]) for rows, chosen in pairs if len(rows)]
