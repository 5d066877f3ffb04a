"""A Series or frame that goes with X is matched to it by index, in every call."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import nullstraw as ns
from nullstraw._engine.inputs import as_covariates, as_groups, as_table

from .calls import LABELS, X

FRAME = pd.DataFrame(X, [f"row {i}" for i in range(len(X))], list("abcdef"))
BY_ROW = pd.Series(LABELS, FRAME.index)
BY_COLUMN = pd.Series([0.0, 1, 4, 9, 16, 25], FRAME.columns)
FLAT = {"baseline": "flat", "n_resamples": 10, "rng": 0}


def _sample(null):
    return null.sample(FRAME, 1, rng=0)


# name: (the call, what goes with X)
CALLS = {
    "membership labels": (lambda s: ns.membership_test(FRAME, s, rng=0).pvalue, BY_ROW),
    "membership strata": (
        lambda s: ns.membership_test(FRAME, 3, strata=s, rng=0).pvalue,
        pd.Series(np.arange(len(X)) % 2, FRAME.index),
    ),
    "membership covariates": (
        lambda s: ns.membership_test(FRAME, 3, covariates=s, **FLAT).statistic,
        BY_COLUMN,
    ),
    "split labels": (lambda s: ns.split_test(FRAME, s, rng=0).statistic, BY_ROW),
    "marker features": (lambda s: ns.marker_test(FRAME, LABELS, features=s).auc, FRAME**2),
    "feature covariates": (
        lambda s: ns.feature_test(FRAME, 1, covariates=s, n_resamples=9, rng=0).statistic,
        pd.get_dummies(BY_ROW),
    ),
    "classes": (
        lambda s: (
            ns.classification_test(
                FRAME, s, ns.KMeansClassifier(), ns.Permutation(), n_resamples=3, rng=0
            ).statistic
        ),
        BY_ROW,
    ),
    "known groups": (lambda s: _sample(ns.WithinClusters(s)), BY_ROW),
    "null strata": (lambda s: _sample(ns.WithinClusters(1, strata=s)), BY_ROW),
    "outcome": (lambda s: _sample(ns.WithinClusters(3, outcome=s)), BY_ROW),
    "groups in a basis": (lambda s: _sample(ns.InBasis(PCA(), ns.WithinClusters(s))), BY_ROW),
    "discriminants": (
        lambda s: _sample(ns.InBasis(LinearDiscriminantAnalysis(), ns.Permutation(), labels=s)),
        BY_ROW,
    ),
    "pip groups": (
        lambda s: ns.fdr.pip(pd.Series(np.where(LABELS, 0.9, 1e-6), FRAME.index), groups=s),
        BY_ROW,
    ),
}


@pytest.mark.parametrize("name", CALLS)
def test_another_order_is_matched_and_other_names_are_refused(name):
    call, given = CALLS[name]
    shuffled = given.sample(frac=1, random_state=0)
    np.testing.assert_array_equal(call(shuffled), call(given.to_numpy()))
    with pytest.raises(ValueError, match=r"lacks X's (row|column) '\w.*to_numpy"):
        call(given.reset_index(drop=True))


def test_a_shuffled_frame_is_matched_to_labels_that_are_only_numbered():
    frame = pd.DataFrame(X).sample(frac=1, random_state=0)
    codes = as_groups(pd.Series(LABELS), as_table(frame), name="labels").codes
    np.testing.assert_array_equal(codes, LABELS[frame.index])


def test_a_matrix_without_names_takes_a_series_in_its_order():
    labels = pd.Series(LABELS, np.arange(len(X))[::-1])
    for unnamed in (X, pa.table(dict(FRAME.reset_index(drop=True)))):
        table = as_table(unnamed)
        np.testing.assert_array_equal(as_groups(labels, table, name="labels").codes, LABELS)
        np.testing.assert_array_equal(as_covariates(labels, table, axis=0)[:, 0], LABELS)


def test_repeated_names_match_only_in_the_same_order():
    table = as_table(pd.DataFrame(X[:3], ["a", "a", "b"]))
    same = pd.Series([2, 0, 1], ["a", "a", "b"])
    assert as_groups(same, table, name="labels").codes.tolist() == [2, 0, 1]
    with pytest.raises(ValueError, match="'a' names two rows"):
        as_groups(same[::-1], table, name="labels")


def test_an_index_of_several_levels_is_matched():
    index = pd.MultiIndex.from_product([["u", "v"], range(len(X) // 2)])
    labels = pd.Series(LABELS, index).sample(frac=1, random_state=0)
    codes = as_groups(labels, as_table(pd.DataFrame(X, index)), name="labels").codes
    np.testing.assert_array_equal(codes, LABELS)


def test_an_arrow_table_keeps_its_names_and_takes_arrow_labels():
    table = as_table(pa.Table.from_pandas(FRAME))
    pd.testing.assert_frame_equal(pd.DataFrame(table.values, table.rows, table.columns), FRAME)
    labels = pa.chunked_array([np.array(["u", "v", "w"])[LABELS]]).dictionary_encode()
    np.testing.assert_array_equal(as_groups(labels, table, name="labels").codes, LABELS)
    with pytest.raises(ValueError, match="NaN at row 1, column 'a'"):
        as_table(pa.table({"a": [1, None], "b": [1.0, 2.0]}))
    with pytest.raises(TypeError, match="column 'kind'"):
        as_table(pa.table({"a": [1, 2], "kind": ["u", "v"]}))
