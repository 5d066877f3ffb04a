"""From the rows' p-values to pi0, q-values and posterior inclusion probabilities."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from .. import fdr
from .._engine.options import check_number
from .._engine.types import Floats
from ..groups.partition import Partition
from .study import Study


def checked_pi0(pi0: Any, names: "pd.Index[Any]", pool: bool) -> list[float] | None:
    """The user's pi0: one value for pooled rows, otherwise one for each cluster."""
    if pi0 is None:
        return None
    if not isinstance(pi0, Mapping | pd.Series):
        given = [pi0] * (1 if pool else len(names))
    elif pool:
        raise ValueError("pi0 gives each cluster its own value, which needs pool=False")
    elif missing := [name for name in names if name not in pi0]:
        raise ValueError(f"pi0 has no value for cluster {missing[0]!r}")
    else:
        given = [pi0[name] for name in names]
    return [check_number("pi0", value, low=np.finfo(float).eps, high=1) for value in given]


def null_share(pvalue: Floats, cautious: bool) -> fdr.Pi0:
    return fdr.cautious_pi0(pvalue) if cautious else fdr.complete_pi0(pvalue)


class Rates:
    """The error rates of one set of p-values. Each sort and each estimate of pi0 is made once."""

    def __init__(
        self, pvalue: Floats, study: Study, given: list[float] | None, *, cautious: bool
    ) -> None:
        self._pvalue, self._study, self._ranked = pvalue, study, fdr.Ranked(pvalue)
        #: pi0: one value, or one for each cluster.
        self.shares = given or [null_share(pvalue[rows], cautious) for rows in study.sharing_pi0]
        if study.pool:
            self._overall = self.shares[0]
        elif given:
            self._overall = min(1.0, float(study.clusters.sizes @ given) / len(pvalue))
        else:
            self._overall = null_share(pvalue, cautious)

    def qvalue(self) -> Floats:
        return self._ranked.qvalue(self._overall)

    def pip(self) -> Floats:
        """One less the local false discovery rate."""
        if self._study.pool:
            return 1 - self._ranked.lfdr(self._overall)
        return fdr.pip(self._pvalue, groups=self._study.labels, pi0=dict(enumerate(self.shares)))


def average_pip(partition: Partition, study: Study, given: list[float] | None) -> Floats:
    """The posterior on the pair lines. A given pi0 replaces the share that they fitted."""
    pip: Floats = study.of_tested(np.where(partition.outlier, 0, partition.borders.inclusion))
    for rows, share in zip(study.sharing_pi0, given or [], strict=False):
        fitted = (0.5 + (1 - pip[rows]).sum()) / (1 + len(pip[rows]))
        member, other = pip[rows] * (1 - share) / (1 - fitted), (1 - pip[rows]) * share / fitted
        pip[rows] = member / np.maximum(member + other, np.finfo(float).tiny)
    return pip
