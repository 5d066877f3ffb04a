"""The default baseline: a non-member lies on the border between two groups."""

import numpy as np

from .._engine.types import Codes, Floats
from ..groups.partition import Partition
from .plan import Moves
from .resampling import UNMATCHED, NullValues, default_count
from .study import Outcome, Study


def against_average(study: Study, partition: Partition) -> Outcome:
    """A row's statistic is its distance from the nearest border, in SDs of the noise."""
    n_synthetic, n_resamples = study.counts
    n_rows, k = len(study.tested), len(study.clusters.names)
    if len(partition.borders.pairs) == 0:
        return Outcome(np.zeros(n_rows), np.empty(0), np.ones(n_rows), np.zeros(k, dtype=np.int64))

    if study.refits is None or not study.tests_all_rows:
        null = _without_refits(study, partition, n_synthetic * n_resamples)
    else:
        null = _with_refits(study, partition, n_synthetic, n_resamples)
    distance = study.of_tested(partition.borders.distance)
    groups = study.of_tested(partition.groups.codes).astype(np.uint32)
    outcome = study.outcome(np.where(np.isfinite(distance), distance, 0), null, groups)
    outcome.pvalue[
        study.of_tested(partition.outlier) | (study.clusters.sizes == 1)[study.labels]
    ] = 1
    return outcome


def _without_refits(study: Study, partition: Partition, count: int) -> NullValues:
    """Real rows keep their labels, and each synthetic row joins the group on whose side it lies."""
    donors = np.flatnonzero(partition.hosts.codes >= 0).astype(np.uint32)
    rounds, rest = divmod(count, len(donors))
    some = np.sort(study.run.generator(2).choice(donors, rest, replace=False, shuffle=False))
    rows = np.r_[np.tile(donors, rounds), some]
    groups, distances = _placed(partition, rows, _moves(study, partition, rows), rows[:0])
    if len(donors) > len(study.tested):
        chances = _chances_of_a_label(partition, distances)
        distances[study.run.generator(4).random(count) >= chances] = np.nan
    return NullValues(distances, groups, rows, np.empty(0, dtype=bool))


def _chances_of_a_label(partition: Partition, distances: Floats) -> Floats:
    """How often real rows so far inside a border were put in a cluster, relative to the most.

    Rows near a border are left out more often, so a non-member that is tested lies further inside.
    """
    from scipy.optimize import isotonic_regression

    real = partition.borders.distance
    rows = np.flatnonzero(np.isfinite(real) & ~partition.outlier)
    rows = rows[np.argsort(real[rows], kind="stable")]
    # One more labelled row, at the start, keeps every chance above zero.
    shares = isotonic_regression(np.r_[1.0, partition.clusters.codes[rows] >= 0]).x
    chances: Floats = shares[np.searchsorted(real[rows], np.nan_to_num(distances))]
    return chances / float(chances.max())


def _with_refits(
    study: Study, partition: Partition, n_synthetic: int, n_resamples: int
) -> NullValues:
    """The synthetic rows hide among the real ones, and the algorithm decides on their groups."""
    n_rows, lines = len(study.tested), partition.borders.lines
    rounds = min(n_resamples, -(-default_count(n_rows, is_cheap=False) // n_rows))
    donors = np.tile(np.arange(n_rows, dtype=np.uint32), rounds)
    borders, amounts = _moves(study, partition, donors)
    steps = lines.steps().reshape(-1, partition.values.shape[1])
    moves = Moves(steps if partition.axes is None else steps @ partition.axes, borders, amounts)
    null = study.refitted("average", moves=moves, keeps_clusters=True, keeps_rows=True)

    starts = np.arange(n_resamples)[:, None] % rounds * n_rows
    entries = (starts + null.rows.reshape(n_resamples, n_synthetic)).reshape(-1)
    owners = np.append(partition.merging.owners, UNMATCHED).astype(np.uint32)
    refitted = owners.take(null.labels, mode="clip")
    # A synthetic row mostly lands on the side where it lies, and is then placed only once.
    placed = _placed(partition, donors, (borders, amounts), donors[:0])
    groups, distances = placed[0][entries], placed[1][entries]
    others = np.flatnonzero(refitted != groups)
    chosen = borders[entries[others]], amounts[entries[others]]
    groups[others], distances[others] = _placed(
        partition, null.rows[others], chosen, refitted[others]
    )
    return NullValues(distances, groups, null.rows, null.is_noise)


def _moves(study: Study, partition: Partition, donors: Codes) -> tuple[Codes, Floats]:
    """An outlier has p = 1 wherever it lies, so it is sent to no border and gives no null value."""
    seed = study.run.kernel_seed(3)
    borders, amounts = partition.borders.lines.draw(
        partition.values, donors, seed, partition.workers
    )
    borders[partition.outlier[donors]] = UNMATCHED
    return borders, amounts


def _placed(
    partition: Partition, donors: Codes, moves: tuple[Codes, Floats], groups: Codes
) -> tuple[Codes, Floats]:
    lines = partition.borders.lines
    return lines.place_synthetic(partition.values, donors, moves, groups, partition.workers)
