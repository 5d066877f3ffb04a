"""The average baseline: a non-member is the midpoint of the clusters, plus noise."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import expit

from ..._engine.types import Codes, Floats, Ints
from ..plan import Frame
from .islands import find_islands

_MAX_ROWS = 2**15
_MAX_CELLS = 2**20
_MIN_ROWS = 1000
_MIN_WHOLE_ROWS = 100
# A cluster with a smaller share of the rows may be a few outliers, and counts for less.
_FULL_VOTE = 0.05
# Non-members pull a small cluster's centre inwards, so the true midpoint lies farther out.
_OVERSHOOT = 1.5
_FEWEST_ROWS = 5
_EM_STEPS = 30
_MAX_PRIOR_FREEDOM = 10


@dataclass(frozen=True)
class Average:
    """The average baseline of one stratum, estimated from the rows numbered `sample`."""

    sample: Ints
    frame: Frame
    #: Columns × rows: the midpoint plus each sampled row's noise.
    donors: Floats
    #: Whether synthetic rows take a donor's values together, instead of column by column.
    whole_rows: bool
    #: For each cluster, the number of clusters on its island.
    slices: Ints
    #: The share of rows that seem to lie around the midpoint of several islands.
    stray_share: float


def estimate_average(
    values: Floats,
    codes: Codes,
    members: Ints,
    covariates: Floats,
    k: int,
    rng: np.random.Generator,
) -> Average:
    """Estimate the midpoint and the noise from the rows numbered `members`."""
    budget = min(_MAX_CELLS // values.shape[1], _MAX_ROWS)
    limit = max(_MIN_ROWS, min(budget, 4 * budget * len(members) // len(values)))
    if len(members) > limit:
        members = np.sort(rng.choice(members, limit, replace=False, shuffle=False))
    rows = values[members]
    non_negative = rows.min() >= 0
    first = rows[0].copy()
    rows -= first  # exactly zero in a constant column
    shift = rows.mean(axis=0)
    rows -= shift
    present, labels = np.unique(codes[members], return_inverse=True)
    centres = group_means(rows, labels)
    islands = find_islands(rows, labels, centres, rng)
    total = _spread(rows)

    midpoint, n_islands = np.zeros_like(shift), int(islands.max()) + 1
    spread, stray_share, whole_rows = total, 0.0, False
    if n_islands > 1:
        means, parts = _place_midpoint(rows, labels, centres, islands, total, rng)
        midpoint, stray_share = means[-1], float(np.mean(parts == n_islands))
        rows -= means[parts]
        # A column that differs only between islands gets a large weight, not an infinite one.
        spread = np.maximum(_spread(rows), 1e-6 * total)
    origin, weights = first + shift + midpoint, _inverse(spread)

    level = np.ones_like(origin)
    own_terms = [level] if n_islands == 1 or _rows_vary_along(level, rows, weights) else []
    spare = np.count_nonzero(weights) - covariates.shape[1] - 3
    if non_negative and spare > 0 and _rows_vary_along(origin, rows, weights):
        own_terms.append(origin)
    if n_islands > 1 and len(rows) >= _MIN_WHOLE_ROWS:
        # Whole rows of noise carry their correlations, level and depth with them. They also carry
        # the differences within an island, so those must be small beside the ones between islands.
        within, between = (
            np.bincount(labels) @ (offsets * weights) ** 2
            for offsets in (centres - means[islands], means[islands])
        )
        whole_rows = bool(between.sum() > 2 * within.sum()) and (
            bool(own_terms) or _rows_vary_along(means[:-1] - midpoint, rows, weights)
        )
    terms = np.column_stack([covariates, *([] if whole_rows else own_terms)])
    frame = Frame.of(origin, weights, terms, _prior_freedom(rows, weights))
    slices = np.ones(k, dtype=np.int64)
    slices[present] = np.bincount(islands)[islands]
    rows += origin
    if n_islands == 1:
        # Without a valley, non-members may be noise around the mean, or lie midway between real
        # clusters of unequal size. Synthetic rows from there fit better, so they cover both.
        votes = np.minimum(np.bincount(labels), _FULL_VOTE * len(rows))
        rows += _OVERSHOOT * votes @ centres / votes.sum()
    return Average(members, frame, rows.T, whole_rows, slices, stray_share)


def group_means(rows: Floats, labels: Ints, weights: Floats | None = None) -> Floats:
    weights = np.ones(len(rows)) if weights is None else weights
    shares = weights / np.bincount(labels, weights)[labels]
    return np.asarray(sparse.csc_array((shares, labels, np.arange(len(rows) + 1))) @ rows)


def _spread(rows: Floats) -> Floats:
    spread: Floats = np.sqrt(np.einsum("ij,ij->j", rows, rows) / len(rows))
    return spread


def _inverse(values: Floats) -> Floats:
    """Zero for a constant column, which so takes no part."""
    inverse: Floats = np.divide(1, values, out=np.zeros_like(values), where=values > 0)
    return inverse


def _rows_vary_along(directions: Floats, noise: Floats, weights: Floats) -> bool:
    """Whether the noise varies more, or less, in any of these directions than independent columns
    would. Rows that have a level or depth of their own do, and so do rows normalized to have none.
    """
    units = np.atleast_2d(directions) * weights
    units = units[units.any(axis=1)]
    units /= np.abs(units).max(axis=1, keepdims=True)
    along = noise @ (units * weights).T
    ratios = np.mean(along**2, axis=0) / (units**2).sum(axis=1)
    return bool((np.abs(ratios - 1) > 3 * np.sqrt(2 / len(noise))).any())


def _prior_freedom(noise: Floats, weights: Floats) -> float:
    """How far one noise scale holds for all rows, as in a moderated F (Smyth 2004).

    A few columns say little about a row's own scale, so borrowing the common one adds much power.
    But if rows differ in scale, the sizes of their values are correlated between columns.
    """
    columns = np.flatnonzero(weights)[:50]
    sizes = np.minimum(np.abs(noise[:4000, columns] * weights[columns]), 3)
    if len(columns) < 2 or (separate := sizes.var(axis=0).sum()) == 0:
        return 0
    correlation = (sizes.sum(axis=1).var() / separate - 1) / (len(columns) - 1)
    # With d degrees of freedom, the scales' squared coefficient of variation is about 1 / 2d, and
    # that of a Gaussian's size is π/2 − 1.
    freedom = (1 / max(correlation, 1e-6) - np.pi / 2) / (np.pi - 2)
    return float(np.clip(freedom, 0, _MAX_PRIOR_FREEDOM))


def _place_midpoint(
    rows: Floats,
    labels: Ints,
    centres: Floats,
    islands: Ints,
    total: Floats,
    rng: np.random.Generator,
) -> tuple[Floats, Ints]:
    """The islands' means with the midpoint after them, and the one that each row is noise around.

    Non-members sit in the clusters, where they pull the centres inwards and widen the noise. So
    fit a Gaussian mixture of the clusters and the midpoint, and draw each row's part from it.
    """
    n, sizes, floor = len(rows), np.bincount(labels), 1e-12 * total**2
    shares = _midpoint_shares(
        centres, sizes, islands, np.maximum(total**2 - sizes @ centres**2 / n, floor)
    )
    stray, n_stray = np.zeros(n), 0.1 * n
    for _ in range(_EM_STEPS):
        midpoint, held = shares @ centres, np.bincount(labels, 1 - stray)
        # The rows sum to zero, so the strays sum to minus the rest.
        explained = held @ centres**2 - 2 * midpoint * (held @ centres) - stray.sum() * midpoint**2
        variance = np.maximum(total**2 - explained / n, floor)
        slopes = (centres - midpoint) * _inverse(variance)
        intercepts = np.log(held / n_stray) - ((centres + midpoint) * slopes).sum(axis=1) / 2
        odds = (rows @ slopes.T)[np.arange(n), labels] + intercepts[labels]
        before, stray = stray, np.minimum(expit(-odds), 1 - 1e-9)
        n_stray = max(stray.sum(), 1e-9)
        centres = group_means(rows, labels, 1 - stray)
        if (np.bincount(labels, np.abs(stray - before)) < 0.004 * sizes).all():
            break
    midpoint, held = shares @ centres, np.bincount(labels, 1 - stray)
    means = group_means(centres, islands, held.astype(np.float64))
    parts = np.where(rng.random(n) < stray, len(means), islands[labels])
    return np.vstack([means, midpoint]), parts


def _midpoint_shares(centres: Floats, sizes: Ints, islands: Ints, variance: Floats) -> Floats:
    """Each cluster counts once, but slices of one cloud count once together, and outliers not."""
    from scipy.spatial.distance import cdist

    scaled = centres[:, variance > 0] / np.sqrt(variance[variance > 0])
    # The halves of a Gaussian lie 2.65 of their own standard deviations apart.
    alike = (cdist(scaled, scaled) < 3.2) & (islands == islands[:, None])
    shares: Floats = (sizes >= min(_FEWEST_ROWS, sizes.max())) / alike.sum(axis=1)
    shares /= shares.sum()
    return shares
