"""Turns the `clusters` and `algorithm` of a call into labels, and a way to cluster again."""

from numbers import Number
from typing import Any

from .._engine.grouping import Groups
from .._engine.inputs import Table, as_groups
from .._engine.options import check_choice, check_count
from .._engine.run import Run
from .._engine.threads import single_threaded_libraries
from .._engine.types import Floats
from .base import Clusterer, Clustering
from .builtin import KMeans, MiniBatch, Pam
from .foreign import Foreign, is_estimator
from .leiden import Leiden

_NAMED: dict[str, Clusterer] = {
    "kmeans": KMeans(),
    "pam": Pam(),
    "minibatch": MiniBatch(),
    "leiden": Leiden(),
}


@single_threaded_libraries()
def find_clustering(table: Table[Floats], clusters: Any, algorithm: Any, run: Run) -> Clustering:
    """`clusters` is a number, a clusterer, labels, or None to let `algorithm` find them."""
    values, clusterer = table.values, _clusterer(clusters, algorithm)
    if isinstance(clusters, Number):
        return clusterer.fit(values, check_count("clusters", clusters, high=len(values)), run)
    if clusters is None:
        groups = clusterer.find(values, run)
    elif is_estimator(clusters):
        groups = _labels_of(clusters, table, run)
    else:
        groups = as_groups(clusters, table.shape, name="clusters")
    if len(groups.names) == 0:
        raise ValueError("clusters puts no row in a cluster: every label is −1 or missing")
    return clusterer.adopt(values, groups, clusters if is_estimator(clusters) else None, run)


def _clusterer(clusters: Any, algorithm: Any) -> Clusterer:
    if algorithm is None:
        algorithm = clusters if is_estimator(clusters) else "kmeans"
    if isinstance(algorithm, Clusterer):
        return algorithm
    if is_estimator(algorithm):
        from sklearn import cluster

        # Not subclasses: they may cluster in their own way.
        ours = {cluster.KMeans: KMeans(), cluster.MiniBatchKMeans: MiniBatch()}.get(type(algorithm))
        return ours if ours and clusters is not None else Foreign(algorithm)
    if callable(algorithm) and not isinstance(algorithm, type):
        return Foreign(algorithm)
    return _NAMED[check_choice("algorithm, unless a clusterer or function,", algorithm, _NAMED)]


def _labels_of(estimator: Any, table: Table[Floats], run: Run) -> Groups:
    last = estimator.steps[-1][1] if hasattr(estimator, "steps") else estimator
    if not any(name.endswith("_") and name[0] != "_" for name in vars(last)):
        return Foreign(estimator).find(table.values, run)
    if (width := getattr(estimator, "n_features_in_", table.shape[1])) != table.shape[1]:
        raise ValueError(f"clusters was fitted to {width} columns, and X's shape is {table.shape}")
    if hasattr(last, "labels_"):
        labels = last.labels_
    else:
        labels = estimator.predict(_as_fitted(table, estimator))
    return as_groups(labels, table.shape, name="clusters.labels_")


def _as_fitted(table: Table[Floats], estimator: Any) -> Any:
    """scikit-learn warns unless it gets column names exactly when it was fitted with them."""
    if not hasattr(estimator, "feature_names_in_"):
        return table.values
    import pandas as pd

    return pd.DataFrame(table.values, columns=estimator.feature_names_in_)
