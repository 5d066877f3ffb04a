"""Finds the clusters inside which columns are independent, by splitting one at a time.

Any correlation can be imitated by enough clusters, so the search needs a rule for when to stop.
A cluster that is left out makes false findings, and a spare one only costs power. Dependence
among three or more columns is therefore taken for clusters on slight evidence. Dependence between
just two columns is left to be found, unless clusters describe it better than a correlation does.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from .._engine.memory import require_memory
from .._engine.run import Run
from .._engine.types import Bools, Floats, Ints
from .tilted_mixture import FLEXIBLE, PLAIN, Fit, Terms, improve

# Gains in log likelihood for each parameter of a cluster. Splitting noise gains a little under 1.
_CLEAR = 1.5
_FAIR = 1.0
_SLIGHT = 0.7
_FEWEST_ROWS_TO_SPLIT = 4
# In standard deviations. Cutting a Gaussian in two gives 2.7, and a uniform 3.5.
_HUMP_SEPARATION = 3.8
_FEWEST_ROWS_IN_HUMP = 10
_POWER_STEPS = 30
_TRIES = 2
_MANY_CLUSTERS = 8
_PAIR_COLUMNS = 16
_SURVEYED_COLUMNS = 200


@dataclass(frozen=True)
class _Split:
    """The direction in which the columns are most dependent inside one cluster."""

    cluster: int
    rows: Ints
    scores: Floats
    promise: float
    columns: Ints  # those that it leans on most


@dataclass(frozen=True)
class _Trial:
    """A fit with one more cluster, and the correlated pair that could stand in for it."""

    fit: Fit
    evidence: float  # its gain for each parameter, beyond what one pair accounts for
    pair: tuple[int, int]
    pair_gain: float


def class_chances(
    values: Floats, k: int | None, max_k: int, run: Run, outcome: Ints | None = None
) -> Floats:
    """Each row's posterior chance of being in each of `k` clusters; None chooses k.

    An `outcome` joins the last fit only, so it sharpens the clusters but adds none.
    """
    varying = np.ptp(values, axis=0) > 0
    if varying.sum() < 2 or (k or max_k) == 1:
        return np.ones((len(values), 1))
    most = min(k or max_k, len(values))
    require_memory(
        8 * (12 * values.size + 4 * most * len(values) + (400 * most + 3000) * values.shape[1]),
        f"fitting up to {most} clusters",
        "pass labels, fewer clusters or fewer columns",
    )
    search = _Search(values.T[varying], run.generator())
    while len(search.fit.chances) < most and search.step(forced=k is not None):
        pass
    # Among many clusters some stay merged, and a spare costs little: it touches few rows.
    if (n_found := len(search.fit.chances)) >= _MANY_CLUSTERS:
        for _ in range(min(n_found // 3, most - n_found)):
            search.step(forced=True)
    if len(search.fit.chances) == 1:
        return np.ones((len(values), 1))
    fit = improve(search.terms, search.fit, n_steps=100, floor=search.floor / 10, outcome=outcome)
    return fit.chances.T


class _Search:
    def __init__(self, columns: Floats, rng: np.random.Generator) -> None:
        self.columns, self.rng = columns, rng
        self.terms = Terms.of(columns)
        self.fit = Fit.single(self.terms)
        # One column of each correlated pair is left out of the search for splits.
        self.free = np.ones(len(columns), dtype=bool)

    @property
    def n_parameters(self) -> int:
        """What one more cluster costs, with the plain terms."""
        return len(self.columns) * PLAIN + 1

    @property
    def floor(self) -> float:
        return self.terms.by_row[:, :, 0].size / 200

    def step(self, *, forced: bool) -> bool:
        """Add a cluster or a pair. False ends the search."""
        members = self._draw_members()
        bic_penalty = self.n_parameters * math.log(self.columns.shape[1]) / 2
        trials = []
        for split in self._splits(members)[:_TRIES]:
            trials.append(trial := self._try(split))
            by_bic = trial.fit.gain - self.fit.gain > bic_penalty
            if trial.evidence > (_SLIGHT if by_bic else _CLEAR):
                return self._accept(trial.fit)
        if (cut := _clearest_gap(self.columns, members)) is not None:
            return self._accept(self._cut(*cut))
        if not trials:
            return False
        best = max(trials, key=lambda trial: trial.evidence)
        widespread = best.evidence > _SLIGHT and self._is_dependence_widespread(members)
        if forced or (widespread and best.evidence > _FAIR):
            return self._accept(best.fit)
        paired = max(trials, key=lambda trial: trial.pair_gain)
        if paired.pair_gain > self._least_pair_gain:
            self.free[paired.pair[1]] = False
            return self._accept(replace(self.fit, pairs=(*self.fit.pairs, paired.pair)))
        if widespread:
            return self._accept(best.fit)
        if best.evidence > _SLIGHT:
            self.fit = best.fit  # a spare, in case it is real but too faint to be sure of
        return False

    @property
    def _least_pair_gain(self) -> float:
        """Among p columns of noise, the best pair gains about 2 log p. With few rows, even plain
        clusters can pass for a pair, so the margin above that is wider."""
        n_columns, n_rows = self.columns.shape
        return 2 * math.log(n_columns) + min(8, max(3, 4000 / n_rows))

    def _draw_members(self) -> dict[int, Ints]:
        """The rows of each cluster that could be split."""
        # Drawn labels leave no dependence behind if the fit is right. The likeliest ones would.
        below = self.fit.chances.cumsum(axis=0)[:-1]
        labels = (below < self.rng.random(below.shape[1])).sum(axis=0)
        large = np.flatnonzero(np.bincount(labels) >= _FEWEST_ROWS_TO_SPLIT)
        return {int(cluster): np.flatnonzero(labels == cluster) for cluster in large}

    def _is_dependence_widespread(self, members: dict[int, Ints]) -> bool:
        """Many small clusters each give weak evidence, which adds up over clusters and pairs."""
        residuals = [
            _whiten(self.terms.by_row[:_SURVEYED_COLUMNS, :PLAIN].take(rows, axis=2))[:, 0]
            for rows in members.values()
        ]
        products = sum(block @ block.T for block in residuals)
        squares = np.triu(products, 1) ** 2 / sum(map(len, members.values()))
        # Lone pairs are no sign of clusters: set aside each column's strongest partner.
        strongest = (squares + squares.T).max(axis=0)
        lone = (squares > 9) & (squares >= strongest) & (squares >= strongest[:, None])
        n_pairs = math.comb(len(squares), 2) - lone.sum()
        return bool(squares[~lone].sum() > n_pairs + 2.5 * np.sqrt(2 * n_pairs))

    def _splits(self, members: dict[int, Ints]) -> list[_Split]:
        """The best split of each cluster, the most promising first."""
        splits = []
        for cluster, rows in members.items() if self.free.sum() >= 2 else ():
            residuals = _whiten(self.terms.by_row[:, :PLAIN].take(rows, axis=2))
            residuals[~self.free] = 0
            matrix = residuals.reshape(-1, len(rows))
            direction = _leading_direction(matrix, self.rng)
            scores = direction @ matrix
            variance = max(1, float(np.mean(scores**2)))
            promise = len(rows) * (variance - 1 - np.log(variance))
            loads = np.where(self.free, (direction.reshape(-1, PLAIN) ** 2).sum(axis=1), -1)
            columns = np.argsort(-loads, kind="stable")[: min(_PAIR_COLUMNS, self.free.sum())]
            splits.append(_Split(cluster, rows, scores, promise, columns))
        return sorted(splits, key=lambda split: -split.promise)

    def _try(self, split: _Split) -> _Trial:
        side = np.full(self.columns.shape[1], 0.5)
        side[split.rows] = (1 + np.tanh(split.scores)) / 2
        start = _divide(self.fit, split.cluster, side)
        fit = improve(self.terms, start, n_steps=60, floor=self.floor, share=0.003)
        before, after = (_pair_gains(self.terms, f, split.columns) for f in (self.fit, fit))
        beyond_pair = fit.gain - self.fit.gain - (before - after).max()
        # A flexible term gains about a half by chance. In a large cluster it gains more, by making
        # up for shapes that the terms fit imperfectly.
        n_flexible = len(self.columns) * (self.terms.by_row.shape[1] - PLAIN)
        beyond_pair -= n_flexible * min(1.6, 0.5 + len(split.rows) / 800)
        a, b = split.columns[list(np.unravel_index(before.argmax(), before.shape))]
        return _Trial(fit, beyond_pair / self.n_parameters, (int(a), int(b)), before.max())

    def _cut(self, cluster: int, above: Bools) -> Fit:
        """The mixture cannot see a gap in a single column, so the two sides are barred."""
        fit = _divide(self.fit, cluster, above.astype(np.float64))
        fit.barred[cluster] |= ~above
        fit.barred[-1] |= above
        return fit

    def _accept(self, fit: Fit) -> bool:
        """Converge, and take up the flexible terms if they gain more than their number."""
        self.fit = improve(self.terms, fit, n_steps=30, floor=self.floor)
        k = len(fit.chances)
        if self.terms.by_row.shape[1] == PLAIN and 2 <= k <= 4:
            flexible = self.terms.using(FLEXIBLE)
            richer = improve(flexible, self.fit, n_steps=20, floor=3 * self.floor)
            if richer.gain - self.fit.gain > (FLEXIBLE - PLAIN) * len(self.columns) * (k - 1):
                self.terms, self.fit = flexible, richer
        return True


def _leading_direction(matrix: Floats, rng: np.random.Generator) -> Floats:
    """Roughly the first left singular vector. EM does the rest."""
    gram = matrix @ matrix.T if len(matrix) <= min(matrix.shape[1], 8 * _POWER_STEPS) else None
    direction = rng.normal(size=len(matrix))
    for _ in range(_POWER_STEPS):
        direction = matrix @ (direction @ matrix) if gram is None else gram @ direction
        direction /= np.linalg.norm(direction) + 1e-300
    return direction


def _clearest_gap(columns: Floats, members: dict[int, Ints]) -> tuple[int, Bools] | None:
    """A cluster in which one column has two distinct humps, and which rows are in the upper."""
    found, clearest = None, 0.0
    for cluster, rows in members.items():
        if len(rows) < 2 * _FEWEST_ROWS_IN_HUMP:
            continue
        for column in columns:
            clarity, edge = _gap(np.sort(column[rows]))
            if clarity > clearest:
                found, clearest = (cluster, column > edge), clarity
    return found


def _gap(ordered: Floats) -> tuple[float, float]:
    """How far the best split in two is beyond what one hump could give, and where it is."""
    n, centred = len(ordered), ordered - ordered.mean()
    sizes = np.arange(_FEWEST_ROWS_IN_HUMP, n - _FEWEST_ROWS_IN_HUMP + 1)
    size = sizes[np.argmax(centred.cumsum()[sizes - 1] ** 2 / (sizes * (n - sizes)))]
    low, high = centred[:size], centred[size:]
    narrow, wide = sorted([low.std(), high.std()])
    # A spike, such as the zeros of a count, is no hump.
    if narrow <= wide / 5 or low[0] == low[-1] or high[0] == high[-1]:
        return 0.0, 0.0
    separation = 2 * (high.mean() - low.mean()) / (narrow + wide)
    return separation - _HUMP_SEPARATION - 6 / np.sqrt(min(size, n - size)), ordered[size - 1]


def _whiten(terms: Floats) -> Floats:
    """Make each column's two terms uncorrelated and of unit variance, in place."""
    terms -= terms.mean(axis=2, keepdims=True)
    location, spread = terms[:, 0], terms[:, 1]
    location /= np.sqrt(np.mean(location**2, axis=1, keepdims=True) + 1e-6)
    spread -= location * np.mean(location * spread, axis=1, keepdims=True)
    spread /= np.sqrt(np.mean(spread**2, axis=1, keepdims=True) + 1e-3)
    return terms


def _divide(fit: Fit, cluster: int, side: Floats) -> Fit:
    """Each row keeps the share `side` of its chance in `cluster`; a new one gets the rest."""
    order = [*range(len(fit.chances)), cluster]
    chances, slopes = fit.chances[order], fit.slopes[:, order]
    chances[cluster] *= side
    chances[-1] *= 1 - side
    slopes[:, [cluster, -1], 0] -= np.log(2)
    return replace(fit, chances=chances, slopes=slopes, barred=fit.barred[order])


def _pair_gains(terms: Terms, fit: Fit, columns: Ints) -> Floats:
    """For each pair, the log likelihood that a correlation inside each cluster would add."""
    locations = terms.by_row[columns, 0]
    gains = np.zeros((len(columns), len(columns)))
    for weights in fit.chances:
        size = weights.sum() + 1e-9
        centred = locations - (locations @ weights)[:, None] / size
        products = (centred * weights) @ centred.T
        squares = products.diagonal() + 1e-6 * size
        gains -= (size * np.log1p(-(products**2) / np.outer(squares, squares)) + 1) / 2
    np.fill_diagonal(gains, 0)
    return gains
