from typing import ClassVar, TypeAlias, final

import numpy as np
from numpy.typing import NDArray

from ._engine.types import Bools, Codes, Floats, Ints
from ._engine.workers import Workers

_Levels: TypeAlias = NDArray[np.uint16]

@final
class Algorithm:
    Lloyd: ClassVar[Algorithm]
    MiniBatch: ClassVar[Algorithm]
    Medoids: ClassVar[Algorithm]
    def __int__(self) -> int: ...

@final
class Pools: ...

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
    leg: object, start: _Levels, target: _Levels, first: int, ends: _Levels, workers: Workers
) -> tuple[int, list[int]]: ...
def assign_by_rank(levels: _Levels, ascending: Floats, out: Floats, workers: Workers) -> None: ...
def assign_within_rows(levels: _Levels, ascending: _Levels, workers: Workers) -> None: ...
def classes_of_groups(
    values: Floats, own: Codes, rival: Codes, doubt: Floats, outcome: Codes | None, workers: Workers
) -> tuple[Ints, Ints, Floats]: ...
def fit_classes(
    values: Floats, k: int, groups: Floats, outcome: Codes | None, seed: int, workers: Workers
) -> Floats: ...
def fit_clusters(
    values: Floats, algorithm: Algorithm, k: int, n_starts: int, seed: int, workers: Workers
) -> tuple[Codes, Floats, float, list[int]]: ...
def complete_neighbours(
    values: Floats, is_new: Bools, squared_distances: Floats, rows: Codes, workers: Workers
) -> None: ...
def neighbour_graph(
    distances: Floats, rows: Codes, workers: Workers
) -> tuple[NDArray[np.float32], Codes, NDArray[np.uintp]]: ...
def leiden_communities(
    distances: Floats,
    rows: Codes,
    resolution: float,
    n_iterations: int,
    seed: int,
    workers: Workers,
) -> Codes: ...
def central_rows(
    values: Floats, labels: Codes, k: int, seed: int, workers: Workers
) -> list[int]: ...
def nearest_centres(values: Floats, centres: Floats, workers: Workers) -> Codes: ...
def squared_distances(
    values: Floats, labels: Codes, centres: Floats, workers: Workers
) -> Floats: ...
def rival_centres(values: Floats, labels: Codes, centres: Floats, workers: Workers) -> Codes: ...
def cluster_means(
    values: Floats, labels: Codes, k: int, replaced: tuple[Ints, Floats] | None, workers: Workers
) -> Floats: ...
def synthetic_rows(
    plan: object, index: int, workers: Workers
) -> tuple[NDArray[np.uintp], Floats]: ...
def f_statistics(
    values: Floats,
    labels: Codes,
    centres: Floats,
    frame: object,
    workers: Workers,
) -> Floats: ...
def prepare_refits(
    plan: object, refit: object, workers: Workers
) -> tuple[Floats, NDArray[np.float32] | None]: ...
def jackstraw_null(
    plan: object, refit: object, start: int, stop: int, workers: Workers
) -> tuple[Floats, Codes, Codes, Floats]: ...
def shuffle_lines(lines: Floats, seed: int, workers: Workers) -> None: ...
def scatter_lines(
    starts: Ints, positions: object, length: int, seed: int, workers: Workers
) -> None: ...
def transpose_sparse(
    matrix: object, starts: Ints, positions: NDArray[np.int32], values: Floats, workers: Workers
) -> None: ...
def add_lower_gram(matrix: object, transpose: object, out: Floats, workers: Workers) -> None: ...
def fit_entries(
    matrix: object, of_lines: Floats, of_positions: Floats, out: Floats, workers: Workers
) -> None: ...
def flipped_product(
    layout: object,
    values: object,
    signs: object,
    combines: bool,
    vectors: Floats,
    out: Floats,
    workers: Workers,
) -> None: ...
def swap_columns(
    eigenvalues: Floats,
    removed: Floats,
    added: Floats,
    probes: Floats,
    matching: tuple[list[bool], float],
    out: Floats,
    workers: Workers,
) -> None: ...

CLOUD_TAIL: float
FOLDS: int
PROFILE_BINS: int
REACH: float
VALLEY_LOOKS: int

def robust_centres(values: Floats, members: list[Codes], workers: Workers) -> Floats: ...
def valleys(
    values: Floats,
    members: list[tuple[Codes, Codes]],
    centres: Floats,
    pairs: list[list[int]],
    workers: Workers,
) -> tuple[Floats, Ints]: ...
def remoteness(
    values: Floats, fitted: Codes, labels: Codes, k: int, workers: Workers
) -> Floats: ...

@final
class Adjacency:
    def pairs(self, centres: Floats, workers: Workers) -> NDArray[np.uintp]: ...

@final
class Lines:
    def __new__(
        cls,
        values: Floats,
        labels: Codes,
        k: int,
        pairs: list[tuple[list[int], bool]],
        reach: float,
        workers: Workers,
    ) -> Lines: ...
    def steps(self) -> Floats: ...
    def judge(
        self, values: Floats, extent: float, workers: Workers
    ) -> tuple[Floats, Floats, Floats, Codes, Bools]: ...
    def draw(
        self, values: Floats, donors: Codes, seed: int, workers: Workers
    ) -> tuple[Codes, Floats]: ...
    def place_synthetic(
        self,
        values: Floats,
        donors: Codes,
        moves: tuple[Codes, Floats],
        refitted: Codes,
        workers: Workers,
    ) -> tuple[Codes, Floats]: ...

def sum_ranks(matrix: object, design: object, out: Floats, workers: Workers) -> None: ...
def has_distinct_positions(
    starts: Ints, positions: object, length: int, workers: Workers
) -> bool: ...
