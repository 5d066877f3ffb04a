"""Writes the files beside it. It must run on nullstraw 0.1.0: python make.py [DIRECTORY]

Each result is pickled, and answers.json has what that release's own methods gave for it.
"""

import datetime
import enum
import functools
import json
import pickle
import sys
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import polars as pl
from sklearn.cluster import AgglomerativeClustering, KMeans
from sklearn.decomposition import PCA

import nullstraw as ns

RNG = np.random.default_rng(0)
CODES = np.repeat([0, 1, 2], 16)
X = RNG.normal(size=(48, 5)) + 5 * RNG.normal(size=(3, 5))[CODES]
FRAME = pd.DataFrame(X, pd.Index([f"cell {i}" for i in range(48)], name="cell"), list("abcde"))
WORDS = np.array(["B", "T", "NK é"])[CODES]
BATCH = pd.Series(np.tile(["x", "y"], 24), FRAME.index, dtype="category", name="batch")
SLICES = np.where(CODES == 0, 3 * (np.arange(48) % 2), CODES)
DAYS = pd.date_range("2024-03-01", periods=48, tz="Europe/Paris", name="day")
FEW = {"n_resamples": 19, "rng": 1}


class Kind(enum.Enum):
    LOW = 1
    MIDDLE = 2
    HIGH = 3

    def __lt__(self, other):
        return self.value < other.value


class Jitter(ns.NullModel):
    def __init__(self, scale):
        self.scale = scale

    def draw(self, X, rng):
        return X + self.scale * rng.normal(size=X.shape)

    def __repr__(self):
        return f"Jitter(scale={self.scale})"


def thirds(values, k=3):
    return KMeans(k, n_init=1, random_state=0).fit_predict(values)


def results():
    def member(data, clusters, **options):
        return ns.membership_test(data, clusters, **options, **FEW)

    def pattern(null, statistic=ns.statistics.spectrum, **options):
        return ns.randomization_test(FRAME, statistic, null, **options, **FEW)

    levels = pd.MultiIndex.from_product([["u", "v"], range(24)], names=["plate", "well"])
    dates = [datetime.date(2024, 1, 1 + code) for code in CODES]
    gaps = pd.Series(CODES, FRAME.index, dtype="Int64").mask(np.arange(48) == 5)
    yield "membership", member(X, 3)
    yield "membership-strata", member(FRAME, WORDS, strata=BATCH, pool=False)
    yield "membership-flat", member(FRAME, gaps, baseline="flat", covariates=np.arange(5.0))
    yield "membership-average", member(FRAME.set_axis(levels), dates, baseline="average")
    yield "membership-pi0", member(X, WORDS, pool=False, pi0=dict.fromkeys(WORDS, 0.3))
    yield "membership-function", member(FRAME.set_axis(DAYS), None, algorithm=thirds)
    yield "membership-partial", member(X, None, algorithm=functools.partial(thirds, k=2))
    yield "membership-fitted", member(X, CODES, algorithm=AgglomerativeClustering(3).fit(FRAME))
    yield "membership-leiden", member(X, None, algorithm=ns.Leiden(8, 0.5))
    yield "membership-pam", member(X, 3, algorithm="pam", strata=pl.Series(list(BATCH)))
    yield "membership-enum", member(X, [Kind(code + 1) for code in CODES])
    yield "split", ns.split_test(X, SLICES, **FEW)
    yield "split-words", ns.split_test(FRAME, np.array(["a", "b", None, "d"])[SLICES], **FEW)
    yield "split-intervals", ns.split_test(X, pd.cut(SLICES, 4), **FEW)
    yield "features", ns.feature_test(FRAME, 2, components=[1], covariates=BATCH.cat.codes, **FEW)
    terms = pd.DataFrame({"n": pd.array(range(48), "Int64"), "odd": BATCH == "y"}, FRAME.index)
    yield "features-frame", ns.feature_test(FRAME, 1, covariates=terms, pi0=0.5, **FEW)
    yield "features-wide", ns.feature_test(RNG.normal(size=(12, 110)), 1, **FEW)
    yield "k", ns.choose_k(X, max_k=4, rng=2**70)
    yield "components", ns.choose_components(X, n_resamples=39, rng=1)
    yield "correlation", ns.correlation_test(FRAME, ns.WithinClusters(strata=BATCH), **FEW)
    periods = FRAME.set_axis(pd.period_range("2024-01", periods=5, freq="M"), axis=1)
    yield "correlation-labels", ns.correlation_test(periods, ns.WithinClusters(WORDS), **FEW)
    texts = FRAME.set_axis(FRAME.columns.astype("string[pyarrow]"), axis=1)
    yield "correlation-own-null", ns.correlation_test(texts, Jitter(2.0), **FEW)
    yield "pcarand", pattern(ns.PCARand(sweeps=5, exact=False), np.max, columns=["a", "c"])
    yield "margins", pattern(ns.Margins(sweeps=5), columns=range(3))
    yield "mixture", pattern(ns.Mixture(2), np.max, alternative="less")
    yield "preserve", pattern(ns.PreserveComponents(1))
    yield "fourier", pattern(ns.InBasis(ns.Fourier(polar=True), ns.Permutation(), "phase"))
    yield "wavelet", pattern(ns.InBasis(ns.Wavelet("haar"), Jitter(1.0)))
    yield "fitted-basis", pattern(ns.InBasis(PCA(3).fit(FRAME), ns.Permutation(None)))
    classifier = ns.KMeansClassifier()
    yield "classification", ns.classification_test(X, WORDS, classifier, ns.Permutation(), **FEW)
    yield "diagnosis", ns.diagnose(FRAME, ns.PCARand(sweeps=5), n_samples=8, max_k=3, rng=1)


def as_text(frame):
    return {"index": list(map(str, frame.index))} | {
        str(name): column.tolist() if column.dtype.kind in "bif" else list(map(str, column))
        for name, column in frame.items()
    }


def answers(result):
    found = {"class": type(result).__name__, "seed": result.seed, "summary": result.summary()}
    found["to_frame"] = as_text(result.to_frame())
    if isinstance(result, ns.MembershipResult):
        found["keep"] = result.keep().tolist()
        found["keep_fdr"] = result.keep(fdr=0.1).tolist()
        found["cluster_table"] = as_text(result.cluster_table())
    if isinstance(result, ns.SplitResult):
        found["merges"] = [list(map(str, names)) for names in result.merges()]
        found["merged_labels"] = list(map(str, result.merged_labels()))
    return found


def annotated():
    adata = anndata.AnnData(X, obs=pd.DataFrame({"batch": BATCH}))
    adata.obs["kind"] = pd.Categorical(WORDS)
    adata.obs["slice"] = pd.Categorical(SLICES.astype(str))
    ns.tl.membership(adata, "kind", batch_key="batch", **FEW)
    ns.tl.split(adata, "slice", **FEW)
    ns.tl.features(adata, n_pcs=2, **FEW)
    return adata


if __name__ == "__main__":
    assert ns.__version__ == "0.1.0"
    folder = Path(sys.argv[1] if len(sys.argv) > 1 else Path(__file__).parent)
    made = dict(results())
    for name, result in made.items():
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(result, 4))
    several = {name: made[name] for name in ("membership-strata", "correlation-own-null", "k")}
    for protocol in (0, 2, 5):
        (folder / f"several-{protocol}.pickle").write_bytes(pickle.dumps(several, protocol))
    lines = [f"{json.dumps(name)}: {json.dumps(answers(result))}" for name, result in made.items()]
    (folder / "answers.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
    anndata.settings.allow_write_nullable_strings = True
    annotated().write_h5ad(folder / "tl.h5ad")
