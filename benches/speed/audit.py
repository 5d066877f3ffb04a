"""The audit, beside the Leiden clustering that it checks."""

from collections.abc import Iterable
from functools import partial

from sklearn.metrics import pairwise_distances_argmin

import nullstraw as ns
from benches.harness import Row
from benches.timing import duration, extra_bytes, median_seconds, serial_share
from testbed import data
from testbed.many_cells import many_cells


def _neighbours(cells) -> None:
    """The exact graph, from scikit-learn: scanpy's default search compiles for a minute."""
    import scanpy as sc

    sc.pp.neighbors(cells, use_rep="X_pca", transformer="sklearn")


def against_leiden() -> Iterable[Row]:
    """A million cells take the label of the nearest of the 100,000 cells' cluster centres."""
    import scanpy as sc

    cells = many_cells(100_000)
    _neighbours(cells)
    leiden = partial(sc.tl.leiden, cells, flavor="igraph", n_iterations=2)
    leiden()
    centres = cells.obs[["leiden"]].join(cells.obsm.to_df()).groupby("leiden", observed=True).mean()
    million = many_cells(1_000_000)
    million.obs["leiden"] = centres.index[
        pairwise_distances_argmin(million.obsm["X_pca"], centres.to_numpy())
    ]
    for adata in (cells, million):
        audit = partial(ns.tl.audit, adata, "leiden", use_rep="X_pca", rng=0, progress=False)
        extra = extra_bytes(audit)
        ours, theirs = median_seconds(audit, leiden, runs=3)
        size = adata.X.data.nbytes + adata.X.indices.nbytes + adata.obsm["X_pca"].nbytes
        yield {
            "cells": f"{adata.n_obs:,}",
            "clusters": str(adata.obs["leiden"].nunique()),
            "tl.audit": duration(ours),
            "Leiden on 100,000": duration(theirs),
            "ratio": f"{ours / theirs:.2f}",
            "extra memory ÷ input": f"{extra / size:.2f}",
            "serial share": f"{serial_share(audit, 1)[1]:.0%}",
        }


def growth() -> Iterable[Row]:
    """Ten times the rows, columns or clusters, on Gaussian clusters with their true labels."""
    for name, small, large in (
        ("rows", (20_000, 30, 10), (200_000, 30, 10)),
        ("columns", (5000, 6, 10), (5000, 60, 10)),
        ("columns, wide", (1000, 500, 5), (1000, 5000, 5)),
        ("clusters", (30_000, 20, 30), (30_000, 20, 300)),
    ):
        row = {"ten times the": name, "from": "{:,} × {:,}, K = {}".format(*small)}
        inputs = [data.blobs(*shape, 20) for shape in (small, large)]
        calls = {"audit(X, labels)": ns.audit, "audit(X)": lambda X, _, rng: ns.audit(X, rng=rng)}
        for title, call in calls.items():
            a, b = median_seconds(*(partial(call, *each, rng=0) for each in inputs), runs=3)
            row[title] = f"{duration(a)}, then {b / a:.1f} times that"
        yield row


TABLES = [against_leiden, growth]
