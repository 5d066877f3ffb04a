import numpy as np
from numpy.typing import NDArray

from ._engine.run import Workers
from ._engine.types import Codes, Floats, Ints
from .jackstraw.baselines.plan import Frame, Plan
from .jackstraw.clusterers.builtin import BuiltInRefit
from .nulls.chain import Levels

__version__: str

def simd_levels() -> list[str]: ...

CORRELATION_SUM_SCALE: float

def shuffle_into(shuffle: object, start: int, out: Floats, workers: Workers) -> None: ...
def standard_columns(values: Floats, by_rank: bool, workers: Workers) -> Floats: ...
def tally_shuffles(
    shuffle: object, start: int, stop: int, pairs: object, workers: Workers
) -> Ints: ...
def tally_samples(samples: Floats, pairs: object, workers: Workers) -> Ints: ...

CHAIN_LANES: int
LEVELS_PER_BIN: int
MAX_BINS: int

def walk_margins(
    leg: object, start: Levels, target: Levels, first: int, ends: Levels, workers: Workers
) -> tuple[int, list[int]]: ...
def assign_by_rank(levels: Levels, ascending: Floats, out: Floats, workers: Workers) -> None: ...
def fit_clusters(
    values: Floats, algorithm: str, k: int, n_starts: int, seed: int, workers: Workers
) -> tuple[Codes, Floats, float, list[int]]: ...
def nearest_centres(values: Floats, centres: Floats, workers: Workers) -> Codes: ...
def rival_centres(values: Floats, labels: Codes, centres: Floats, workers: Workers) -> Codes: ...
def cluster_means(values: Floats, labels: Codes, k: int, workers: Workers) -> Floats: ...
def synthetic_rows(
    plan: Plan, index: int, workers: Workers
) -> tuple[NDArray[np.uintp], Floats]: ...
def f_statistics(
    values: Floats,
    labels: Codes,
    centres: Floats,
    strata: Codes,
    frames: list[Frame],
    own_weights: list[float],
    workers: Workers,
) -> Floats: ...
def jackstraw_null(
    plan: Plan, refit: BuiltInRefit, start: int, stop: int, keep_centres: bool, workers: Workers
) -> tuple[Floats, Codes, Codes, Floats]: ...
def shuffle_lines(lines: Floats, seed: int, workers: Workers) -> None: ...
def scatter_lines(
    starts: Ints, positions: object, length: int, seed: int, workers: Workers
) -> None: ...
def add_lower_gram(matrix: object, transpose: object, out: Floats, workers: Workers) -> None: ...
def swap_columns(
    eigenvalues: Floats,
    removed: Floats,
    added: Floats,
    probes: Floats,
    out: Floats,
    workers: Workers,
) -> None: ...
