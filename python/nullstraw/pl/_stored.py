"""Finds what `ns.tl` stored, in this release or an earlier one."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from .._engine.grouping import Groups
from .._engine.types import Floats
from ..io.anndata import obs_column

_PICTURES = ("X_umap", "umap", "X_UMAP", "UMAP", "X_tsne", "tsne", "X_TSNE", "TSNE")


def find_key(adata: Any, key: str | None, defaults: list[str], table: str) -> str:
    """The first of `defaults` that is in `uns`, unless `key` names one. Its entry holds `table`."""
    if not hasattr(adata, "uns"):
        raise TypeError(f"adata must be an AnnData, got {type(adata)}")
    fitting = [
        name
        for name, entry in adata.uns.items()
        if isinstance(entry, Mapping) and {"params", "summary", table} <= entry.keys()
    ]
    for name in defaults if key is None else [key]:
        if name in fitting:
            return name
    others = f", or pass one of {fitting} as key" if fitting else ""
    raise ValueError(
        f"uns[{key or defaults[0]!r}] holds no such result; run ns.tl.{defaults[0]} first{others}"
    )


def cells(adata: Any, key: str, names: list[str]) -> pd.DataFrame:
    """The columns of `obs` that the call with this `key` wrote, without their prefix."""
    if missing := [f"{key}_{name}" for name in names if f"{key}_{name}" not in adata.obs]:
        raise ValueError(
            f"obs lacks {missing}; run the tool in ns.tl again, with key_added={key!r}"
        )
    return pd.DataFrame({name: adata.obs[f"{key}_{name}"].array for name in names})


def clusters(adata: Any, key: str) -> Groups:
    """The labels that were tested, with their names as text."""
    groupby = adata.uns[key]["params"].get("groupby", f"{key}_group")
    labels = obs_column(adata, groupby, "the tested column")
    codes, names = pd.factorize(labels.mask(labels.isin([-1, "-1"])), sort=True)
    return Groups(codes, pd.Index(list(map(str, names))))


def by_gene(entry: Mapping[str, Any], field: str) -> pd.DataFrame:
    """A field of the markers as groups × genes, with the genes back in one order."""
    groups = list(entry["groups"]["group"])
    if not groups:
        return pd.DataFrame(dtype=float)
    orders = [np.argsort(entry["positions"][group]) for group in groups]
    values = [entry[field][group][order] for group, order in zip(groups, orders, strict=True)]
    return pd.DataFrame(np.array(values), groups, entry["names"][groups[0]][orders[0]])


def picture(adata: Any, key: str, basis: str | None) -> tuple[Floats, str]:
    """Two coordinates for each cell, and their name."""
    wanted = [*_PICTURES, f"{key}_map"] if basis is None else [basis, f"X_{basis}"]
    for name in wanted:
        if name in adata.obsm:
            points = np.asarray(adata.obsm[name], dtype=np.float64)
            if points.ndim != 2 or points.shape[1] < 2:
                raise ValueError(f"a map needs two columns, and {name!r} has shape {points.shape}")
            label = "component" if name == f"{key}_map" else name.removeprefix("X_").upper()
            return points[:, :2], label
    raise ValueError(f"obsm lacks {basis or wanted[-1]!r}; pass one of {list(adata.obsm)} as basis")
