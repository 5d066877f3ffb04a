"""Matrices that vary in shape, dtype, memory order, ties and magnitude."""

import numpy as np
import pandas as pd
from hypothesis import strategies as st
from scipy import sparse

seeds = st.integers(0, 2**32 - 1)


def _read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


LAYOUTS = {
    "c": np.ascontiguousarray,
    "fortran": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "reversed": lambda X: X[::-1].copy()[::-1],
    "read-only": _read_only,
    "frame": pd.DataFrame,
    "sparse": sparse.csr_array,
}


@st.composite
def matrices(draw, max_rows=30, max_columns=8):
    """Mostly awkward input. A public function gives a valid result for it, or a clear error."""
    rng = np.random.default_rng(draw(seeds))
    shape = (int(rng.integers(1, max_rows + 1)), int(rng.integers(1, max_columns + 1)))
    X = rng.standard_t(draw(st.sampled_from([50, 2])), size=shape)
    X[: shape[0] // 2] += draw(st.sampled_from([0, 5])) * rng.normal(size=shape[1])
    match draw(st.sampled_from(["none", "ties", "binary", "row", "column", "copies", "all"])):
        case "ties":
            X = X.round()
        case "binary":
            X = (X > 0).astype(float)
        case "row":
            X[0] = draw(st.sampled_from([0, 3]))
        case "column":
            X[:, -1] = draw(st.sampled_from([0, 0.1]))
        case "copies":
            X[:, -1] = X[:, 0]
            X[::2] = X[0]
        case "all":
            X[:] = draw(st.sampled_from([0, 0.1]))
    dtype = draw(st.sampled_from([np.float64, np.float64, np.float32, np.int64, np.uint8, bool]))
    if dtype is np.float64:
        X = X * draw(st.sampled_from([1, 1, 1e-12, 1e12, 1e-90, 1e90]))
        X = X + draw(st.sampled_from([0, 0, 1e9]))
    elif dtype is np.uint8:
        X = np.abs(X).clip(0, 255)
    return LAYOUTS[draw(st.sampled_from(sorted(LAYOUTS)))](X.astype(dtype))
