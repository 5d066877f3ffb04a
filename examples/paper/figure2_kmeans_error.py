"""Figure 2: the k-means error of optdigits, and its mean over 10 samples of each null model."""

from functools import partial

import pandas as pd
from common import PUBLISHED, load, save

import nullstraw as ns

X, _ = load("optdigits", "digit")
KS = [2, 5, 10, 20, 40]
error = partial(ns.statistics.kmeans_error, k=KS, n_init=1, rng=0)
nulls = {
    "PCARand": ns.PCARand(),
    "PCARand, published": PUBLISHED,
    "Margins": ns.Margins(exact=False),
    "Mixture(10)": ns.Mixture(10),
} | {f"PreserveComponents({n})": ns.PreserveComponents(n) for n in (1, 4, 8, 16)}

table = pd.DataFrame({"data": error(X)}, index=pd.Index(KS, name="k"))
for name, null in nulls.items():
    result = ns.randomization_test(X, error, null, n_resamples=10, rng=0)
    table[name] = result.null_distribution.mean(axis=0)

styles = ["ko-", *(":" if name.startswith("Preserve") else "-" for name in nulls)]
axis = table.plot(style=styles, ylabel="sum of squared distances to the centres")
axis.legend(loc="upper left", bbox_to_anchor=(1, 1))
save("figure2_kmeans_error", table.T, axis.figure)
