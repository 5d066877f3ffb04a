"""Redraw the pictures of the README and the tutorials, from the tutorials' own code.

pip install scanpy
python examples/manual_figures.py
"""

import contextlib
import re
import shutil
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import scanpy as sc
from matplotlib import pyplot
from matplotlib.figure import Figure

import nullstraw as ns

ROOT = Path(__file__).resolve().parent.parent


def run(page: str) -> dict[str, Any]:
    """The variables that a page's examples leave behind."""
    text, variables = (ROOT / "docs" / page).read_text("utf-8"), {}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        shutil.copytree(ROOT / "data", "data")
        for block in re.findall(r"(?ms)^```python\n(.*?)^```", text):
            exec(block, variables)
    return variables


def save(name: str, height: float, *figures: Figure) -> None:
    """Side by side, at one height in inches."""
    panels = []
    for figure in figures:
        figure.set_size_inches(figure.get_figwidth() * (0.75 if len(figures) > 1 else 1), height)
        figure.set_dpi(110)
        figure.canvas.draw()
        panels.append(np.asarray(figure.canvas.buffer_rgba()))
    pyplot.imsave(ROOT / "docs" / "images" / name, np.hstack(panels))


def main() -> None:
    pyplot.switch_backend("agg")
    result = run("tutorial-table.md")["result"]
    save("penguins.png", 4, result.plot(), result.markers.plot())

    adata = run("tutorial-cells.md")["adata"]
    sc.pp.neighbors(adata)
    sc.tl.umap(adata)
    map_, tree = ns.pl.audit(adata), ns.pl.split(adata)
    tree.set_figwidth(9)
    save("cells.png", 5, map_, tree)
    save("cell-markers.png", 4, ns.pl.markers(adata))


if __name__ == "__main__":
    main()
