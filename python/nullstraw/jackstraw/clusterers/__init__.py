"""Turns the `clusters` and `algorithm` of a call into labels, and a way to cluster again."""

from numbers import Number
from typing import Any

import numpy as np

from ..._engine.inputs import Groups, Table, as_groups
from ..._engine.options import check_choice, check_count
from ..._engine.run import Run
from ..._engine.threads import single_threaded_libraries
from ..._engine.types import Floats
from ..kmeans import cluster_means
from .base import Clusterer, Clustering
from .builtin import N_STARTS, BuiltIn
from .foreign import Foreign, is_estimator
from .leiden import Leiden

__all__ = ["BuiltIn", "Clusterer", "Clustering", "find_clustering"]


@single_threaded_libraries()
def find_clustering(table: Table[Floats], clusters: Any, algorithm: Any, run: Run) -> Clustering:
    """`clusters` is a number, a clusterer, labels, or None to let `algorithm` find them."""
    values = table.values
    clusterer = _clusterer(clusters, algorithm)
    built_in = isinstance(clusterer, BuiltIn)
    if isinstance(clusters, Number):
        k = check_count("clusters", clusters, high=len(values))
        if isinstance(clusterer, BuiltIn):
            return clusterer.fit(values, k, run)
        raise ValueError(
            f"clusters is {k}, but this algorithm decides on the number of clusters itself; "
            "pass its labels as clusters, or None to run it here"
        )
    if clusters is None and built_in:
        raise ValueError("clusters is None; give a number of clusters, or labels")
    groups, centres = _given_groups(table, clusters, clusterer, run)
    k = len(groups.names)
    if k == 0:
        raise ValueError("clusters puts no row in a cluster: every label is −1 or missing")
    if isinstance(clusterer, BuiltIn):
        return clusterer.adopt(values, groups, centres, run)
    return Clustering(groups, clusterer, cluster_means(values, groups.codes, k, run.workers))


def _clusterer(clusters: Any, algorithm: Any) -> Clusterer:
    if algorithm is None:
        algorithm = clusters if is_estimator(clusters) else "kmeans"
    if isinstance(algorithm, Clusterer):
        return algorithm
    if is_estimator(algorithm):
        from sklearn.cluster import KMeans, MiniBatchKMeans

        # Not subclasses: they may cluster in their own way.
        name = {KMeans: "kmeans", MiniBatchKMeans: "minibatch"}.get(type(algorithm))
        return BuiltIn(name) if name and clusters is not None else Foreign(algorithm)
    if callable(algorithm) and not isinstance(algorithm, type):
        return Foreign(algorithm)
    name = check_choice(
        "algorithm, unless a clusterer or function,", algorithm, [*N_STARTS, "leiden"]
    )
    return Leiden() if name == "leiden" else BuiltIn(name)


def _given_groups(
    table: Table[Floats], clusters: Any, clusterer: Clusterer, run: Run
) -> tuple[Groups, Floats | None]:
    """The labels, and their centres where those are not the clusters' means."""
    values, seed = table.values, run.library_seed()
    if clusters is None:
        if isinstance(clusterer, Foreign):
            return clusterer.groups(values, seed), None
        clusters = clusterer.cluster(values, 0, seed, run.workers)
    if not is_estimator(clusters):
        return as_groups(clusters, table.shape, name="clusters"), None

    last = clusters.steps[-1][1] if hasattr(clusters, "steps") else clusters
    if not any(name.endswith("_") and name[0] != "_" for name in vars(last)):
        return Foreign(clusters).groups(values, seed), None
    if (width := getattr(clusters, "n_features_in_", table.shape[1])) != table.shape[1]:
        raise ValueError(f"clusters was fitted to {width} columns, and X's shape is {table.shape}")
    labels = (
        last.labels_ if hasattr(last, "labels_") else clusters.predict(_as_fitted(table, clusters))
    )
    groups = as_groups(labels, table.shape, name="clusters.labels_")
    if clusterer == BuiltIn("minibatch") and hasattr(clusters, "cluster_centers_"):
        centres = np.asarray(clusters.cluster_centers_, dtype=np.float64)
        return groups, centres[groups.names.to_numpy()]
    return groups, None


def _as_fitted(table: Table[Floats], estimator: Any) -> Any:
    """scikit-learn warns unless it gets column names exactly when it was fitted with them."""
    if not hasattr(estimator, "feature_names_in_"):
        return table.values
    import pandas as pd

    return pd.DataFrame(table.values, columns=estimator.feature_names_in_)
