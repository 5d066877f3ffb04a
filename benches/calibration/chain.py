"""How many sweeps the Margins chain needs."""

import numpy as np
import pandas as pd

import nullstraw as ns
from testbed import data

SWEEPS = (50, 100, 200, 400, 800)
# Every few rows stand for a large data set. The blobs show that mixing does not slow down with
# the number of rows.
MOST_CELLS = 25_000


def _distant_blobs():
    return data.blobs(1_000, 6, 2, 30)[0]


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
    yield "two distant blobs", _distant_blobs()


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
    """The mean absolute correlation of two columns in 999 samples, over 10 seeds."""
    glass = ns.datasets.glass()
    na_ba = ("Glass, Na and Ba", glass, [glass.columns.get_loc(name) for name in ("Na", "Ba")])
    for (name, X, pair), null, method in [
        (na_ba, ns.PCARand(exact=False), "pearson"),
        (na_ba, ns.PCARand(), "spearman"),
        (na_ba, ns.Margins(), "pearson"),
        (("two distant blobs, 200 rows", _distant_blobs()[:200], [0, 1]), ns.PCARand(), "spearman"),
    ]:
        means = [
            np.mean([ns.statistics.abs_correlations(s[:, pair], method=method) for s in samples])
            for samples in (null.stream(X, 999, rng=seed) for seed in range(10))
        ]
        yield {
            "data": name,
            "null": type(null).__name__ + ("" if getattr(null, "exact", True) else ", published"),
            "correlation": method.title(),
            "lowest": f"{min(means):.3f}",
            "highest": f"{max(means):.3f}",
        }


TABLES = [mixing, between_seeds]
