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
    weights = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 0)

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
    fit a Gaussian mixture of the islands and the midpoint, and draw each row's part from it.
    """
    n, home = len(rows), islands[labels]
    means = group_means(rows, home)
    within = total**2 - np.bincount(labels) @ centres**2 / n
    shares = _midpoint_shares(centres, islands, np.maximum(within, 1e-12 * total**2))
    # Where the clusters of an island lie around its mean; moving the mean carries them along.
    offset = shares @ (centres - means[islands])
    island_shares = np.bincount(islands, shares)

    stray, sizes = np.zeros(n), np.bincount(home)
    prior = 0.1
    for _ in range(_EM_STEPS):
        midpoint = island_shares @ means + offset
        held = np.bincount(home, 1 - stray)
        # The rows sum to zero, so the strays sum to minus the rest.
        variance = (
            total**2
            - (held @ means**2 - 2 * midpoint * (held @ means) - stray.sum() * midpoint**2) / n
        )
        precision = np.divide(
            1, np.maximum(variance, 1e-12 * total**2), out=np.zeros_like(total), where=total > 0
        )
        slopes = (means - midpoint) * precision
        odds = (rows @ slopes.T)[np.arange(n), home]
        odds += (np.log(held / (prior * n)) - ((means + midpoint) * slopes).sum(axis=1) / 2)[home]
        before, stray = stray, np.minimum(expit(-odds), 1 - 1e-9)
        prior = max(stray.mean(), 1e-9)
        means = group_means(rows, home, 1 - stray)
        if (np.bincount(home, np.abs(stray - before)) < 0.002 * sizes).all():
            break
    midpoint = island_shares @ means + offset
    return midpoint, np.vstack([means, midpoint])[np.where(rng.random(n) < stray, -1, home)]


def _midpoint_shares(centres: Floats, islands: Ints, variance: Floats) -> Floats:
    """Each cluster counts once, but slices of one cloud count once together."""
    from scipy.spatial.distance import cdist

    scaled = centres[:, variance > 0] / np.sqrt(variance[variance > 0])
    # The halves of a Gaussian lie 2.65 of their own standard deviations apart.
    alike = (cdist(scaled, scaled) < 3.2) & (islands == islands[:, None])
    shares: Floats = 1 / alike.sum(axis=1)
    shares /= shares.sum()
    return shares
