"""What the scripts for Vuokko and Kaski (ICDM 2010) share: their data and their output."""

from pathlib import Path

import numpy as np
import pandas as pd

import nullstraw as ns

EXAMPLES = Path(__file__).resolve().parent.parent
PUBLISHED = ns.PCARand(exact=False, sweeps=400)  # the published chain mixes in these


def load(name: str, label: str) -> tuple[np.ndarray, np.ndarray]:
    frame = pd.read_csv(EXAMPLES.parent / "data" / f"{name}.csv")
    labels = frame.pop(label).to_numpy()
    return frame.to_numpy(dtype=float), labels


def save(name: str, table: pd.DataFrame, figure=None) -> None:
    """Print the table, and write it and the figure to examples/output."""
    directory = EXAMPLES / "output"
    directory.mkdir(exist_ok=True)
    print(table.to_string(float_format="{:.4g}".format))
    table.to_csv(directory / f"{name}.csv")
    if figure is not None:
        figure.savefig(directory / f"{name}.png", dpi=130, bbox_inches="tight")
    print(f"Written to {directory / name}.*")
