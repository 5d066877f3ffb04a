import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import ExtraTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

import nullstraw as ns
from testbed.data import blobs

X, Y = blobs(200, 4, 2, distance=4)


def test_accuracy_is_that_of_one_stratified_split():
    result = ns.classification_test(X, Y, GaussianNB(), ns.Permutation(), rng=0)
    test = np.isin(np.arange(200), result.test_rows)
    assert test.sum() == 50
    assert abs(Y[test].sum() - Y.sum() / 4) < 1
    assert result.statistic == GaussianNB().fit(X[~test], Y[~test]).score(X[test], Y[test])
    assert result.pvalue == 0.01
    assert result.null_distribution.mean() == pytest.approx(0.5, abs=0.05)


def test_a_null_that_keeps_the_classes_explains_the_accuracy():
    assert ns.classification_test(X, Y, GaussianNB(), ns.WithinClusters(Y), rng=0).pvalue > 0.05


@pytest.mark.parametrize(
    ("null", "gap"),
    [
        (ns.WithinClusters(), 1.6),
        (ns.WithinClusters(2), 1),
        (ns.InBasis("fourier", ns.WithinClusters(2)), 1),
    ],
    ids=repr,
)
def test_fitted_clusters_explain_classes_that_are_overlapping_clusters(null, gap):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=2000)
    data = rng.normal(size=(2000, 6)) + gap * np.outer(y, [2, 0, 1, -1, 0, 0])
    result = ns.classification_test(data, y, GaussianNB(), null, n_resamples=19, rng=0)
    assert result.null_distribution.mean() == pytest.approx(result.statistic, abs=0.04)


def test_a_random_estimator_follows_the_seed_and_is_left_unfitted():
    tree = make_pipeline(StandardScaler(), ExtraTreeClassifier())
    first, second = (
        ns.classification_test(X, Y, tree, ns.Permutation(), n_resamples=9, rng=0, n_jobs=n_jobs)
        for n_jobs in (1, 3)
    )
    np.testing.assert_array_equal(first.null_distribution, second.null_distribution)
    assert tree[-1].random_state is None
    assert not hasattr(tree[-1], "tree_")


def test_a_pipeline_sees_column_names_and_the_users_own_labels():
    frame, y = pd.DataFrame(X, columns=list("abcd")), np.array(["no", "yes", "rare"])[Y]
    y[0] = "rare"
    model = make_pipeline(
        make_column_transformer((StandardScaler(), ["a", "c", "d"])),
        LogisticRegression(class_weight={"yes": 2}),
    )
    result = ns.classification_test(frame, y, model, ns.Permutation(), n_resamples=4, rng=0)
    assert result.pvalue == 0.2


@pytest.mark.parametrize(
    ("y", "estimator", "options", "message"),
    [
        (Y[:5], GaussianNB(), {}, r"\(5,\).*\(200, 4\)"),
        (X[:, 0], GaussianNB(), {}, "must be classes"),
        (0 * Y, GaussianNB(), {}, "must be classes"),
        ([None, *Y[1:]], GaussianNB(), {}, "missing for row 0"),
        (Y, LinearRegression(), {}, "classifier"),
        (Y, GaussianNB, {}, "classifier"),
        (Y, "svm", {}, "classifier"),
        (Y, GaussianNB(), {"test_size": 1}, "test_size"),
        (Y, GaussianNB(), {"test_size": 0.999}, "to train on"),
    ],
)
def test_bad_arguments_are_refused(y, estimator, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ns.classification_test(X, y, estimator, ns.Permutation(), **options)


def test_the_kmeans_classifier_predicts_each_clusters_commonest_class():
    points = [[0], [1], [2], [20], [21], [22], [40], [41]]
    model = ns.KMeansClassifier(3, random_state=0).fit(points, list("aabbbbaa"))
    assert model.predict([[2], [15], [99]]).tolist() == ["a", "b", "a"]
    with pytest.raises(ValueError, match="only 8 distinct rows"):
        ns.KMeansClassifier(9).fit(points, list("aabbbbaa"))


def test_the_kmeans_classifier_follows_scikit_learns_conventions():
    check_estimator(ns.KMeansClassifier(), on_skip=None)
