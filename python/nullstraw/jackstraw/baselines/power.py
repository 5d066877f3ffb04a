"""Which clusters lie too close to a baseline for their rows to be tested."""

import numpy as np
from scipy.special import ndtr

from ..._engine.types import Bools, Floats
from .study import Outcome, Study, members_of

_SAMPLE_ROWS = 200
_LEAST_POWER = 0.5
# A cluster this many noise deviations from all others is beyond doubt, so less may be lost of it.
_APART = 5
_LEAST_POWER_APART = 0.85


def testable_clusters(study: Study, outcomes: list[Outcome]) -> Bools:
    """Whether a true member of each cluster would be expected to pass every baseline."""
    from scipy.spatial.distance import cdist

    members = [rows[:: -(-len(rows) // _SAMPLE_ROWS)] for rows in study.members]
    sample = np.concatenate(members)
    labels, strata, k = study.labels[sample], study.strata[sample], len(members)
    counts = np.bincount(labels)
    power, gap = np.ones(k), np.full(k, np.inf)
    for outcome in outcomes:
        signal, noise, freedom, apart = np.zeros((4, len(sample)))
        for frame, chosen in zip(outcome.frames, members_of(strata), strict=False):
            centres, own = frame.residuals(study.centres), labels[chosen]
            offsets = frame.residuals(study.values[sample[chosen]]) - centres[own]
            between = cdist(centres, centres, "sqeuclidean") + np.diag(np.full(k, np.inf))
            signal[chosen] = (centres**2).sum(axis=1)[own]
            noise[chosen] = np.einsum("ij,ij->i", offsets, offsets)
            freedom[chosen], apart[chosen] = frame.degrees_of_freedom, between.min(axis=1)[own]
        signal, noise, freedom, apart = (
            np.bincount(labels, column) / counts for column in (signal, noise, freedom, apart)
        )
        # A centre is longer by the noise of its own rows, which no new member shares.
        signal = np.maximum(signal - noise / np.maximum(study.sizes - 1, 1), 0)
        variance = np.maximum(noise / (freedom + 1), 1e-30 * signal + np.finfo(float).tiny)
        power = np.minimum(power, _t_test_power(signal / variance, outcome.critical, freedom))
        with np.errstate(over="ignore"):
            gap = np.minimum(gap, np.sqrt(apart / variance))
    needed = np.where((gap > _APART) & (k > 1), _LEAST_POWER_APART, _LEAST_POWER)
    return (power >= needed) & (study.sizes > 1)


def _t_test_power(signal_to_noise: Floats, critical_f: Floats, freedom: Floats) -> Floats:
    """The normal approximation to the noncentral t distribution's upper tail."""
    critical = np.sign(critical_f) * np.sqrt(np.abs(critical_f))
    margin = np.sqrt(signal_to_noise) - critical * (1 - 1 / (4 * freedom))
    power: Floats = ndtr(margin / np.sqrt(1 + critical**2 / (2 * freedom)))
    return power
