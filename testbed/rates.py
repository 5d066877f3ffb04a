"""Rates averaged over simulated data sets."""

from collections.abc import Iterable

import numpy as np


def rate(values: Iterable[float], *, error: bool = True) -> str:
    """The mean over data sets and its standard error. NaN marks a data set with no such rate."""
    known = np.array([value for value in values if not np.isnan(value)])
    if known.size == 0:
        return "–"
    if not error or known.size == 1:
        return f"{known.mean():.2f}"
    return f"{known.mean():.3f} ± {known.std(ddof=1) / np.sqrt(known.size):.3f}"


def share(flags: np.ndarray) -> float:
    return float(flags.mean()) if flags.size else np.nan


def false_discovery_share(qvalue: np.ndarray, is_null: np.ndarray, level: float = 0.1) -> float:
    found = qvalue < level
    return float((found & is_null).sum() / max(1, found.sum()))
