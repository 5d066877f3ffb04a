"""The demo: each method answers one question on data that ship with the package."""

import textwrap
import time
from collections.abc import Iterator

import nullstraw as ns

_SEED = 0
# Enough for a lone finding among 36 pairs to reach a false discovery rate of 0.05.
_RESAMPLES = 1999


def tell() -> Iterator[str]:
    """The demo's paragraphs, each as soon as it is known."""
    start = time.perf_counter()
    yield from _glass()
    yield from _jurkat()
    yield f"That took {time.perf_counter() - start:.1f} s. For a table of your own, run:"
    yield "  nullstraw membership FILE --report out.html"


def _prose(text: str) -> str:
    return textwrap.fill(text, 88, break_on_hyphens=False)


def _glass() -> Iterator[str]:
    X = ns.datasets.glass()
    yield "1. Is a correlation more than the cluster structure?"
    yield _prose(
        f"The Glass data hold {X.shape[1]} measurements of {len(X)} pieces of glass, which come "
        "in several kinds. Two elements can be correlated merely because one kind is rich in "
        "both. Each null model below makes random data sets that keep something of the real one, "
        "and a correlation counts only if it is stronger than theirs."
    )
    nulls = {
        "Permutation": (ns.Permutation(), "each column's values"),
        "WithinClusters": (ns.WithinClusters(), "those, cluster by cluster"),
        "PCARand(exact=False)": (ns.PCARand(exact=False), "the principal components"),
    }
    lines = [f"  {'null model':<22}{'keeps':<27}{'pairs found':>11}   sodium and barium"]
    found = []
    for name, (null, keeps) in nulls.items():
        pairs = ns.correlation_test(X, null, n_resamples=_RESAMPLES, rng=_SEED).to_frame()
        example = pairs[(pairs["a"] == "Na") & (pairs["b"] == "Ba")].iloc[0]
        found.append(int((pairs["verdict"] == "high").sum()))
        count = f"{found[-1]} of {len(pairs)}"
        verdict = "related" if example["verdict"] == "high" else "explained"
        verdict += f" (q = {example['qvalue']:.1g})"
        lines.append(f"  {name:<22}{keeps:<27}{count:>11}   {verdict}")
    yield "\n".join(lines)
    yield _prose(
        f"The usual test, which ignores clusters, finds {found[0]} strong correlations. "
        f"Once the kinds of glass are accounted for, {found[1]} remain; "
        f"and {found[2] or 'none'} go beyond what the principal components explain."
    )


def _jurkat() -> Iterator[str]:
    X = ns.datasets.jurkat()
    yield "2. Does each cell belong to its cluster?"
    yield _prose(
        f"The Jurkat data hold {len(X):,} single cells from two cell lines. k-means puts every "
        "cell in one of two clusters, however poorly it fits. The jackstraw hides synthetic cells "
        "that belong nowhere among the real ones, clusters again, and sees which real cells fit "
        "better than those. A cell's PIP is the chance that it is a true member."
    )
    cells = ns.membership_test(X, 2, rng=_SEED).to_frame()
    lines = [f"  {'cluster':<9}{'cells':>7}{'p < 0.05':>11}{'PIP > 0.8':>12}"]
    for name, cluster in cells.groupby("cluster", observed=True):
        small, sure = (cluster["pvalue"] < 0.05).mean(), (cluster["pip"] > 0.8).mean()
        lines.append(f"  {name!s:<9}{len(cluster):>7,}{small:>11.0%}{sure:>12.0%}")
    yield "\n".join(lines)
    doubtful = int((cells["pip"] <= 0.8).sum())
    yield _prose(
        f"{len(cells) - doubtful:,} cells are confident members. The other {doubtful:,} fit too "
        "loosely to tell, and can be set aside before the clusters are compared."
    )
