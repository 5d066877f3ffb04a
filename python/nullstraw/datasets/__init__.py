"""Three small public data sets, for trying nullstraw out. Each loader credits its source."""

from importlib.resources import files

import pandas as pd

__all__ = ["glass", "jurkat", "mtcars"]


def _read(name: str, index_col: int | None = None) -> pd.DataFrame:
    with files(__name__).joinpath(name).open("rb") as file:
        return pd.read_csv(file, index_col=index_col)


def glass(*, with_type: bool = False) -> pd.DataFrame:
    """Refractive index and eight oxide concentrations of 214 pieces of glass.

    `with_type` adds the column `Type`, the kind of glass.
    Source: B. German, Glass Identification, UCI Machine Learning Repository.

    >>> glass().shape
    (214, 9)
    """
    frame = _read("glass.csv")
    return frame if with_type else frame.drop(columns="Type")


def mtcars() -> pd.DataFrame:
    """Eleven measurements of 32 cars, with the cars' names as the index.

    Source: Motor Trend 1974, by way of Henderson and Velleman 1981.

    >>> mtcars().shape
    (32, 11)
    """
    return _read("mtcars.csv", index_col=0)


def jurkat() -> pd.DataFrame:
    """Ten principal components of 3,381 cells, a mixture of the Jurkat and 293T cell lines.

    Source: Zheng et al. 2017, doi:10.1038/ncomms14049.

    >>> jurkat().shape
    (3381, 10)
    """
    return _read("jurkat293t.csv")
