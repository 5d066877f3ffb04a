"""The data on which the defaults are tuned, apart from the scoreboard's own."""

import anndata
import numpy as np
import pandas as pd
from scipy import sparse

from testbed.data import DIRECTORY, letter

from .cases import Labelled, table


def tables() -> dict[str, Labelled]:
    olive, hawks, body, geyser = (
        pd.read_csv(DIRECTORY / f"{name}.csv") for name in ("olive", "hawks", "body", "faithful")
    )
    strokes, letters = letter()
    chosen = np.flatnonzero(np.isin(letters, list("AOSW")))[:1200]
    return {
        "olive": table(olive.select_dtypes("number"), olive["area"]),
        "hawks": table(hawks.drop(columns="Species"), hawks["Species"]),
        "body": table(body.drop(columns="sex"), body["sex"]),
        "faithful": table(geyser, geyser["eruptions"] > 3),
        "letters": table(strokes[chosen], letters[chosen]),
    }


def simulated_cells(sizes, changed: float, seed: int, n_genes: int = 1000) -> anndata.AnnData:
    """Counts of cell types that each change a share of the genes, with correlated genes."""
    rng = np.random.default_rng(seed)
    truth = np.repeat(np.arange(len(sizes)), sizes)
    shape = (len(sizes), n_genes)
    types = rng.normal(0, 1.2, shape) * (rng.random(shape) < changed)
    programmes = rng.normal(size=(len(truth), 4)) @ rng.normal(0, 0.12, (4, n_genes))
    depth = rng.normal(0, 0.4, (len(truth), 1))
    rates = np.exp(rng.normal(-1.5, 1.3, n_genes) + types[truth] + programmes + depth)
    counts = rng.poisson(rates * rng.gamma(5, 1 / 5, rates.shape))
    names = np.arange(len(truth)).astype(str)
    obs = pd.DataFrame({"truth": truth, "total_counts": counts.sum(axis=1)}, index=names)
    return anndata.AnnData(sparse.csr_array(counts), obs)


def cells() -> dict[str, anndata.AnnData]:
    return {
        "far types": simulated_cells([600, 400, 200, 100, 50], 0.2, 0),
        "near types": simulated_cells([500, 500, 300, 200, 100, 100], 0.07, 1),
    }
