"""Names for the types that cross module borders."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Bools: TypeAlias = NDArray[np.bool_]
Rng: TypeAlias = int | np.integer[Any] | np.random.Generator | None
# An array, a memory map, a pandas or polars frame, or a SciPy sparse matrix.
MatrixLike: TypeAlias = Any
# Row or cluster numbers, as the Rust kernels take them.
Codes: TypeAlias = NDArray[np.uint32]
