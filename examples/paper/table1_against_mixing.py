"""How Table I depends on the length of the chain, which the paper does not give."""

import pandas as pd
from accuracy import accuracies, tuned_svm
from common import load, save

import nullstraw as ns

X, y = load("optdigits", "digit")
svm = {"SVM": tuned_svm(X, y)}
SWEEPS = [3, 10, 30, 100]
chains = {
    "PCARand, published": {n: ns.PCARand(exact=False, sweeps=n) for n in SWEEPS},
    "Margins": {n: ns.Margins(sweeps=n, exact=False) for n in SWEEPS},
}
table = pd.DataFrame(
    {
        name: accuracies(X, y, svm, nulls, n_resamples=1).SVM[SWEEPS]
        for name, nulls in chains.items()
    }
)
table.index = pd.Index(SWEEPS, name="sweeps")
axis = table.plot(marker="o", logx=True, ylim=(0, 100), ylabel="SVM accuracy (%)")
save("table1_against_mixing", table, axis.figure)
