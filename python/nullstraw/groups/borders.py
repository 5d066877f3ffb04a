"""The borders between sets of rows, and what they say about each row."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from .. import _core
from .._engine.grouping import Groups
from .._engine.types import Bools, Codes, Floats, Ints
from .._engine.workers import Workers

# A group has lines to this many nearest groups, and to those that are next nearest for its rows,
# up to a limit that bounds the cost. A doublet may be of any two.
_NEAREST = 10
_MOST_RIVALS = 32
# A group reaches this many noise SDs towards another. What lies beyond both is border too, since
# a blend of two far groups is seldom half and half.
_EXTENT = 4.5


@dataclass(frozen=True)
class Borders:
    """Pair lines between the sets that are large enough for one. Arrays have an entry a row."""

    lines: _core.Lines
    #: The two sets of each line.
    pairs: Ints
    #: How far the row lies inside its nearest border, in noise SDs. Infinite if it has no border.
    distance: Floats
    #: The least chance, on any line, that the row is of its own set's kind.
    inclusion: Floats
    #: The chance that its own set is the right one, and the likeliest of the others, or −1.
    confidence: Floats
    rival: Ints
    #: Whether the row lies on the rival's side.
    crossed: Bools

    @classmethod
    def of_groups(
        cls,
        values: Floats,
        groups: Groups,
        centres: Floats,
        workers: Workers,
        others: Iterable[Floats],
    ) -> "Borders":
        """The lines follow the groups' cores, which the non-members in a group must not tilt."""
        lines = _lines(values, groups, centres, _NEAREST, 1.0, workers)
        return cls._judged(*lines, values, others, workers)

    @classmethod
    def of_clusters(
        cls,
        values: Floats,
        clusters: Groups,
        centres: Floats,
        workers: Workers,
        others: Iterable[Floats],
    ) -> "Borders":
        """Clusters need have no cores, so all their rows count in full, unless they are wild."""
        lines = _lines(values, clusters, centres, 0, _core.REACH, workers)
        return cls._judged(*lines, values, others, workers)

    @classmethod
    def _judged(
        cls,
        lines: _core.Lines,
        pairs: Ints,
        values: Floats,
        others: Iterable[Floats],
        workers: Workers,
    ) -> "Borders":
        """A row with gaps gets the mean of its verdicts in `values` and the `others`."""
        distance, inclusion, confidence, rival, crossed = lines.judge(values, _EXTENT, workers)
        count, crossings, least = 1, crossed.astype(np.int16), confidence
        for version in others:
            more = lines.judge(version, _EXTENT, workers)
            rival, least = np.where(more[2] < least, more[3], rival), np.minimum(least, more[2])
            for total, addend in zip((distance, inclusion, confidence), more[:3], strict=True):
                total += addend
            count, crossings = count + 1, crossings + more[4]
        for total in (distance, inclusion, confidence) if count > 1 else ():
            total /= count
        rivals = rival.view(np.int32).astype(np.int64)
        return cls(lines, pairs, distance, inclusion, confidence, rivals, 2 * crossings > count)


def _lines(
    values: Floats, rows: Groups, centres: Floats, n_nearest: int, reach: float, workers: Workers
) -> tuple[_core.Lines, Ints]:
    labels, sets = rows.codes.astype(np.uint32), np.flatnonzero(rows.sizes >= _core.FOLDS)
    touching = _core.Adjacency().pairs(centres[sets], workers)
    adjacent = set(map(tuple, touching.reshape(-1, 2).tolist()))
    chosen = sorted(adjacent | _rival_pairs(values, labels, centres, sets, n_nearest, workers))
    pairs = sets[np.array(chosen, dtype=np.int64).reshape(-1, 2)]
    marked = [(pair, key in adjacent) for pair, key in zip(pairs.tolist(), chosen, strict=True)]
    return _core.Lines(values, labels, len(centres), marked, reach, workers), pairs


def _rival_pairs(
    values: Floats, labels: Codes, centres: Floats, sets: Ints, n_nearest: int, workers: Workers
) -> set[tuple[int, int]]:
    """Each set with its rows' next nearest sets and its own nearest ones, by position in `sets`."""
    if (k := len(sets)) < 3:
        return set()
    positions = np.full(len(centres) + 1, k, dtype=np.uint32)
    positions[sets] = np.arange(k)
    own = positions.take(labels, mode="clip")
    rivals = _core.rival_centres(values, own % np.uint32(k), centres[sets], workers)
    counts = np.bincount(own * np.uint32(k) + rivals, minlength=k * k)[: k * k].reshape(k, k)
    nearest = nearest_first(centres[sets])[:, :n_nearest]
    counts[np.arange(k)[:, None], nearest] += len(values)
    commonest = np.argsort(-counts, axis=1, kind="stable")[:, :_MOST_RIVALS]
    a, places = np.nonzero(np.take_along_axis(counts, commonest, axis=1))
    b = commonest[a, places]
    return set(zip(np.minimum(a, b).tolist(), np.maximum(a, b).tolist(), strict=True))


def nearest_first(centres: Floats) -> Ints:
    """For each centre, the others by rising distance."""
    distances = cdist(centres, centres)
    np.fill_diagonal(distances, -1)
    return np.argsort(distances, axis=1, kind="stable")[:, 1:]
