"""Figure 3: the absolute correlations of optdigits, and of 10 samples of each null model."""

import numpy as np
import pandas as pd
from common import PUBLISHED, load, save
from matplotlib import pyplot

import nullstraw as ns

X, _ = load("optdigits", "digit")
varying = np.ptp(X, axis=0) > 0


def correlations(sample):
    return ns.statistics.abs_correlations(sample[:, varying])


found = {"data": correlations(X)}
for name, null in {
    "PCARand": ns.PCARand(),
    "PCARand, published": PUBLISHED,
    "Margins": ns.Margins(exact=False),
    "all cells permuted": ns.Permutation(axis=None),
}.items():
    result = ns.randomization_test(X, correlations, null, n_resamples=10, rng=0)
    found[name] = result.null_distribution.ravel()

figure, axis = pyplot.subplots()
for name, values in found.items():
    style = {"color": "0.85"} if name == "data" else {"histtype": "step", "linewidth": 1.5}
    axis.hist(values, np.linspace(0, 1, 41), density=True, log=True, label=name, **style)
axis.set(xlabel="absolute correlation", ylabel="density")
axis.legend()
summaries = {name: pd.Series(values).describe() for name, values in found.items()}
save("figure3_correlations", pd.DataFrame(summaries).T[["mean", "50%", "max"]], figure)
