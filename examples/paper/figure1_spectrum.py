"""Figure 1: the singular values of Glass, and their means over 100 samples of each null model."""

import numpy as np
import pandas as pd
from common import PUBLISHED, save

import nullstraw as ns

glass = ns.datasets.glass()
nulls = {
    "PCARand": ns.PCARand(),
    "PCARand, published": PUBLISHED,
    "Mixture(5)": ns.Mixture(5),
    "PreserveComponents(1)": ns.PreserveComponents(1),
    "Margins": ns.Margins(exact=False),
}
table = pd.DataFrame({"data": ns.statistics.spectrum(glass)}, index=np.arange(1, 10))
for name, null in nulls.items():
    result = ns.randomization_test(glass, ns.statistics.spectrum, null, n_resamples=100, rng=0)
    table[name] = result.null_distribution.mean(axis=0)

styles = ["ko", *["-"] * len(nulls)]
axis = table.plot(style=styles, logy=True, xlabel="component", ylabel="singular value")
save("figure1_spectrum", table, axis.figure)
