"""The demo: an audit and the two published methods, on data that need no download."""

import textwrap
import time
from collections.abc import Iterator

from sklearn.datasets import load_wine

import nullstraw as ns

from ..reports.profiles import traits
from ..reports.wording import plain_summary

_SEED = 0
# Enough for a lone finding among 36 pairs to reach a false discovery rate of 0.05.
_RESAMPLES = 1999


def tell() -> Iterator[str]:
    """The demo's paragraphs, each as soon as it is known."""
    start = time.perf_counter()
    yield from _wine()
    yield from _jurkat()
    yield from _glass()
    yield f"That took {time.perf_counter() - start:.1f} s. For a table of your own, run:"
    yield "  nullstraw audit FILE --report out.html"


def _prose(text: str) -> str:
    return textwrap.fill(text, 88, break_on_hyphens=False)


def _wine() -> Iterator[str]:
    wine = load_wine(as_frame=True)
    X, cultivars, k = wine.data, wine.target.map(dict(enumerate("ABC"))), 6
    yield "1. Which clusters are real, and what sets them apart? (the audit)"
    yield _prose(
        f"The Wine data hold {X.shape[1]} measurements of {len(X)} Italian wines. Asked for {k} "
        f"clusters, k-means gives {k}, whether or not there are so many. The audit joins clusters "
        "that have no gap between them, marks the doubtful rows, and finds each group's markers."
    )
    result = ns.audit((X - X.mean()) / X.std(), k, features=X, rng=_SEED)
    yield _prose(plain_summary(result))
    lines = [f"  {'group':<7}{'wines':>5}   {'cultivar':<10}higher in"]
    for group, higher in traits(result.markers, 3)["higher in"].items():
        shares = cultivars[result.labels == group].value_counts()
        most = f"{shares.iloc[0] / shares.sum():.0%} {shares.index[0]}"
        lines.append(f"  {group!s:<7}{shares.sum():>5}   {most:<10}{higher}")
    yield "\n".join(lines)
    yield "The wines come from three cultivars, A, B and C, which the audit was not told."


def _glass() -> Iterator[str]:
    X = ns.datasets.glass()
    yield "3. Is a correlation more than the cluster structure? (PCARand, Vuokko and Kaski 2010)"
    yield _prose(
        f"The Glass data hold {X.shape[1]} measurements of {len(X)} pieces of glass, which come "
        "in several kinds. Two elements can be correlated merely because one kind is rich in "
        "both. Each null model below makes random data sets that keep something of the real one, "
        "and a correlation counts only if it is stronger than theirs."
    )
    nulls = {
        "permutation": (ns.Permutation(), "each column's values"),
        "within-clusters": (ns.WithinClusters(), "those, cluster by cluster"),
        "PCARand, published": (ns.PCARand(exact=False), "the principal components"),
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
    yield "2. Does each cell follow its cluster's profile? (the jackstraw, Chung 2020)"
    yield _prose(
        f"The Jurkat data hold {len(X):,} single cells from two cell lines. k-means puts every "
        "cell in one of two clusters, however poorly it fits. The published jackstraw hides "
        "synthetic cells with no profile among the real ones, clusters again, and sees which real "
        "cells fit better than those. A cell is kept if its chance of belonging is 80% or more."
    )
    result = ns.membership_test(X, 2, baseline="flat", alternative="two-sided", rng=_SEED)
    cells = result.to_frame()
    lines = [f"  {'cluster':<9}{'cells':>7}{'p < 0.05':>11}{'kept':>9}"]
    for name, cluster in cells.groupby("cluster", observed=True):
        small, sure = (cluster["pvalue"] < 0.05).mean(), cluster["keep"].mean()
        lines.append(f"  {name!s:<9}{len(cluster):>7,}{small:>11.1%}{sure:>9.1%}")
    yield "\n".join(lines)
    kept = int(cells["keep"].sum())
    yield _prose(
        f"{kept:,} cells are confident members. The other {len(cells) - kept:,} fit too "
        "loosely to tell, and can be set aside before the clusters are compared."
    )
