"""The page: one HTML file that needs no network, and stays quick for large tables."""

import base64
import io
import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype, is_float_dtype, is_numeric_dtype

from .._core import __version__
from .._engine.extras import require
from .._engine.result import Result
from .wording import plain_settings, plain_summary

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_CSS_PIXELS_PER_INCH = 96
_SENTENCE_END = re.compile(r"(?<=\.)\s")
# On one line, "3 and 7 are one. 41 rows" would read as a run of numbers.
_BEFORE_A_COUNT = re.compile(r"(?<=\.) (?=[\d,]+ of )")


@dataclass(frozen=True)
class Section:
    """A heading, with any of a paragraph, a figure, a table and further sections below it."""

    heading: str
    text: str = ""
    figure: "Figure | None" = None
    table: pd.DataFrame | None = None
    parts: Sequence["Section"] = ()
    #: Whether only the heading shows, until it is clicked.
    is_folded: bool = False


def render(
    title: str,
    result: Result,
    sections: Sequence[Section],
    *,
    notes: Sequence[str] = (),
    command: str | None = None,
) -> bytes:
    """The page, which opens with the result's summary. It closes the sections' figures."""
    jinja2 = require("jinja2")
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters.update(image=_image, columns=_columns)
    verdict, *details = _SENTENCE_END.split(plain_summary(result), maxsplit=1)
    page: str = environment.get_template("report.html").render(
        title=title,
        verdict=verdict,
        details=[line for text in details for line in _BEFORE_A_COUNT.split(text)],
        sections=sections,
        notes=notes,
        command=command,
        settings=plain_settings(result),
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
    if is_bool_dtype(column):
        return [value if value is None else "yes" if value else "no" for value in values]
    if is_numeric_dtype(column):
        return values
    return [value if value is None else str(value) for value in values]


def _shortened(value: float) -> float:
    return value if value.is_integer() else float(f"{value:.6g}")
