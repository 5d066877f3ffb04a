"""Opens saved results: the archives that `save` writes, and the pickles of release 0.1.0."""

import os
from pathlib import Path
from typing import Any

from .archive import read_archive
from .pickles import read_pickle


def load(path: str | os.PathLike[str]) -> Any:
    """Open a result that `result.save` wrote, or that was pickled with nullstraw 0.1.0.

    No code from the file is run. A setting that was code, such as your own function, null model
    or scikit-learn estimator, comes back as its name; pass the real one to repeat the test.

    Parameters
    ----------
    path : str or path-like
        The file.

    Returns
    -------
    Result
        The result, of the class that was saved. A pickled list, tuple or dict of results comes
        back as such.

    Raises
    ------
    ValueError
        If the file is damaged, holds no result, or needs a later release.

    Examples
    --------
    >>> import pathlib, tempfile, nullstraw as ns
    >>> result = ns.choose_k(ns.datasets.mtcars(), rng=0)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     result.save(pathlib.Path(folder, "cars.nullstraw"))
    ...     again = ns.load(pathlib.Path(folder, "cars.nullstraw"))
    >>> again.to_frame().equals(result.to_frame())
    True
    """
    with Path(path).open("rb") as file:
        read = read_archive if file.peek(2).startswith(b"PK") else read_pickle
        return read(file, os.fspath(path))
