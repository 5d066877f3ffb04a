"""Reports: one HTML file that needs no network, and stays quick for large tables."""

import base64
import io
import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype, is_float_dtype, is_numeric_dtype

from .._core import __version__
from .._engine.extras import require
from .._engine.files import staged
from .._engine.result import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_CSS_PIXELS_PER_INCH = 96
_LONGEST_SETTING = 200


@dataclass(frozen=True)
class Section:
    """A heading, with any of a paragraph, figures and a table below it."""

    heading: str
    text: str = ""
    figures: Sequence["Figure"] = ()
    table: pd.DataFrame | None = None


def write_report(result: Result, path: str | os.PathLike[str], *, title: str | None = None) -> None:
    """Write any result as one HTML file: its finding, plot, table, settings and seed.

    This needs the `plot` extra.

    Parameters
    ----------
    result : Result
        What any of nullstraw's tests returned.
    path : str or path-like
        The file, which is replaced if it exists. It appears whole or not at all.
    title : str, optional
        The page's heading. By default, the name of the result's class.

    Examples
    --------
    >>> import tempfile, pathlib, nullstraw as ns
    >>> result = ns.correlation_test(ns.datasets.glass(), ns.Permutation(), rng=0)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     ns.write_report(result, pathlib.Path(folder, "glass.html"), title="Glass")
    """
    if not isinstance(result, Result):
        raise TypeError(f"result must be what a nullstraw test returns, got {type(result)}")
    table = result.to_frame()
    if not isinstance(table.index, pd.RangeIndex) or table.index.name is not None:
        table = table.reset_index(allow_duplicates=True)
    sections = [Section("Plot", figures=[result.plot()]), Section("Results", table=table)]
    page = render(title or type(result).__name__, result, sections)
    with staged(Path(path)) as draft:
        draft.write_bytes(page)


def render(
    title: str,
    result: Result,
    sections: Sequence[Section],
    *,
    notes: Sequence[str] = (),
    command: str | None = None,
) -> bytes:
    """The page. It closes the sections' figures."""
    jinja2 = require("jinja2")
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters.update(image=_image, columns=_columns, setting=_setting)
    page: str = environment.get_template("report.html").render(
        title=title,
        finding=result.summary(),
        sections=sections,
        notes=notes,
        command=command,
        settings={**result.settings, "seed": result.seed},
        version=__version__,
    )
    return page.encode(errors="replace")


def _image(figure: "Figure") -> dict[str, Any]:
    from matplotlib import pyplot

    png = io.BytesIO()
    with warnings.catch_warnings():
        # A name in a script that the font lacks is still right in the table.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(png, format="png", dpi=1.5 * _CSS_PIXELS_PER_INCH)
    width = round(figure.get_figwidth() * _CSS_PIXELS_PER_INCH)
    pyplot.close(figure)
    return {"data": base64.b64encode(png.getvalue()).decode(), "width": width}


def _columns(table: pd.DataFrame) -> list[dict[str, Any]]:
    return [
        {
            "name": str(name),
            "numeric": is_numeric_dtype(column) and not is_bool_dtype(column),
            "values": _json_values(column),
        }
        for name, column in table.items()
    ]


def _json_values(column: "pd.Series[Any]") -> list[Any]:
    values: list[Any] = column.astype(object).where(column.notna(), None).tolist()
    if is_float_dtype(column):
        # JSON has no infinity; JavaScript's Number() reads it from text.
        infinite = {np.inf: "Infinity", -np.inf: "-Infinity"}
        return [v if v is None else infinite.get(v) or _shortened(v) for v in values]
    if is_numeric_dtype(column) and not is_bool_dtype(column):
        return values
    return [value if value is None else str(value) for value in values]


def _shortened(value: float) -> float:
    return value if value.is_integer() else float(f"{value:.6g}")


def _setting(value: object) -> str:
    text = " ".join(str(value).split())
    return text if len(text) <= _LONGEST_SETTING else text[:_LONGEST_SETTING] + "…"
