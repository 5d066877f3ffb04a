"""What each class of release 0.1.0 is today.

When a class changes, its function here maps the old fields to the new ones. The parts of a result
are upgraded before the result. tests/data/release-0.1.0 holds files that the release wrote.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .records import Fields, build


def _membership(old: Fields) -> Any:
    """Fields: rows, groups, rival_codes, statistic, pvalue, qvalue, pip, pi0, baselines, testable,
    smallest_pvalue, seed and settings. It merged no clusters, and had no confidence or outliers."""
    n_rows = len(old["rows"])
    added = {"confidence": np.full(n_rows, np.nan), "outlier": np.zeros(n_rows, dtype=bool)}
    return build("MembershipResult", old | added | {"owners": None})


def _baseline(old: Fields) -> Any:
    """Fields: statistic, signed_statistic, null_distribution and pvalue."""
    return build("Baseline", old)


def _split(old: Fields) -> Any:
    """Fields: groups, pairs, statistic, pvalue, qvalue, profiles, seed and settings."""
    return build("SplitResult", old)


def _within_clusters(old: Fields) -> Any:
    """Fields: clusters, strata, outcome, and max_k, a limit that no longer exists."""
    return build("WithinClusters", {name: old[name] for name in old if name != "max_k"})


def _components(old: Fields) -> Any:
    """Fields: n_components, share, pvalue, null_distribution, seed and settings."""
    return build("ComponentsResult", old | {"settings": old["settings"] | {"method": "published"}})


def _margins(old: Fields) -> Any:
    """There was only the published algorithm."""
    return build("Margins", old | {"exact": False})


_UNCHANGED = (
    *("ClassificationResult", "CorrelationResult", "Diagnosis"),
    *("FeatureResult", "KResult", "RandomizationResult", "Groups", "Mixing", "Pi0"),
    *("InBasis", "Mixture", "PCARand", "Permutation", "PreserveComponents"),
    *("Fourier", "Wavelet", "Leiden"),
)

UPGRADES: dict[str, Callable[[Fields], Any]] = {
    **{name: partial(build, name) for name in _UNCHANGED},
    "MembershipResult": _membership,
    "Baseline": _baseline,
    "ComponentsResult": _components,
    "Margins": _margins,
    "SplitResult": _split,
    "WithinClusters": _within_clusters,
}
