"""Which baselines the data leave standing, for `baseline="either"`."""

import numpy as np

from ..._engine.types import Floats, Ints
from ...clustering.kmeans import cluster_means
from .average import group_means
from .power import LEVEL
from .study import Outcome, Study

_CENTRED = 0.01
_UNLIKE_FLAT = 0.3
# Coefficients of variation of the columns' spreads.
_EQUAL_SPREADS, _UNEQUAL_SPREADS = 0.15, 0.2
_LOST = 0.05
_FEW_STRAYS = 0.05
_LEAST_ROWS = 20
_SPREAD_ROWS = 500
_MAX_CELLS = 2**18


def standing_outcomes(study: Study) -> dict[str, Outcome]:
    """The outcomes against each baseline that could describe the non-members of these data."""
    average = study.against_average()
    samples = [estimate.sample for estimate in study.averages]
    if _is_centred(study) or _differ_in_level(study):
        return {"average": average}
    limit = max(1000, _MAX_CELLS // study.values.shape[1])
    strata = [_Profiles(study, rows[:: -(-len(rows) // limit)]) for rows in samples]
    if all(stratum.rule_out_flat_rows() for stratum in strata):
        return {"average": average}
    flat = study.against_flat()
    # The average baseline goes only if it costs power, and the non-members are seen elsewhere.
    found, lost = flat.pvalue < LEVEL, average.pvalue >= LEVEL
    if np.count_nonzero(found & lost) > _LOST * np.count_nonzero(found) and all(
        stratum.show_flat_rows(average.pvalue, estimate.stray_share)
        for stratum, estimate in zip(strata, study.averages, strict=True)
    ):
        return {"flat": flat}
    # Most flat rows would have a larger p-value. With none in sight, that baseline only costs
    # power: in few columns, resampling a row often gives its shape back.
    if (flat.pvalue[study.sizes[study.labels] > 1] < _UNLIKE_FLAT).all():
        return {"average": average}
    return {"flat": flat, "average": average}


def _is_centred(study: Study) -> bool:
    """In centred columns, such as principal components, zero has no meaning of its own."""
    everyone = np.zeros(len(study.labels), dtype=np.int64)
    means = cluster_means(study.values, everyone, 1, study.run.workers)[0]
    spreads = study.values[:: -(-len(everyone) // _SPREAD_ROWS)].std(axis=0)
    return bool((np.abs(means) <= _CENTRED * spreads).all())


def _differ_in_level(study: Study) -> bool:
    """Whether valleys divide the clusters mostly by level, which the flat baseline ignores."""
    offsets = study.centres - study.centres.mean(axis=0)
    level = offsets.shape[1] * (offsets.mean(axis=1) ** 2).sum()
    return bool(study.slices.max() < len(offsets) and level > 0.75 * (offsets**2).sum())


class _Profiles:
    """Some rows of one stratum, each less its own level and its covariates' effects."""

    def __init__(self, study: Study, sample: Ints) -> None:
        frame = study.flat_frames[0]
        self.sample, self.freedom = sample, frame.degrees_of_freedom + 1
        self.rows = frame.residuals(study.values[sample])
        self.rows /= max(self.rows.max(), -self.rows.min()) or 1  # fourth powers follow
        labels = np.unique(study.labels[sample], return_inverse=True)[1]
        self.sizes, self.centres = np.bincount(labels), group_means(self.rows, labels)
        noise = self.rows - self.centres[labels]
        self.noise = float(np.einsum("ij,ij->", noise, noise)) / len(noise)
        # Mean absolute deviations, which heavy tails disturb less than variances. Among m rows,
        # chance alone gives them a squared coefficient of variation of about 1 / m.
        spreads = group_means(np.abs(noise, out=noise), labels)
        level = np.maximum(spreads.mean(axis=1), 1e-150)
        self.inequality: Floats = spreads.var(axis=1) / level**2 - 2 / self.sizes

    def rule_out_flat_rows(self) -> bool:
        """Flat rows have one spread in all columns, and no cluster of these rows has."""
        judged = self.inequality[self.sizes >= _LEAST_ROWS]
        return bool(judged.size and judged.min() > _UNEQUAL_SPREADS**2)

    def show_flat_rows(self, average_pvalue: Floats, stray_share: float) -> bool:
        """Whether the non-members are seen to be flat, and so not at the midpoint.

        All of this must hold: the columns have one spread, the rows share a profile but differ in
        how much of it they have, and a cluster (or the rows that favour none) has next to none.
        """
        n, variance = len(self.rows), self.noise / self.freedom
        shared, overall = self.centres.mean(axis=0), self.sizes @ self.centres / n
        if (
            self.sizes @ self.inequality / n > _EQUAL_SPREADS**2
            or overall @ overall <= 0.3 * variance + 2 * self.noise / n
            or (self.rows @ shared).var()
            <= (1.15 + 4 * np.sqrt(2 / n)) * variance * (shared @ shared)
        ):
            return False
        # A flat cluster says nothing where other rows gather at a midpoint well apart from it.
        gathered = stray_share > _FEW_STRAYS and shared @ shared > 2.5**2 * variance
        means, sizes = self.centres, self.sizes * (not gathered)
        if (unattached := average_pvalue[self.sample] > 0.5).any():
            means = np.vstack([means, self.rows[unattached].mean(axis=0)])
            sizes = np.append(sizes, unattached.sum())
        # A mean of few rows has some length by chance alone.
        lengths = (means**2).sum(axis=1) - self.noise / np.maximum(sizes, 1)
        return bool(((sizes >= _LEAST_ROWS) & (lengths < 0.3 * shared @ shared)).any())
