"""The average baseline: a non-member is the midpoint of the clusters, plus noise."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import expit

from ..._engine.types import Codes, Floats, Ints
from .islands import find_islands
from .plan import Frame

_MAX_ROWS = 2**15
_MAX_CELLS = 2**20
_MIN_ROWS = 1000
_EM_STEPS = 30


@dataclass(frozen=True)
class Average:
    """The average baseline of one stratum, estimated from the rows numbered `sample`."""

    sample: Ints
    frame: Frame
    #: Columns × rows: the midpoint plus each sampled row's noise.
    donors: Floats
    #: For each cluster, the number of clusters on its island.
    slices: Ints


def estimate_average(
    values: Floats,
    codes: Codes,
    members: Ints,
    covariates: Floats,
    k: int,
    rng: np.random.Generator,
) -> Average:
    """Estimate the midpoint and the noise from the rows numbered `members`."""
    limit = int(np.clip(_MAX_CELLS // values.shape[1], _MIN_ROWS, _MAX_ROWS))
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

    midpoint = np.zeros_like(shift)
    if islands.max() > 0:
        midpoint, anchors = _place_midpoint(rows, labels, centres, islands, total, rng)
        rows -= anchors
    origin = first + shift + midpoint
    # A column that differs only between islands gets a large weight, not an infinite one.
    spread = np.maximum(_spread(rows), 1e-6 * total) if islands.max() > 0 else total
    weights = _inverse(spread)

    terms = [covariates]
    level = np.ones_like(origin)
    if islands.max() == 0 or _rows_vary_along(level, rows, weights):
        terms.append(level[:, None])
    spare = np.count_nonzero(weights) - covariates.shape[1] - 3
    if non_negative and spare > 0 and _rows_vary_along(origin, rows, weights):
        terms.append(origin[:, None])
    slices = np.ones(k, dtype=np.int64)
    slices[present] = np.bincount(islands)[islands]
    rows += origin
    frame = Frame.of(origin, weights, np.hstack(terms))
    return Average(members, frame, rows.T, slices)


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


def _rows_vary_along(direction: Floats, noise: Floats, weights: Floats) -> bool:
    """Whether the noise varies more, or less, in this direction than independent columns would.

    Rows then have a level or depth of their own, or were normalized to have none.
    """
    scaled = direction * weights
    if not scaled.any():
        return False
    along = noise @ (scaled * weights / np.linalg.norm(scaled))
    return bool(abs(np.mean(along**2) - 1) > 3 * np.sqrt(2 / len(noise)))


def _place_midpoint(
    rows: Floats,
    labels: Ints,
    centres: Floats,
    islands: Ints,
    total: Floats,
    rng: np.random.Generator,
) -> tuple[Floats, Floats]:
    """The midpoint, and for each row the point that its noise is measured from.

    Non-members sit in the clusters, where they pull the centres inwards and widen the noise. So
    fit a Gaussian mixture of the clusters and the midpoint, and draw each row's part from it.
    """
    n, sizes, floor = len(rows), np.bincount(labels), 1e-12 * total**2
    shares = _midpoint_shares(
        centres, islands, np.maximum(total**2 - sizes @ centres**2 / n, floor)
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
    parts = np.where(rng.random(n) < stray, -1, islands[labels])
    return midpoint, np.vstack([means, midpoint])[parts]


def _midpoint_shares(centres: Floats, islands: Ints, variance: Floats) -> Floats:
    """Each cluster counts once, but slices of one cloud count once together."""
    from scipy.spatial.distance import cdist

    scaled = centres[:, variance > 0] / np.sqrt(variance[variance > 0])
    # The halves of a Gaussian lie 2.65 of their own standard deviations apart.
    alike = (cdist(scaled, scaled) < 3.2) & (islands == islands[:, None])
    shares: Floats = 1 / alike.sum(axis=1)
    shares /= shares.sum()
    return shares
