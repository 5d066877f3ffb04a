"""The commands that ask about a clustering: audit, split, markers and membership."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

import nullstraw as ns

from .._engine.grouping import Groups
from .._engine.result import Result
from .._engine.types import Floats
from .._engine.wording import counted, quoted
from .._linalg.pca import plane
from ..groups.valleys import LEVEL
from ..io import anndata as stored
from ..io import annotations
from ..io.source import Source
from ..reports.clusterings import Map, clustering_sections
from ..reports.contents import contents
from ..reports.page import Section
from ..reports.profiles import traits
from .analysis import Analysis, given
from .options import BadInput, Job

_PICTURES = {"UMAP": "umap", "t-SNE": "t[-_]?sne"}
# A text column with more values than this, such as a date or a remark, describes no group.
_MOST_LEVELS = 100
_GROUPS_IN_SUMMARY = 20
_ROWS_FOR_MAP = 5000


class _Clusters(Analysis):
    """The matrix to cluster is `X`, and `features` gives what describes the groups."""

    def __init__(self, source: Source, job: Job, k: int | None, *, keep_gaps: bool = False) -> None:
        super().__init__(source, job, wants_embedding=True, keep_gaps=keep_gaps)
        self.clusters = k if self.labels is None else self.labels
        self.batches = given(strata=self.strata)
        self.picture = self._take_picture()
        self.measured = self.X
        constant = ~(self.X.min() < self.X.max())
        if job.standardize is not False and constant.any() and not constant.all():
            self.notes.append(f"Left out constant columns: {quoted(self.X.columns[constant])}.")
            self.X = self.X.loc[:, ~constant]
        self.tell_columns()
        self.standardize()

    def _take_picture(self) -> Map | None:
        """The user's UMAP or t-SNE. In a table it is two columns, which are no measurements."""
        adata = self.data.adata
        for name, stem in _PICTURES.items():
            if adata is None:
                pair = [c for c in self.X if re.fullmatch(rf"(?i)(x_)?{stem}[-_. ]?[12]", str(c))]
                if len(pair) != 2 or self.X.shape[1] == 2:
                    continue
                points, self.X = self.X[pair].to_numpy(), self.X.drop(columns=pair)
                self.notes.append(f"Took {quoted(pair)} for a map, and not for measurements.")
            elif keys := [key for key in adata.obsm if re.fullmatch(rf"(?i)(x_)?{stem}", key)]:
                points = np.asarray(adata.obsm[keys[0]], float)[self.data.kept, :2]
            else:
                continue
            if points.shape[1] == 2 and np.isfinite(points).all():
                return Map.named(points, name)
        return None

    def map(self, components: Floats | None = None) -> Map:
        """The user's picture, or else two principal components."""
        if (chosen := self.picture) is None:
            if components is None:
                values = self.X.to_numpy()
                components = values @ plane(values[:: max(1, len(values) // _ROWS_FOR_MAP)]).T
            chosen = Map.of_components(components)
        return replace(chosen, shows_cells=self.data.adata is not None)

    @cached_property
    def genes(self) -> stored.Matrix:
        data = self.data
        genes = stored.genes(data.adata, None, None, otherwise=data.matrix)
        return genes if data.kept.all() else replace(genes, values=genes.values[data.kept])

    def annotated(
        self, store: Callable[..., None], result: Result, key: str, clusters: Groups, **params: Any
    ) -> Any:
        """The tested cells, with the fields that `ns.tl` would add under `key`."""
        data, groupby = self.data, self.source.labels
        for name in groupby, self.source.batch:
            if name in (f"{key}_group", f"{key}_merged", f"{key}_runner_up"):
                raise BadInput(f"--out would replace the column {name!r}; rename it, or write CSV")
        adata = data.adata.to_memory() if data.adata.isbacked else data.adata
        adata = adata if data.kept.all() else adata[data.kept].copy()
        if groupby is None:
            groupby = f"{key}_cluster"
            adata.obs[groupby] = pd.Categorical.from_codes(clusters.codes, clusters.names)
        params |= {"groupby": groupby, "batch_key": self.source.batch, **data.matrix.params}
        store(adata, result, key, params)
        return adata

    def features(self) -> dict[str, Any]:
        """The genes of cells; for a table, its numbers in their own units and its text."""
        data = self.data
        if data.adata is not None:
            self.notes.append(f"Sought markers in {self.genes.description}.")
            return {"features": self.genes.values, "feature_names": self.genes.columns}
        describes = data.text.nunique() <= _MOST_LEVELS
        if describes.any():
            self.notes = [note for note in self.notes if not note.startswith("Left out text")]
            names = quoted(data.text.columns[describes], 30)
            self.notes.append(f"These text columns only describe the groups: {names}.")
            if not describes.all():
                names = quoted(data.text.columns[~describes], 30)
                self.notes.append(f"Left out text columns with many values: {names}.")
        return {"features": pd.concat([self.measured, data.text.loc[:, describes]], axis=1)}

    def given_or_found(self) -> Any:
        """The clusters that the options give, or else the groups that an audit finds."""
        if self.clusters is not None:
            return self.clusters
        self.tell_found()
        return ns.audit(self.X, **self.batches, **self.run).labels

    def tell_found(self) -> None:
        self.notes.append("Found the groups in the data; --labels or --k gives clusters to check.")


def audit(source: Source, job: Job, k: int | None) -> None:
    analysis = _Clusters(source, job, k, keep_gaps=not source.drop_missing)
    if count := int(analysis.X.isna().any(axis=1).sum()):
        analysis.notes.append(
            f"Placed {counted(count, 'row')} with gaps from the other values; --drop-missing "
            "leaves such rows out."
        )
    if analysis.clusters is None:
        analysis.tell_found()
    options = analysis.features() | analysis.batches | analysis.run
    result = ns.audit(analysis.X, analysis.clusters, **options)
    analysis.finish(
        result,
        _table_of_rows(result.to_frame()),
        lambda: contents(result, analysis.map(result.coordinates)),
        _groups_in_words(result.markers),
        lambda: analysis.annotated(
            partial(annotations.store_audit, genes=analysis.genes),
            result,
            "audit",
            result.split.groups,
        ),
    )


def split(source: Source, job: Job, k: int | None) -> None:
    analysis = _Clusters(source, job, k)
    clusters = analysis.given_or_found()
    result = ns.split_test(analysis.X, clusters, **analysis.batches, **analysis.run)
    table = result.to_frame().assign(distinct=result.qvalue < LEVEL)
    cells = partial(
        analysis.annotated, annotations.store_split, result, "split", result.groups, fdr=LEVEL
    )
    analysis.finish(result, table, lambda: contents(result, analysis.map()), annotated=cells)


def markers(source: Source, job: Job, k: int | None, against: str) -> None:
    analysis = _Clusters(source, job, k)
    options = analysis.features() | analysis.batches | analysis.run
    X, clusters = analysis.X, analysis.given_or_found()
    result = ns.marker_test(X, clusters, against=against, **options)

    def cells() -> Any:
        # A marker test keeps no labels. With the same seed, the split test has the same ones.
        labels = ns.split_test(X, clusters, **analysis.batches, **analysis.run).groups
        store = partial(annotations.store_markers, genes=analysis.genes)
        return analysis.annotated(store, result, "markers", labels)

    analysis.finish(result, result.to_frame(), None, _groups_in_words(result), cells)


def membership(
    source: Source, job: Job, k: int | None, algorithm: str | None, baseline: str
) -> None:
    if algorithm == "leiden" and k is not None:
        raise BadInput("--algorithm leiden finds the number of clusters itself; leave out --k")
    analysis = _Clusters(source, job, k)
    X, data, clusters = analysis.X, analysis.data, analysis.clusters
    if algorithm is None and baseline == "average":
        clusters = analysis.given_or_found()
    elif clusters is None and algorithm != "leiden":
        clusters = ns.choose_k(X, **analysis.run).k
        analysis.notes.append(f"Chose {counted(clusters, 'cluster')}; --k sets the number.")
    method = algorithm
    if data.adata is not None:
        method = stored.algorithm_for(
            data.adata, data.labels, X, algorithm, baseline, graph=source.neighbors_key
        )
    options = analysis.batches | analysis.resampling
    result = ns.membership_test(X, clusters, algorithm=method, baseline=baseline, **options)

    def sections() -> list[Section]:
        # The flat baseline merges nothing, so a tree of merges would contradict its map.
        merges = None
        if result.n_groups is not None:
            merges = ns.split_test(X, result.labels, **analysis.batches, **analysis.run)
        return clustering_sections(analysis.map(), merges, result)

    first = ["cluster", "statistic", "pvalue", "qvalue", "pip"]
    table = result.to_frame()[[*first, "confidence", "runner_up", "outlier", "keep"]]
    cells = partial(
        analysis.annotated, annotations.store_membership, result, "membership", result.groups
    )
    analysis.finish(result, _table_of_rows(table), sections, annotated=cells)


def _table_of_rows(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.rename_axis("row").reset_index()


def _groups_in_words(markers: ns.MarkerResult) -> list[str]:
    if len(markers.groups) < 2:
        return []
    lines = []
    for size, (group, own) in zip(markers.sizes, traits(markers, 3).iterrows(), strict=True):
        words = "; ".join(f"{kind} {names}" for kind, names in own.items() if names)
        lines.append(f"  Group {group} ({size:,} rows): {words or 'no marker'}")
    if (hidden := len(lines) - _GROUPS_IN_SUMMARY) > 0:
        lines[_GROUPS_IN_SUMMARY:] = [f"  and {counted(hidden, 'more group')}"]
    return lines
