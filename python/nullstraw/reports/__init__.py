"""Reports: a result as one HTML page, for a reader who knows neither Python nor the method."""

import os
from pathlib import Path

from .._engine.files import staged
from .._engine.result import Result
from .._engine.types import MatrixLike
from .clusterings import Map
from .contents import contents, title_of
from .page import render


def write_report(
    result: Result,
    path: str | os.PathLike[str],
    *,
    title: str | None = None,
    coordinates: MatrixLike | None = None,
) -> None:
    """Write any result as one HTML file to send to a colleague.

    The page opens with the verdict, and says how to read each figure and table. For an audit it
    shows a map of the rows, the tree of merges, each group's markers and the doubtful rows. This
    needs the `plot` extra.

    Parameters
    ----------
    result : Result
        What any of nullstraw's tests returned.
    path : str or path-like
        The file, which is replaced if it exists. It appears whole or not at all.
    title : str, optional
        The page's heading. By default it names the question that the result answers.
    coordinates : array-like of shape (n_rows, 2), optional
        Where to draw the rows of an audit, a split test or a membership test, such as on your
        UMAP. By default an audit uses two principal components, and the others have no map.

    Examples
    --------
    >>> import tempfile, pathlib, nullstraw as ns
    >>> result = ns.audit(ns.datasets.jurkat(), 2, rng=0)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     ns.write_report(result, pathlib.Path(folder, "cells.html"), title="Two cell lines")
    """
    if not isinstance(result, Result):
        raise TypeError(f"result must be what a nullstraw test returns, got {type(result)}")
    where = None if coordinates is None else Map.given(coordinates, result)
    page = render(title or title_of(result), result, contents(result, where))
    with staged(Path(path)) as draft:
        draft.write_bytes(page)
