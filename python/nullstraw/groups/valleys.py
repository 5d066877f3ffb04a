"""How much thinner the rows lie between two clusters than at their centres."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import linkage

from .._engine.types import Bools, Floats, Ints
from .._engine.workers import Workers

# The width of the kernel that counts rows, as a share of the distance between the centres.
BANDWIDTH = 0.15
# A smaller cluster shows no valley on any side, so it would join clusters that are far apart.
_SMALLEST_BRIDGE = 5
_NEIGHBOURS_SHARE = 0.1
_ROWS_FOR_NEIGHBOURS = 2000
_CELLS_PER_STEP = 2**17
_NEVER = 1e100


@dataclass(frozen=True)
class Valleys:
    """For each pair of clusters, kernel counts of its rows on the line between their centres.

    `ends[a, b]` is the count at a's centre, and `middle[a, b]` the count midway. `links` says
    which pairs may be joined.
    """

    ends: Floats
    middle: Floats
    measurable: Bools
    links: Bools

    def scores(self, depth: float = 1) -> Floats:
        """Z-scores for the middle lying below `depth` times the geometric mean of the ends.

        A log-concave density, such as a Gaussian, is never below that mean.
        """
        level = np.sqrt(self.ends * self.ends.T)
        # The root of a Gaussian kernel count has a variance of 1 / (4√2), whatever its size.
        variance = (1 + depth * (self.ends + self.ends.T) / (4 * level)) / (4 * np.sqrt(2))
        scores = (np.sqrt(depth * level) - np.sqrt(self.middle)) / np.sqrt(variance)
        return np.where(self.measurable, scores, 0)

    def joins(self) -> Iterator["Join"]:
        """Single linkage: the groups with the shallowest valley between them are joined first."""
        scores = np.where(self.links, self.scores(), _NEVER)
        k = len(scores)
        groups = [[cluster] for cluster in range(k)]
        for first, second, score, _ in linkage(scores[np.triu_indices(k, 1)], "single"):
            left, right = groups[int(first)], groups[int(second)]
            groups.append(left + right)
            a, b = divmod(int(scores[np.ix_(left, right)].argmin()), len(right))
            yield Join(left, right, (left[a], right[b]), float(score))


@dataclass(frozen=True)
class Join:
    """Two groups of clusters, and the `pair` with the lowest `score` between them."""

    left: list[int]
    right: list[int]
    pair: tuple[int, int]
    score: float


@dataclass(frozen=True)
class Axes:
    """Places rows on the line between two clusters, whose means there are 0 and 1.

    A row is left out of its own centre. With many columns it would otherwise pull that centre
    towards itself, and any two sets of rows would look apart.
    """

    values: Floats
    members: list[Ints]
    centres: Floats
    #: For clusters a and b, the mean over a's rows of squared distance to b less that to a.
    margins: Floats

    @classmethod
    def of(cls, values: Floats, members: list[Ints]) -> "Axes":
        centres, scatter = np.empty((len(members), values.shape[1])), np.empty(len(members))
        for cluster, rows in enumerate(members):
            offsets = values[rows]
            centres[cluster] = offsets.mean(axis=0)
            offsets -= centres[cluster]
            scatter[cluster] = np.einsum("ij,ij->", offsets, offsets) / len(rows)
        distances = np.array([((centres - centre) ** 2).sum(axis=1) for centre in centres])
        own = np.array([_leave_out(len(rows)) for rows in members]) * scatter
        return cls(values, members, centres, distances - own[:, None])

    @property
    def sizes(self) -> Ints:
        return np.array([len(rows) for rows in self.members])

    def among(self, chosen: Ints) -> "Axes":
        members = [self.members[cluster] for cluster in chosen]
        return Axes(
            self.values, members, self.centres[chosen], self.margins[np.ix_(chosen, chosen)]
        )

    def distances_from(self, cluster: int, rows: Ints) -> Floats:
        """For these rows of `cluster`, the squared distance to each centre less that to its own."""
        offsets = self.values[rows] - self.centres[cluster]
        steps = self.centres - self.centres[cluster]
        own = _leave_out(len(self.members[cluster])) * np.vecdot(offsets, offsets)
        margins: Floats = np.vecdot(steps, steps)[:, None] - 2 * steps @ offsets.T - own
        return margins

    def positions(self, cluster: int, rows: Ints) -> Floats:
        """Where these rows of `cluster` lie on its line to each cluster (clusters × rows)."""
        lengths = self.margins[cluster] + self.margins[:, cluster]
        shifts = self.margins[cluster, :, None] - self.distances_from(cluster, rows)
        return shifts / np.where(lengths > 0, lengths, np.inf)[:, None]

    def neighbours(self, cluster: int) -> Ints:
        """The clusters that are next nearest for a fair share of this one's rows."""
        rows = self.members[cluster]
        rows = rows[:: -(-len(rows) // _ROWS_FOR_NEIGHBOURS)]
        distances = self.distances_from(cluster, rows)
        distances[cluster] = np.inf
        votes = np.bincount(distances.argmin(axis=0))
        return np.flatnonzero(votes >= _NEIGHBOURS_SHARE * len(rows))

    def valleys(self, most_rows: int, workers: Workers) -> Valleys:
        """A pair whose smaller cluster has over `most_rows` rows counts as if thinned to that."""
        k, sizes = len(self.members), self.sizes
        counts = np.zeros((3, k, k))
        for cluster, rows in enumerate(self.members):
            for start in range(0, len(rows), step := max(1, _CELLS_PER_STEP // k)):
                workers.advance(0)
                positions = self.positions(cluster, rows[start : start + step])
                for count, place in zip(counts, (0, 0.5, 1), strict=True):
                    squares = np.minimum(((positions - place) / BANDWIDTH) ** 2, 100)
                    count[cluster] += np.exp(-0.5 * squares).sum(axis=1)
        smaller = np.minimum.outer(sizes, sizes)
        counts *= np.minimum(1, most_rows / smaller)
        measurable = (self.margins + self.margins.T > 0) & (smaller > 1)
        return Valleys(counts[0] + counts[2].T, counts[1] + counts[1].T, measurable, self._links())

    def _links(self) -> Bools:
        """Every pair, but that a tiny cluster has a link only to the nearest larger one."""
        tiny = self.sizes < _SMALLEST_BRIDGE
        links: Bools = ~np.logical_or.outer(tiny, tiny) | tiny.all()
        nearest = np.where(tiny, np.inf, self.margins[tiny]).argmin(axis=1)
        links[tiny, nearest] = links[nearest, tiny] = True
        return links


def _leave_out(size: int) -> float:
    """How much a row's squared distance to its centre grows, as a share, once it is left out."""
    return (size / max(1, size - 1)) ** 2 - 1
