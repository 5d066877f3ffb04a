"""How many sweeps the Margins chain needs."""

import numpy as np
import pandas as pd

import nullstraw as ns
from benches import data

SWEEPS = (50, 100, 200, 400, 800)
# Every few rows stand for a large data set. The last two rows of the table show that mixing does
# not slow down with the number of rows.
MOST_CELLS = 25_000


def _data_sets():
    penguins = pd.read_csv(data.DIRECTORY / "penguins.csv").select_dtypes("number").dropna()
    for name, X in {
        "mtcars": ns.datasets.mtcars(),
        "penguins": penguins,
        "Glass": ns.datasets.glass(),
        "Jurkat": ns.datasets.jurkat(),
        "Letter": data.letter()[0],
        "optdigits": data.optdigits()[0],
    }.items():
        X = np.asarray(X, dtype=float)
        yield name, X[:: -(-X.size // MOST_CELLS)]
    for n_rows, n_columns in [(40, 600), (1_000, 4), (20_000, 4)]:
        yield "three blobs", data.blobs(n_rows, n_columns, 3, 6)[0]


def mixing():
    """The share of the samples' variance that the hub explains. A default is in bold."""
    for model in ns.PCARand, ns.Margins:
        for name, X in _data_sets():
            row = {"null": model.__name__, "data": f"{name}, {len(X):,} × {X.shape[1]}"}
            for sweeps in SWEEPS:
                share = ns.diagnose(X, model(sweeps=sweeps), max_k=1, rng=0).mixing.hub_share
                mark = "**" if sweeps == model().sweeps else ""
                row[f"{sweeps} sweeps"] = f"{mark}{max(share, 0):.3f}{mark}"
            yield row


def between_seeds():
    """The mean absolute correlation of Glass's Na and Ba in 999 samples, over 10 seeds."""
    glass = ns.datasets.glass()
    pair = [glass.columns.get_loc(name) for name in ("Na", "Ba")]
    for null, method in [
        (ns.PCARand(exact=False), "pearson"),
        (ns.PCARand(), "spearman"),
        (ns.Margins(), "pearson"),
    ]:
        means = [
            np.mean([ns.statistics.abs_correlations(s[:, pair], method=method) for s in samples])
            for samples in (null.stream(glass, 999, rng=seed) for seed in range(10))
        ]
        yield {
            "null": f"`{null!r}`",
            "correlation": method.title(),
            "lowest": f"{min(means):.3f}",
            "highest": f"{max(means):.3f}",
        }


TABLES = [mixing, between_seeds]
