"""Table IV: how many of Glass's 36 absolute correlations each null model finds low or high.

As in the paper, each tail gets its own Benjamini–Hochberg adjustment at 0.05.
"""

import pandas as pd
from common import PUBLISHED, save

import nullstraw as ns

glass = ns.datasets.glass()
nulls = {
    "all cells permuted": ns.Permutation(axis=None),
    "Margins": ns.Margins(exact=False),
    "PCARand, published": PUBLISHED,
    **{f"Mixture({k})": ns.Mixture(k) for k in (1, 5, 10)},
    **{f"PreserveComponents({n})": ns.PreserveComponents(n) for n in (1, 5)},
    "WithinClusters": ns.WithinClusters(),
}
rows = {}
for name, null in nulls.items():
    pairs = ns.correlation_test(glass, null, rng=0).to_frame().set_index(["a", "b"])
    rows[name] = {
        "low": (ns.fdr.bh(pairs.p_low) <= 0.05).sum(),
        "high": (ns.fdr.bh(pairs.p_high) <= 0.05).sum(),
        "Na–Ba null mean": pairs.null_mean["Na", "Ba"],
        "Na–Ba p_high": pairs.p_high["Na", "Ba"],
    }
save("table4_glass", pd.DataFrame.from_dict(rows, orient="index"))
