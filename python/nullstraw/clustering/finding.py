"""Turns the `clusters` and `algorithm` of a call into labels, and a way to cluster again."""

import copy
from dataclasses import replace
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd

from .._engine.estimators import seeded_clone
from .._engine.grouping import Groups
from .._engine.inputs import Table, as_groups, as_table, names_of, unnamed_table
from .._engine.options import check_choice, check_count
from .._engine.run import Run
from .._engine.saving import refuse_name
from .._engine.threads import single_threaded_libraries
from .._engine.types import Floats, MatrixLike
from .base import Clusterer, Clustering, not_empty
from .builtin import KMeans, MiniBatch, Pam
from .foreign import Foreign, is_estimator
from .leiden import Leiden

_NAMED: dict[str, Clusterer] = {
    "kmeans": KMeans(),
    "pam": Pam(),
    "minibatch": MiniBatch(),
    "leiden": Leiden(),
}
# The key of the random stream for a pipeline's early steps, apart from those that tests count up.
_PIPELINE_STREAM = 2**16


@single_threaded_libraries()
def as_clustered(
    X: MatrixLike, clusters: Any, algorithm: Any, run: Run, *, min_rows: int = 2
) -> tuple[Table[Floats], Any, Any]:
    """The checked matrix that the clustering sees, and `clusters` and `algorithm` for that matrix.

    A pipeline's early steps are applied to `X`, and its last step takes its place.
    """
    pipeline = clusters if is_pipeline(clusters) else algorithm
    if not is_pipeline(pipeline):
        return as_table(X, min_rows=min_rows, workers=run.workers), clusters, algorithm
    rows, _ = names_of(X)
    seen = X
    while is_pipeline(pipeline):
        if len(pipeline) > 1:
            seen = _transformed(seen, pipeline, run.library_seed(_PIPELINE_STREAM))
        pipeline = pipeline[-1]
    table = as_table(seen, name="X, after the pipeline's early steps,", min_rows=min_rows)
    if rows is not None:
        if len(rows) != table.shape[0]:
            raise ValueError(f"the pipeline turns X's {len(rows)} rows into {table.shape[0]}")
        table = replace(table, rows=rows)
    table = replace(table, named=(rows is not None, table.named[1]))
    return table, _last_step(clusters), _last_step(algorithm)


@single_threaded_libraries()
def find_clustering(table: Table[Floats], clusters: Any, algorithm: Any, run: Run) -> Clustering:
    """`clusters` is a number, a clusterer, labels, or None to let `algorithm` find them."""
    values, clusterer = table.values, _clusterer(clusters, algorithm)
    if isinstance(clusters, Number):
        return clusterer.fit(values, check_count("clusters", clusters, high=len(values)), run)
    if clusters is None:
        return clusterer.discover(values, run)
    if is_estimator(clusters):
        groups = _labels_of(clusters, table, run)
    else:
        groups = as_groups(clusters, table, name="clusters")
    fitted = clusters if is_estimator(clusters) else None
    return clusterer.adopt(values, not_empty(groups), fitted, run)


def are_labels(clusters: Any) -> bool:
    return not (clusters is None or isinstance(clusters, Number) or is_estimator(clusters))


def find_labels(table: Table[Floats], clusters: Any, algorithm: Any, run: Run) -> Groups:
    """The clusters alone. Given labels are taken as they are, whatever made them."""
    if are_labels(clusters):
        return not_empty(as_groups(clusters, table, name="clusters"))
    return find_clustering(table, clusters, algorithm, run).groups


def _clusterer(clusters: Any, algorithm: Any) -> Clusterer:
    refuse_name(algorithm)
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


def is_pipeline(thing: Any) -> bool:
    return hasattr(thing, "steps") and not isinstance(thing, type)


def _last_step(thing: Any) -> Any:
    return _last_step(thing[-1]) if is_pipeline(thing) else thing


def _is_fitted(estimator: Any) -> bool:
    return any(name.endswith("_") and name[0] != "_" for name in vars(_last_step(estimator)))


def _transformed(X: MatrixLike, pipeline: Any, seed: int) -> MatrixLike:
    """`X` after all steps but the last, with the names of its columns where they are known."""
    early, has_names = pipeline[:-1], names_of(X)[1] is not None
    X = copy.deepcopy(X)  # a step may work in place
    if _is_fitted(pipeline):
        # Step by step: a pipeline that ends in a step with nothing to fit counts as unfitted.
        for _, step in early.steps:
            if step not in (None, "passthrough"):
                X = step.transform(_as_fitted(X, step))
    else:
        early = seeded_clone(early, seed)
        X = early.fit_transform(X)
    if not (has_names and isinstance(X, np.ndarray)):
        return X
    try:
        return pd.DataFrame(X, columns=early.get_feature_names_out(), copy=False)
    except AttributeError:  # a step does not say what its columns are
        return X


def _labels_of(estimator: Any, table: Table[Floats], run: Run) -> Groups:
    if not _is_fitted(estimator):
        return Foreign(estimator).find(table.values, run)
    if (width := getattr(estimator, "n_features_in_", table.shape[1])) != table.shape[1]:
        raise ValueError(f"clusters was fitted to {width} columns, and X's shape is {table.shape}")
    if hasattr(estimator, "labels_"):
        labels = estimator.labels_
    else:
        X = pd.DataFrame(table.values, columns=table.columns) if table.named[1] else table.values
        labels = estimator.predict(_as_fitted(X, estimator))
    return as_groups(labels, unnamed_table(table.values), name="clusters.labels_")


def _as_fitted(X: MatrixLike, estimator: Any) -> MatrixLike:
    """scikit-learn warns unless it gets column names exactly when it was fitted with them."""
    columns = names_of(X)[1]
    has_names = columns is not None and all(isinstance(name, str) for name in columns)
    if hasattr(estimator, "feature_names_in_"):
        return X if has_names else pd.DataFrame(X).set_axis(estimator.feature_names_in_, axis=1)
    return np.asarray(X) if has_names and hasattr(estimator, "n_features_in_") else X
