"""The arguments that the tools share."""

from typing import Any

from .._engine.extras import require
from ..io import anndata as stored


def target(adata: Any, key_added: str, copy: bool, groupby: str | None = None) -> Any:
    if not isinstance(adata, require("anndata").AnnData):
        raise TypeError(f"adata must be an AnnData, got {type(adata)}")
    if not isinstance(key_added, str) or not key_added or "/" in key_added:
        raise ValueError(f"key_added must be a name without '/', got {key_added!r}")
    if key_added == groupby:
        raise ValueError(f"key_added would replace uns[{groupby!r}]; choose another name")
    if not copy:
        return adata
    return adata.to_memory(copy=True) if adata.isbacked else adata.copy()


def batches(adata: Any, batch_key: str | None) -> dict[str, Any]:
    """The keyword that gives a test the batches, if there are any."""
    if batch_key is None:
        return {}
    return {"strata": stored.obs_column(adata, batch_key, "batch_key")}


def require_spared(column: str, *inputs: str | None) -> None:
    if column in inputs:
        raise ValueError(f"the result would replace obs[{column!r}]; choose another key_added")
