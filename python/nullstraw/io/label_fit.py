"""How well labels agree with a matrix, to tell whether they could have come from it."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

_MOST_ROWS_OF_A_CLUSTER = 200


def label_fit(values: Any, labels: "pd.Series[Any]") -> tuple[float, float]:
    """The fit, from 0 (chance) to 1, and the fit that chance can reach. NaN if it cannot be told.

    The fit is the share of a cluster's rows that lie nearest to its centre, each left out of that
    centre in turn, averaged over the clusters and corrected for chance. Unrelated labels stay
    within three standard errors of 0; that bound is capped at 0.5 for very small clusters.
    """
    codes = pd.Series(pd.factorize(labels.mask(labels.isin([-1, "-1"])))[0])
    codes = codes[(codes >= 0) & codes.duplicated(keep=False)].sample(frac=1, random_state=0)
    codes = codes.groupby(codes).head(_MOST_ROWS_OF_A_CLUSTER)
    own, chosen = pd.factorize(codes)[0], values[codes.index.to_numpy()].astype(np.float64)
    sizes, each = np.bincount(own), np.arange(len(own))
    if (k := len(sizes)) < 2 or not np.isfinite(chosen.sum()):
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
