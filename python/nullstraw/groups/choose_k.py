"""How many clusters? K-means for each number, scored by silhouette, gap or slope statistics."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from .._engine.figures import ACCENT, OBSERVED, new_figure
from .._engine.inputs import as_table
from .._engine.memory import require_memory
from .._engine.options import check_choice, check_count
from .._engine.result import Result
from .._engine.run import Run
from .._engine.threads import single_threaded_libraries
from .._engine.types import Floats, Ints, MatrixLike, Rng
from .._engine.workers import Workers
from ..clustering.distinct import count_distinct_rows
from ..clustering.kmeans import fit_kmeans
from .split import split_test

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_K = 200
# All pairs of this many rows take a fraction of a second, and give a silhouette to about 0.003.
_ROWS_FOR_SILHOUETTE = 4000
_ROWS_FOR_FIT = 20_000
_ROWS_FOR_GAP = 4000
_REFERENCE_STARTS = 2
_CLEAR_JUMP = 4
_STRIP = 128


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class KResult(Result):
    """What `choose_k` found.

    Attributes
    ----------
    k : int
        The chosen number of clusters.
    scores : pandas.Series
        The score of each number that was tried, indexed by that number.
    standard_error : ndarray
        The standard error of each score.
    settings : dict
        The options of the call. With `rng=seed`, they repeat it.
    seed : int
        The seed that was used.
    """

    k: int
    scores: "pd.Series[float]"
    standard_error: Floats

    def summary(self) -> str:
        method = self.settings["method"]
        if self.k == 1 and method != "gap":
            return (
                "k = 1: neither the split test nor the gap statistic finds more than one cluster."
            )
        text = f"k = {self.k} by the {method} statistic ({self.scores[self.k]:.3g})."
        if self.k == self.settings["max_k"]:
            text += " That is the largest k tried, so a larger max_k may do better."
        return text

    def to_frame(self) -> pd.DataFrame:
        return self.scores.to_frame().assign(standard_error=self.standard_error)

    def plot(self) -> "Figure":
        """The score of each number of clusters, with the chosen one marked.

        Returns
        -------
        matplotlib.figure.Figure
            The figure. Drawing it needs the `plot` extra.
        """
        figure, axes = new_figure(figsize=(5.5, 3.6))
        axis, method = axes[0, 0], self.settings["method"]
        axis.errorbar(self.scores.index, self.scores, self.standard_error, fmt="o-", color=ACCENT)
        axis.plot(self.k, self.scores[self.k], "o", color=OBSERVED, markersize=11, zorder=3)
        axis.set(xlabel="number of clusters", ylabel=f"{method} statistic", title=f"k = {self.k}")
        axis.locator_params(axis="x", integer=True)
        return figure


@single_threaded_libraries()
def choose_k(
    X: MatrixLike,
    *,
    max_k: int = 10,
    method: str = "silhouette",
    n_resamples: int = 20,
    rng: Rng = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> KResult:
    """Choose the number of k-means clusters.

    Where scores lie within a standard error of each other, the smaller number is chosen. The
    silhouette and the slope have no score for one cluster, so with them the answer is 1 if
    `split_test` joins all of their best clusters and the gap statistic also chooses 1.

    Parameters
    ----------
    X : array-like, data frame or sparse matrix
        The data, as rows × columns. Columns are used as they are, without scaling.
    max_k : int, default 10
        The largest number to try, from 2 to 200.
    method : {"silhouette", "slope", "gap"}, default "silhouette"
        "silhouette" takes the k at which rows lie nearest to their own cluster, relative to the
        next. "slope" takes the k after which a high silhouette drops most. "gap" compares the
        spread within clusters with that in uniform data.
    n_resamples : int, default 20
        The number of uniform data sets for the gap statistic.
    rng : int or numpy.random.Generator, optional
        The seed. By default a new one is drawn, and kept in the result's `seed`.
    n_jobs : int, optional
        The number of threads, which never changes the result. By default, one for each core.
    progress : bool, optional
        Whether to show a progress bar. By default, long runs show one in a terminal or notebook.

    Returns
    -------
    KResult
        The chosen number, as `k`, and the score of every number that was tried.

    References
    ----------
    P. J. Rousseeuw, "Silhouettes: a graphical aid to the interpretation and validation of cluster
    analysis", Journal of Computational and Applied Mathematics 20, 1987.

    R. Tibshirani, G. Walther and T. Hastie, "Estimating the number of clusters in a data set via
    the gap statistic", Journal of the Royal Statistical Society B 63(2), 2001.

    A. Fujita, D. Y. Takahashi and A. G. Patriota, "A non-parametric method to estimate the number
    of clusters", Computational Statistics & Data Analysis 73, 2014.

    Examples
    --------
    >>> import nullstraw as ns
    >>> cars = ns.datasets.mtcars().drop(columns=["vs", "am"])
    >>> ns.choose_k((cars - cars.mean()) / cars.std(), rng=0).k
    2
    """
    run = Run.start(rng, n_jobs, progress)
    values = as_table(X, min_rows=3).values
    max_k = check_count("max_k", max_k, low=2, high=MAX_K)
    method = check_choice("method", method, ("silhouette", "gap", "slope"))
    n_resamples = check_count("n_resamples", n_resamples, low=2)
    require_memory(16 * n_resamples * max_k, "the reference values", "lower n_resamples")

    most_rows = max(_ROWS_FOR_GAP if method == "gap" else _ROWS_FOR_FIT, 100 * max_k)
    sample = values[run.generator(0).permutation(len(values))[:most_rows]]
    sample -= sample[0].copy()
    sample -= sample.mean(axis=0)
    n_distinct = count_distinct_rows(sample, up_to=max_k + 2)
    if n_distinct < 2:
        raise ValueError("the rows of X are all the same, so there is nothing to cluster")
    if sample.shape[1] > len(sample):  # the same distances, in fewer columns
        sample = np.asarray(np.linalg.qr(sample.T, mode="r")).T.copy()
    # The slope and the gap judge each k against the next.
    last = min(max_k + (method != "silhouette"), n_distinct, len(sample) - 1)
    fits = _Fits(sample, np.arange(2, last + 1), run.child(1))
    found = run.map(fits, last - 1, label="choosing k", batch_size=1)
    labels, inertias = zip(*found, strict=True)

    if method == "gap":
        scores, errors = _gaps(sample, np.array(inertias), n_resamples, run.child(2))
        least, chosen = 1, _best_gap(scores, errors, max_k)
    else:
        scores, errors = _silhouettes(sample, labels, run)
        if method == "slope":
            scores, errors = _slopes(scores, errors)
        least, chosen = 2, _first_near_best(scores[: max_k - 1], errors)
        if _is_one_cloud(sample, labels[chosen], max_k, n_resamples, run.child(3)):
            # A row with no other cluster has a silhouette of 0.
            least, chosen, scores, errors = 1, 0, np.append(0, scores), np.append(0, errors)
    candidates = pd.RangeIndex(least, min(last, max_k) + 1, name="k")
    return KResult(
        k=least + chosen,
        scores=pd.Series(scores[: len(candidates)], index=candidates, name="score"),
        standard_error=errors[: len(candidates)],
        settings={"max_k": max_k, "method": method, "n_resamples": n_resamples},
        seed=run.seed,
    )


def _is_one_cloud(sample: Floats, labels: Ints, max_k: int, n_resamples: int, run: Run) -> bool:
    """Both must say so: a valley needs many rows to show, and the gap overlooks small clusters."""
    options: dict[str, Any] = {
        "rng": run.generator(),
        "n_jobs": run.n_jobs,
        "progress": run.progress,
    }
    if np.unique(split_test(sample, labels, **options).merged_labels()).size > 1:
        return False
    return choose_k(sample, max_k=max_k, method="gap", n_resamples=n_resamples, **options).k == 1


@dataclass(frozen=True)
class _Fits:
    """A task for `Run.map`, in batches of one: the labels and inertia for one of `ks`."""

    sample: Floats
    ks: Ints
    run: Run

    def __call__(self, batch: range, workers: Workers) -> tuple[Ints, float]:
        k = int(self.ks[batch.start])
        labels, _, inertia = fit_kmeans(self.sample, k, self.run.kernel_seed(k), workers)
        workers.advance(1)
        return labels, inertia


def _silhouettes(sample: Floats, labelings: tuple[Ints, ...], run: Run) -> tuple[Floats, Floats]:
    """Each labelling's mean silhouette and its error, among the first rows of a shuffled sample."""
    rows = sample[: max(_ROWS_FOR_SILHOUETTE, 40 * len(labelings))]
    task = _Silhouettes.of(rows, [labels[: len(rows)] for labels in labelings])
    widths = np.hstack(list(run.map(task, len(rows), label="silhouettes", batch_size=_STRIP)))
    return widths.mean(axis=1), widths.std(axis=1, ddof=1) / np.sqrt(len(rows))


def _slopes(silhouettes: Floats, errors: Floats) -> tuple[Floats, Floats]:
    """Each silhouette times its drop to the next one. The last has nothing to drop to."""
    weights = silhouettes.clip(0)
    drops = silhouettes - np.append(silhouettes[1:], silhouettes[-1])
    return weights * drops, weights * np.hypot(errors, np.append(errors[1:], errors[-1]))


def _first_near_best(scores: Floats, errors: Floats) -> int:
    best = scores.argmax()
    return int(np.argmax(scores >= scores[best] - errors[best]))


@dataclass(frozen=True)
class _Silhouettes:
    """A task for `Run.map`: the silhouettes of a strip of rows under each labelling.

    Distances are computed once for all of them. `membership` marks the rows of every cluster of
    every labelling, and `owners` (labellings × rows) says which of its lines holds each row.
    """

    rows: Floats
    squares: Floats
    membership: "sparse.csr_array[np.float64]"
    owners: Ints
    starts: Ints

    @classmethod
    def of(cls, rows: Floats, labelings: list[Ints]) -> Self:
        codes = np.array([np.unique(labels, return_inverse=True)[1] for labels in labelings])
        starts = np.append(0, np.cumsum(codes.max(axis=1) + 1)[:-1])
        owners = codes + starts[:, None]
        where = owners.ravel(), np.tile(np.arange(len(rows)), len(codes))
        membership = sparse.csr_array((np.ones(owners.size), where))
        return cls(rows, np.vecdot(rows, rows), membership, owners, starts)

    def __call__(self, batch: range, workers: Workers) -> Floats:
        strip, each = slice(batch.start, batch.stop), np.arange(len(batch))
        distances = self.rows @ (-2 * self.rows[strip].T)
        distances += self.squares[:, None]
        distances += self.squares[strip]
        distances[batch, each] = 0
        totals = self.membership @ np.sqrt(distances.clip(0, out=distances), out=distances)
        sizes, own = np.diff(self.membership.indptr), self.owners[:, strip]
        within = totals[own, each] / np.maximum(1, sizes[own] - 1)
        totals[own, each] = np.inf
        between = np.minimum.reduceat(totals / sizes[:, None], self.starts)
        # A row that is alone in its cluster, or has no other cluster, counts as 0.
        defined = (sizes[own] > 1) & (between < np.inf)
        between = np.where(defined, between, within)
        workers.advance(len(batch))
        widths: Floats = (between - within) / (np.maximum(between, within) + 1e-300)
        return widths


def _gaps(sample: Floats, inertias: Floats, n_resamples: int, run: Run) -> tuple[Floats, Floats]:
    """The gap statistic and its standard error, for k from 1."""
    _, directions = np.linalg.eigh(sample.T @ sample)
    sides = np.ptp(sample @ directions, axis=0)
    task = _UniformBoxes(len(sample), sides[sides > 1e-7 * sides.max()], inertias.size + 1, run)
    reference = np.concatenate(list(run.map(task, n_resamples, label="gap statistic")))
    total = float(np.vdot(sample, sample))
    observed = np.log(np.maximum(np.append(total, inertias), 1e-16 * total))
    return reference.mean(axis=0) - observed, reference.std(axis=0) * np.sqrt(1 + 1 / n_resamples)


@dataclass(frozen=True)
class _UniformBoxes:
    """A task for `Run.map`: log inertias for k from 1, in the box that holds the components."""

    n_rows: int
    sides: Floats
    last: int
    run: Run

    def __call__(self, batch: range, workers: Workers) -> Floats:
        inertias = np.empty((len(batch), self.last))
        for row, index in zip(inertias, batch, strict=True):
            rng = self.run.generator(index)
            box = rng.random((self.n_rows, self.sides.size)) * self.sides
            for k, seed in enumerate(rng.integers(2**63, size=self.last).tolist(), start=1):
                row[k - 1] = fit_kmeans(box, k, seed, workers, n_init=_REFERENCE_STARTS)[2]
            workers.advance(1)
        return np.log(inertias)


def _best_gap(gaps: Floats, errors: Floats, max_k: int) -> int:
    """The first place where the gap stops rising by more than a standard error.

    Many clusters can look like none when cut in two, so a higher stop after a clear jump wins.
    """
    stops = np.append(gaps[:-1] >= gaps[1:] - errors[1:], True)[:max_k]
    jumps = (np.diff(gaps, prepend=np.inf) > _CLEAR_JUMP * errors)[:max_k]
    jumps &= stops
    jumps[stops.argmax() if stops.any() else -1] = True
    return int(np.where(jumps, gaps[:max_k], -np.inf).argmax())
