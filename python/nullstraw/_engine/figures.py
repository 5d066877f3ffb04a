"""The figure that every plot starts from, and the colours that they share."""

from typing import TYPE_CHECKING, Any

from .extras import require

if TYPE_CHECKING:
    from matplotlib.figure import Figure

OBSERVED = "#c8451f"
NULL = "#7f8c9b"
ACCENT = "#1f6fb2"


def new_figure(rows: int = 1, columns: int = 1, **options: Any) -> tuple["Figure", Any]:
    """A pyplot figure with a 2-D array of axes, 4.2 × 3.3 inches each unless `figsize` is given."""
    require("matplotlib")
    from matplotlib import pyplot

    options.setdefault("figsize", (4.2 * columns, 3.3 * rows))
    figure, axes = pyplot.subplots(rows, columns, squeeze=False, layout="constrained", **options)
    for axis in axes.flat:
        axis.spines[["top", "right"]].set_visible(False)
    return figure, axes


def literal(text: object) -> str:
    """A user's text for a label. Matplotlib would read `$…$` in it as a formula."""
    return str(text).replace("$", r"\$")
