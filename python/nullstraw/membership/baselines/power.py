"""Which clusters lie too close to a baseline for their rows to be tested."""

import numpy as np
from scipy.special import bdtrc

from ..._engine.types import Bools, Codes, Floats

LEVEL = 0.05
_LEAST_POWER = 0.5
# A cluster that valleys set apart is real beyond doubt, so less of it may be lost.
_LEAST_POWER_APART = 0.82


def testable_clusters(pvalue: Floats, labels: Codes, apart: Bools) -> Bools:
    """Whether enough of each cluster's true members pass the test.

    Non-members have uniform p-values, so twice the share above one half is their share. The rows
    that remain are members, and those that fail are a loss of power.
    """
    sizes = np.bincount(labels)
    passed = np.bincount(labels[pvalue < LEVEL], minlength=len(sizes))
    non_members = np.minimum(2 * np.bincount(labels[pvalue > 0.5], minlength=len(sizes)), sizes)
    found = passed - LEVEL * non_members
    needed = np.where(apart, _LEAST_POWER_APART, _LEAST_POWER) * (sizes - non_members)
    beyond_chance = bdtrc(passed - 1, sizes, LEVEL) < 0.005
    testable: Bools = beyond_chance & (found >= needed)
    return testable
