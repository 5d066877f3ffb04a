"""How well labels agree with a matrix, to tell whether they could have come from it."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .._engine.grouping import members_of

_MOST_ROWS_OF_A_CLUSTER = 200


def label_fit(values: Any, labels: "pd.Series[Any]") -> tuple[float, float]:
    """The fit, from 0 (chance) to 1, and the fit that chance can reach. NaN if it cannot be told.

    The fit is the share of a cluster's rows that lie nearest to its centre, each left out of that
    centre in turn, averaged over the clusters and corrected for chance. Unrelated labels stay
    within three standard errors of 0; that bound is capped at 0.5 for very small clusters.
    """
    codes, names = pd.factorize(labels)
    clusters = [
        rows[np.linspace(0, len(rows) - 1, min(len(rows), _MOST_ROWS_OF_A_CLUSTER), dtype=int)]
        for rows, name in zip(members_of(codes + 1, 1)[1:], names, strict=True)
        if len(rows) > 1 and name not in (-1, "-1")
    ]
    if (k := len(clusters)) < 2:
        return np.nan, np.nan
    sizes, chosen = np.array(list(map(len, clusters))), values[np.concatenate(clusters)]
    own, each, chosen = np.repeat(np.arange(k), sizes), np.arange(sizes.sum()), chosen.astype(float)
    if not np.isfinite(chosen.sum()):
        return np.nan, np.nan
    # An offset would cost digits. Only a column with no zero can have a large one.
    rows: Any = chosen if isinstance(chosen, np.ndarray) else sparse.csr_array(chosen)
    offsets = np.where((rows != 0).sum(axis=0) == len(own), rows.mean(axis=0), 0)
    if isinstance(rows, np.ndarray):
        rows = rows - offsets
    else:
        rows.data -= offsets[rows.indices]
    centres = sparse.csr_array(sparse.csr_array((1 / sizes[own], (own, each))) @ rows).toarray()
    squares = (rows * rows).sum(axis=1)[:, None] - 2 * rows @ centres.T + (centres**2).sum(axis=1)
    squares[each, own] *= (sizes / (sizes - 1))[own] ** 2
    recall = np.mean(np.bincount(own, squares.argmin(axis=1) == own) / sizes)
    error = np.sqrt(np.sum(1 / sizes) / (k - 1)) / k
    return float((k * recall - 1) / (k - 1)), float(min(3 * error, 0.5))
