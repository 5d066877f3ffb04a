"""The classical null models, which know nothing of clusters."""

from dataclasses import dataclass
from functools import partial

from .._engine.inputs import Table
from .._engine.options import check_count
from .._engine.run import Run
from .._engine.types import Floats, Ints
from .base import NullModel
from .sampler import Sampler, on_columns
from .shuffle import ShuffleSampler


@dataclass(frozen=True)
class Permutation(NullModel):
    """Shuffles the values of the data.

    The default says that the columns are independent. Clusters alone are enough to reject that; to
    allow for them, use `WithinClusters`.

    Parameters
    ----------
    axis : {0, 1, None}, default 0
        Whether to shuffle within each column (0), within each row (1), or across the whole matrix
        (None). The last two also say that all columns have one distribution, and so one unit.

    Examples
    --------
    >>> import nullstraw as ns
    >>> X = ns.datasets.glass()
    >>> sample = ns.Permutation().sample(X, 1, rng=0)[0]
    >>> sorted(sample[:, 0]) == sorted(X["RI"])
    True
    """

    axis: int | None = 0

    def __post_init__(self) -> None:
        if self.axis is not None:
            check_count("axis (0, 1 or None)", self.axis, low=0, high=1)

    @property
    def takes_one_row(self) -> bool:
        return self.axis != 0

    def prepare(self, table: Table[Floats], columns: Ints | None, run: Run) -> Sampler:
        return on_columns(table.values, columns, partial(ShuffleSampler, run=run, axis=self.axis))
