"""From the rows' p-values to pi0, q-values and posterior inclusion probabilities."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from .. import fdr
from .._engine.options import check_number
from .._engine.types import Floats
from .baselines.study import Study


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


def inclusion(
    pvalue: Floats, study: Study, given: list[float] | None, *, cautious: bool
) -> tuple[list[float], Floats, Floats]:
    """pi0 (one, or one for each cluster), q-values and PIPs."""
    if study.pool:
        shares = given or [null_share(pvalue, cautious)]
        return shares, fdr.qvalue(pvalue, pi0=shares[0]), fdr.pip(pvalue, pi0=shares[0])
    shares = given or [null_share(pvalue[rows], cautious) for rows in study.members]
    overall = (
        min(1.0, float(study.sizes @ given) / len(pvalue))
        if given
        else null_share(pvalue, cautious)
    )
    pip = fdr.pip(pvalue, groups=study.labels, pi0=dict(enumerate(shares)))
    return shares, fdr.qvalue(pvalue, pi0=overall), pip
