"""Islands: sets of clusters that no valley in the density divides.

A clustering cuts one cloud into slices that are narrower than the cloud, so the spread within
clusters understates the noise. The spread within islands does not.
"""

from functools import cache

import numpy as np
from scipy.special import bdtr

from ..._engine.memory import require_memory
from ..._engine.types import Bools, Floats, Ints

# Windows on the line from one centre (0) to another (1). A peak may lie beyond its centre, which
# non-members pull inwards; a valley lies between the centres.
_SPOTS = np.arange(-4, 13) / 8
_BETWEEN = (_SPOTS > 0) & (_SPOTS < 1)
_WIDTHS = np.array([[0.5], [0.25]])
# The widths of a valley and of its peaks, as rows of _WIDTHS, and the valley's share of the two.
_VALLEY, _PEAK, _SHARE = [0, 1, 0], [0, 1, 1], np.array([[1 / 2], [1 / 2], [2 / 3]])
_VALLEY_LEVEL = 0.002
_NEIGHBOURS = 3
_TUBE_QUANTILE = 0.9


def find_islands(rows: Floats, labels: Ints, centres: Floats, rng: np.random.Generator) -> Ints:
    """An island number for each cluster. `rows` are centred, and no cluster is empty."""
    k, sizes = len(centres), np.bincount(labels)
    islands = np.arange(k)
    if k == 1:
        return islands
    require_memory(24 * k * (len(rows) + k), f"the distances of {k:,} clusters", "use fewer")
    rows = _untied(rows, rng)
    span = np.linalg.qr((centres[1:] - centres[0]).T)[0]
    points, anchors = rows @ span, centres @ span
    lengths = np.einsum("ij,ij->i", points, points)
    anchor_lengths = np.einsum("ij,ij->i", anchors, anchors)
    to_centres = lengths - 2 * anchors @ points.T + anchor_lengths[:, None]
    between = anchor_lengths - 2 * anchors @ anchors.T + anchor_lengths[:, None]
    # A row pulls its own centre towards itself. In many columns that alone digs a valley.
    off_span = np.einsum("ij,ij->i", rows, rows) - lengths
    pull = (off_span + to_centres[labels, np.arange(len(rows))]) / sizes[labels]

    @cache
    def divided(a: int, b: int) -> bool:
        ends = to_centres[a], to_centres[b], between[a, b]
        return bool(between[a, b] > 0) and _has_valley(*ends, labels == a, labels == b, pull)

    nearest = np.argsort(between, axis=1, kind="stable")[:, : _NEIGHBOURS + 1]
    pairs = {(min(a, b), max(a, b)) for a in range(k) for b in nearest[a].tolist() if a != b}
    # An island goes by the number of its largest cluster. Those must not be divided either: a
    # cluster too small to show a valley would otherwise bridge any two.
    for a, b in sorted(pairs, key=lambda pair: (between[pair], pair)):
        heads = sorted((int(islands[a]), int(islands[b])))
        if heads[0] != heads[1] and not divided(a, b) and not divided(*heads):
            islands[np.isin(islands, heads)] = max(heads, key=sizes.__getitem__)
    return np.unique(islands, return_inverse=True)[1]


def _has_valley(
    to_a: Floats, to_b: Floats, between: float, in_a: Bools, in_b: Bools, pull: Floats
) -> bool:
    """Whether a tube through two centres holds fewer rows somewhere between them than at either.

    All distances are squared.
    """
    along = (to_a - to_b) / (2 * between) + 0.5
    across = to_a - along**2 * between
    radius = max(
        np.sort(own)[int(_TUBE_QUANTILE * len(own))] for own in (across[in_a], across[in_b])
    )
    inside = np.flatnonzero(across <= radius + 1e-6 * between)
    shift = pull[inside] / between
    along = np.sort(along[inside] + shift * in_a[inside] - shift * in_b[inside])
    starts, ends = (np.searchsorted(along, _SPOTS + side * _WIDTHS / 2) for side in (-1, 1))
    counts = ends - starts
    # For each spot, the highest window that lies three spots or more to each side.
    left = np.roll(np.maximum.accumulate(counts, axis=1), 3, axis=1)
    right = np.roll(np.maximum.accumulate(counts[:, ::-1], axis=1)[:, ::-1], -3, axis=1)
    low, high = counts[_VALLEY][:, _BETWEEN], np.minimum(left, right)[_PEAK][:, _BETWEEN]
    return bool((bdtr(low, low + high, _SHARE) < _VALLEY_LEVEL).any())


def _untied(rows: Floats, rng: np.random.Generator) -> Floats:
    """Spread counts and ratings over their steps: the gaps between them are no valleys."""
    gaps = np.diff(np.sort(rows[:128], axis=0), axis=0)
    tied = (gaps == 0).mean(axis=0) > 0.5
    steps = np.where(gaps > 0, gaps, np.inf).min(axis=0)
    steps[~tied | np.isinf(steps)] = 0
    return rows + steps * (rng.random(rows.shape) - 0.5) if steps.any() else rows
