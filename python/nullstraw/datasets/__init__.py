"""Three small public data sets, for trying nullstraw out. Each loader credits its source.

They are other people's work, and nullstraw's MIT licence does not cover them.
"""

from importlib.resources import files

import pandas as pd

__all__ = ["glass", "jurkat", "mtcars"]


def _read(name: str, index_col: int | None = None) -> pd.DataFrame:
    with files(__name__).joinpath(name).open("rb") as file:
        return pd.read_csv(file, index_col=index_col)


def glass(*, with_type: bool = False) -> pd.DataFrame:
    """Refractive index and eight oxide concentrations of 214 pieces of glass.

    Parameters
    ----------
    with_type : bool, default False
        Whether to add the column `Type`, the kind of glass.

    Returns
    -------
    pandas.DataFrame
        One row for each piece.

    References
    ----------
    B. German, Glass Identification, UCI Machine Learning Repository, as in R's mlbench package.

    Examples
    --------
    >>> import nullstraw as ns
    >>> ns.datasets.glass().shape
    (214, 9)
    """
    frame = _read("glass.csv")
    return frame if with_type else frame.drop(columns="Type")


def mtcars() -> pd.DataFrame:
    """Eleven measurements of 32 cars.

    Returns
    -------
    pandas.DataFrame
        One row for each car, with the cars' names as the index.

    References
    ----------
    Motor Trend 1974, by way of Henderson and Velleman 1981, as in R.

    Examples
    --------
    >>> import nullstraw as ns
    >>> ns.datasets.mtcars().shape
    (32, 11)
    """
    return _read("mtcars.csv", index_col=0)


def jurkat() -> pd.DataFrame:
    """Ten principal components of 3,381 cells, a mixture of the Jurkat and 293T cell lines.

    Returns
    -------
    pandas.DataFrame
        One row for each cell.

    References
    ----------
    The cells are those of Zheng et al. 2017, doi:10.1038/ncomms14049. The components are
    N. C. Chung's, from R's jackstraw package (GPL-2).

    Examples
    --------
    >>> import nullstraw as ns
    >>> ns.datasets.jurkat().shape
    (3381, 10)
    """
    return _read("jurkat293t.csv")
