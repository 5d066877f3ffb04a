"""The protocol that every null model follows."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from .._engine.inputs import Table, as_positions, as_table
from .._engine.memory import require_memory
from .._engine.options import check_count
from .._engine.run import Run
from .._engine.threads import single_threaded_libraries
from .._engine.types import Floats, Ints, MatrixLike, Rng
from .._engine.workers import Workers
from .sampler import Sampler, on_columns

# Small samples are batched up to this many cells, to spread the cost of starting a batch.
_BATCH_CELLS = 2**16
_MOST_SAMPLES = 10**15


class NullModel:
    """A way to make random data sets that keep some properties of the data.

    A null model of your own is a subclass with one method, `draw`. It then has `sample` and
    `stream`, runs in parallel, and works in every test.

    Examples
    --------
    >>> import nullstraw as ns
    >>> class FlipSigns(ns.NullModel):
    ...     def draw(self, X, rng):
    ...         return X * rng.choice([-1, 1], size=X.shape)
    >>> FlipSigns().sample(ns.datasets.glass(), 3, rng=0).shape
    (3, 214, 9)
    """

    @property
    def keeps_covariance(self) -> bool:
        """Whether every sample has the data's covariance, and so its Pearson correlations."""
        return False

    @property
    def takes_signals(self) -> bool:
        """Whether it takes each row for a signal, such as a time series."""
        return False

    @property
    def takes_one_row(self) -> bool:
        """Whether it can randomize a single row."""
        return type(self).prepare is NullModel.prepare

    def draw(self, X: Floats, rng: np.random.Generator) -> Floats:
        """Make one random data set.

        Parameters
        ----------
        X : ndarray
            The data, as a read-only float64 array of rows × columns.
        rng : numpy.random.Generator
            The source of all the randomness, so that a seed repeats the result.

        Returns
        -------
        ndarray
            The random data set, with the shape of `X`.
        """
        if type(self).prepare is NullModel.prepare:
            raise NotImplementedError(f"{type(self).__name__} must define draw(X, rng)")
        sample: Floats = self.sample(X, 1, rng=rng, n_jobs=1, progress=False)[0]
        return sample

    def with_outcome(self, outcome: Ints) -> "NullModel":
        """This null model, for a statistic that compares the rows with these outside labels."""
        return self

    def prepare(self, table: Table[Floats], columns: Ints | None, run: Run) -> Sampler:
        """Do the work that all samples share. Only `columns`, if given, are to be randomized."""
        # `draw` sees the whole table, whichever columns are kept of what it returns.
        return on_columns(table.values, columns, lambda _: _Draws(self, table.values, columns, run))

    def sample(
        self,
        X: MatrixLike,
        n: int,
        *,
        columns: object = None,
        rng: Rng = None,
        n_jobs: int | None = None,
        progress: bool | None = None,
    ) -> Floats:
        """Make `n` random data sets.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix
            The data, as rows × columns. It is never modified.
        n : int
            The number of data sets.
        columns : list of str or int, optional
            The names or positions of the columns to randomize. The others stay as they are.
        rng : int or numpy.random.Generator, optional
            The seed. By default a new one is drawn.
        n_jobs : int, optional
            The number of threads, which never changes the result. By default, one for each core.
        progress : bool, optional
            Whether to show a progress bar. By default, long runs do in a terminal or notebook.

        Returns
        -------
        ndarray
            The data sets, as an array of shape (n, rows, columns).
        """
        (table, shape), n = table_for(self, X), check_count("n", n, high=_MOST_SAMPLES)
        require_memory(8 * n * table.values.size, f"{n:,} samples", "use stream() instead")
        run = Run.start(rng, n_jobs, progress)
        # The output comes first, so that the sampler plans with the memory that is left.
        out = np.empty((n, *table.shape))
        sampler = prepare_sampler(self, table, columns, run)
        size = even_batch_size(sampler, table, n, run)
        batches = run.map(_Fill(sampler, table.shape, out), n, label="sampling", batch_size=size)
        for start, remote in zip(range(0, n, size), batches, strict=True):
            if remote is not None:
                out[start : start + size] = remote
        return out.reshape(n, *shape)

    def stream(
        self,
        X: MatrixLike,
        n: int,
        *,
        columns: object = None,
        rng: Rng = None,
        n_jobs: int | None = None,
        progress: bool | None = None,
    ) -> Iterator[Floats]:
        """Make the same data sets as `sample`, one by one, in bounded memory.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix
            The data, as rows × columns. It is never modified.
        n : int
            The number of data sets.
        columns : list of str or int, optional
            The names or positions of the columns to randomize. The others stay as they are.
        rng : int or numpy.random.Generator, optional
            The seed. By default a new one is drawn.
        n_jobs : int, optional
            The number of threads, which never changes the result. By default, one for each core.
        progress : bool, optional
            Whether to show a progress bar. By default, long runs do in a terminal or notebook.

        Returns
        -------
        iterator of ndarray
            The data sets, each with the shape of `X`.
        """
        (table, shape), n = table_for(self, X), check_count("n", n, high=_MOST_SAMPLES)
        run = Run.start(rng, n_jobs, progress)
        sampler = prepare_sampler(self, table, columns, run)
        size = even_batch_size(sampler, table, n, run)
        batches = run.map(partial(_list_samples, sampler), n, label="sampling", batch_size=size)
        return (sample.reshape(shape) for batch in batches for sample in batch)


def check_null(null: object) -> NullModel:
    if not isinstance(null, NullModel):
        raise TypeError(f"null must be a null model, such as ns.PCARand(); got {null!r}")
    return null


def table_for(null: object, X: MatrixLike) -> tuple[Table[Floats], tuple[int, ...]]:
    """`X` as `null` takes it, and its shape. Where rows are signals, a vector is one row."""
    model = check_null(null)
    is_vector = model.takes_signals and getattr(X, "ndim", None) == 1
    table = as_table(np.atleast_2d(X) if is_vector else X, min_rows=1)
    if table.shape[0] == 1 and not model.takes_one_row:
        raise ValueError(
            f"X is a single row of {table.shape[1]:,} values, and {null!r} needs at least 2 rows. "
            "For one time series, shuffle within the row, as in "
            'ns.InBasis("wavelet", ns.Permutation(axis=1), components="detail 1")'
        )
    return table, table.shape[is_vector:]


@single_threaded_libraries()
def prepare_sampler(null: object, table: Table[Floats], columns: object, run: Run) -> Sampler:
    """Check a user's `null` and `columns`, and fit the null model to the table."""
    positions = None if columns is None else as_positions(columns, table.columns, name="columns")
    return check_null(null).prepare(table, positions, run)


def even_batch_size(sampler: Sampler, table: Table[Floats], n: int, run: Run) -> int:
    """A batch size that suits the sampler, and gives every job an equal share of `n` samples."""
    largest = sampler.batch_size * max(1, _BATCH_CELLS // (sampler.batch_size * table.values.size))
    if n <= sampler.batch_size:
        return n  # one batch gets all the threads
    rounds = -(-n // (largest * run.n_jobs))
    return -(-n // (rounds * run.n_jobs))


def _list_samples(sampler: Sampler, indices: range, workers: Workers) -> list[Floats]:
    samples = []
    for sample in sampler.samples(indices, workers):
        samples.append(sample)
        workers.advance(1)
    return samples


@dataclass(frozen=True)
class _Fill:
    """Writes samples straight into `out`. In another process it has no `out`, and returns them."""

    sampler: Sampler
    shape: tuple[int, int]
    out: Floats | None = None

    def __reduce__(self) -> tuple[type["_Fill"], tuple[Sampler, tuple[int, int]]]:
        return _Fill, (self.sampler, self.shape)

    def __call__(self, indices: range, workers: Workers) -> Floats | None:
        if self.out is None:
            batch = np.empty((len(indices), *self.shape))
        else:
            batch = self.out[indices.start : indices.stop]
        self.sampler.fill(indices, batch, workers)
        workers.advance(len(indices))
        return batch if self.out is None else None


@dataclass(frozen=True)
class _Draws(Sampler):
    """Samples from a null model that defines only `draw`."""

    null: NullModel
    values: Floats
    columns: Ints | None
    run: Run

    def samples(self, indices: range, workers: Workers) -> Iterator[Floats]:
        chosen = slice(None) if self.columns is None else self.columns
        name = f"a sample from {type(self.null).__name__}"
        for index in indices:
            returned = self.null.draw(self.values, self.run.generator(index))
            drawn = as_table(returned, name=name, min_rows=1)
            if drawn.shape != self.values.shape:
                raise ValueError(f"{name} has shape {drawn.shape}, and X has {self.values.shape}")
            yield np.array(drawn.values[:, chosen], order="C")
