"""A pipeline is tested on the matrix that its last step sees."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

import nullstraw as ns
from testbed.data import DIRECTORY

RAW = pd.read_csv(DIRECTORY / "penguins.csv").rename(index="bird {}".format)
MEASURES = RAW.select_dtypes("float").columns.tolist()
WHOLE = RAW[MEASURES].dropna()
KMEANS = KMeans(3, n_init=3, random_state=0)
BY_NAME = make_column_transformer(
    (make_pipeline(SimpleImputer(), StandardScaler()), MEASURES), (OneHotEncoder(), ["island"])
)
# name: (X, the early steps)
CASES = {
    "scales in place": (WHOLE, [StandardScaler(copy=False)]),
    "scales an array": (WHOLE.to_numpy(), [StandardScaler(copy=False)]),
    "imputes": (RAW[MEASURES], [SimpleImputer(), "passthrough", StandardScaler()]),
    "picks and encodes": (RAW, [BY_NAME]),
    "a plain function": (WHOLE, [FunctionTransformer(np.log)]),
}


@pytest.mark.parametrize("test", [ns.membership_test, ns.split_test])
@pytest.mark.parametrize("fitted", [False, True])
@pytest.mark.parametrize("name", CASES)
def test_the_result_is_that_of_the_last_step(test, fitted, name):
    X, early = CASES[name]
    before = X.copy()
    pipeline = clone(make_pipeline(*early, KMEANS))
    seen = np.asarray(clone(pipeline[:-1]).fit_transform(X.copy()))
    found = test(X, pipeline.fit(X.copy()) if fitted else pipeline, rng=0)
    np.testing.assert_allclose(found.pvalue, test(seen, KMEANS, rng=0).pvalue)
    assert pd.DataFrame(X).equals(pd.DataFrame(before))


def test_a_pipeline_as_the_algorithm_keeps_the_row_names_and_replays():
    pipeline = make_pipeline(StandardScaler(), make_pipeline(KMEANS))
    labels = pd.Series(clone(pipeline).fit_predict(WHOLE), WHOLE.index)
    found = ns.membership_test(WHOLE, labels[::-1], algorithm=pipeline, rng=0)
    scaled = StandardScaler().fit_transform(WHOLE)
    expected = ns.membership_test(scaled, labels, algorithm=KMEANS, rng=0)
    np.testing.assert_allclose(found.pvalue, expected.pvalue)
    assert found.to_frame().index.equals(WHOLE.index)
    again = ns.membership_test(WHOLE, labels, **found.settings, rng=found.seed)
    np.testing.assert_array_equal(again.pvalue, found.pvalue)


def test_columns_in_another_order_than_at_the_fit_are_refused():
    mixture = GaussianMixture(2, random_state=0).fit(WHOLE)
    with pytest.raises(ValueError, match="same order"):
        ns.split_test(WHOLE[MEASURES[::-1]], mixture, rng=0)
