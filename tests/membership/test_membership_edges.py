import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.cluster import KMeans

import nullstraw as ns
from testbed.data import blobs
from tests.strategies import matrices, seeds

X, TRUTH = blobs(200, 8, 2, 10)
BUILT_IN = ["kmeans", "minibatch", "pam"]


@pytest.mark.parametrize("baseline", ["flat", "either"])
@pytest.mark.parametrize("value", [0, 0.1])
def test_a_constant_row_follows_no_centre(value, baseline):
    data = X - X.mean(axis=1, keepdims=True)
    data[0] = value
    result = ns.membership_test(data, 2, baseline=baseline, rng=0)
    assert (result.baselines["flat"].statistic[0], result.pvalue[0]) == (0, 1)


def test_a_constant_centre_has_no_followers():
    data = np.vstack([X[:20], -X[:20], X[:30] + 50 * np.arange(8)]) / 10
    result = ns.membership_test(data + 0.1, np.repeat([0, 1], [40, 30]), baseline="flat", rng=0)
    assert (result.statistic[:40] == 0).all()
    assert (result.pvalue[:40] == 1).all()


@pytest.mark.parametrize("algorithm", BUILT_IN)
def test_a_cluster_of_one_row_has_p_1_and_may_empty_in_refits(algorithm):
    data = np.vstack([X, 100 * np.arange(8)])
    result = ns.membership_test(data, np.append(TRUTH, 2), algorithm=algorithm, rng=0)
    assert result.pvalue[-1] == 1
    assert all(np.isfinite(b.null_distribution).all() for b in result.baselines.values())


def test_a_far_outlier_in_its_own_cluster_leaves_the_others_testable():
    result = ns.membership_test(np.vstack([X, 100 * np.arange(8)]), 3, rng=0)
    assert (result.pvalue[:200] < 0.05).mean() > 0.9


def test_the_coarse_resolution_of_a_small_cluster_is_reported():
    rng = np.random.default_rng(0)
    data = rng.normal(size=(7005, 10))
    data[:5] += 12 * (-1) ** np.arange(10)
    labels = np.repeat(["rare", "common"], [5, 7000])
    border = ns.membership_test(data, labels, pool=False, rng=0)
    assert (border.pvalue[:5] < 0.05).all()
    result = ns.membership_test(data, labels, baseline="flat", pool=False, rng=0)
    smallest = result.cluster_table().smallest_pvalue
    assert smallest["rare"] > 0.01 > smallest["common"]
    assert ((result.pvalue[:5] >= smallest["rare"]) & (result.pvalue[:5] <= 1)).all()
    assert "Cluster rare got too few null values" in result.summary()
    assert result.keep()[:5].all()


@pytest.mark.parametrize("baseline", ["average", "flat"])
@pytest.mark.parametrize("algorithm", BUILT_IN)
@pytest.mark.parametrize("missing", [-1, np.nan, None])
def test_noise_rows_get_nan_and_form_no_cluster(missing, algorithm, baseline):
    options = {"algorithm": algorithm, "baseline": baseline, "n_resamples": 50, "rng": 0}
    labels = [missing] * 10 + TRUTH[10:].tolist()
    result = ns.membership_test(X, labels, **options)
    assert result.to_frame()[["statistic", "pvalue", "qvalue", "pip"]][:10].isna().all(axis=None)
    if baseline == "flat":
        without = ns.membership_test(X[10:], TRUTH[10:], **options)
        np.testing.assert_allclose(result.pvalue[10:], without.pvalue)
    else:  # they are guests of their true clusters, and count in the lines
        whole = ns.membership_test(X, TRUTH, **options)
        np.testing.assert_allclose(result.statistic[10:], whole.statistic[10:])
    assert len(result.cluster_table()) == 2
    assert not result.keep()[:10].any()


def test_eight_rows_get_one_synthetic_row():
    assert ns.membership_test(X[:8], 2, rng=0).settings["n_synthetic"] == 1


@pytest.mark.parametrize(
    "data", [np.column_stack([X, np.full(200, 0.1), X[:, 0]]), blobs(30, 300, 2, 25)[0]]
)
def test_constant_duplicated_and_many_columns_work(data):
    assert (ns.membership_test(data, 2, rng=0).pvalue < 0.05).mean() > 0.9


@pytest.mark.parametrize("algorithm", BUILT_IN)
@pytest.mark.parametrize(
    ("scale", "shift"), [(1e-12, 0), (1e12, 0), (1e-90, 0), (1e90, 0), (1, 1e9)]
)
def test_scale_and_shift_change_no_pvalue(scale, shift, algorithm):
    def pvalues(data):
        result = ns.membership_test(
            data, 2, algorithm=algorithm, baseline="either", n_resamples=50, rng=0
        )
        return [baseline.pvalue for baseline in result.baselines.values()]

    data = blobs(200, 8, 2, 7)[0]
    # A shift rounds the data, which can move a row past one null value.
    np.testing.assert_allclose(
        pvalues(data * scale + shift), pvalues(data), atol=0.0011 * bool(shift)
    )


def with_nan():
    data = X.copy()
    data[3, 5] = np.nan
    return data


@pytest.mark.parametrize(
    ("data", "clusters", "options", "message"),
    [
        (with_nan(), 2, {}, "NaN at row 3, column 5"),
        (X[:, :2], 2, {"baseline": "flat"}, "no degrees of freedom"),
        (X[:, :4], 2, {"covariates": X[:4, :2], "baseline": "flat"}, "no degrees of freedom"),
        (X, 2, {"n_synthetic": 201}, "n_synthetic must be from 1 to 200"),
        (X, 2, {"n_resamples": 10**12}, "null values would take"),
        (X, 201, {}, "clusters must be from 1 to 200"),
        (X, None, {}, "give a number of clusters"),
        (X, 2, {"algorithm": "leiden"}, "decides on the number"),
        (X, 2, {"algorithm": "ward"}, "'kmeans', 'pam', 'minibatch', 'leiden'"),
        (X.T, TRUTH, {}, r"\(200,\).*\(8, 200\)"),
        (X, 2, {"covariates": np.arange(200)}, r"\(200,\).*\(200, 8\)"),
        (X, np.arange(200) % 2, {"baseline": "flat"}, "not a kmeans solution.*`algorithm`"),
        (X, np.full(200, -1), {}, "no row in a cluster"),
        (X[:, :5], KMeans(2, random_state=0).fit(X), {}, "fitted to 8 columns"),
        (X, TRUTH, {"algorithm": lambda values: [0, 1]}, "result of algorithm"),
        (X, 2, {"strata": np.arange(200) < 2}, "stratum True has 2"),
        (X, 2, {"pi0": 2}, "pi0"),
        (X, 2, {"pi0": {0: 1}, "pool": False}, "no value for cluster 1"),
        (X, 2, {"baseline": "mean"}, "baseline must be one of"),
        *[(X[np.arange(200) % 3], 4, {"algorithm": a}, "distinct rows") for a in BUILT_IN],
    ],
)
def test_bad_input_is_refused(data, clusters, options, message):
    with pytest.raises(ValueError, match=message):
        ns.membership_test(data, clusters, **options)


def test_an_error_in_a_users_clusterer_comes_through_unchanged():
    error = KeyError("mine")

    def broken(values):
        raise error

    with pytest.raises(KeyError) as raised:
        ns.membership_test(X, TRUTH, algorithm=broken, n_jobs=2)
    assert raised.value is error


def by_sign(values):
    return np.where(
        values[:, -1] > values[:, values.shape[1] // 2], -1, values[:, 0] > np.median(values[:, 0])
    )


@given(
    data=matrices(max_rows=150),
    k=st.integers(1, 5),
    algorithm=st.sampled_from([*BUILT_IN, "kmeans", "leiden", by_sign]),
    baseline=st.sampled_from(["either", "either", "average", "flat"]),
    alternative=st.sampled_from(["greater", "two-sided"]),
    pool=st.booleans(),
    stratified=st.booleans(),
    share=st.sampled_from([0, 0.5, 1]),
    seed=seeds,
)
def test_any_input_gives_a_valid_result_or_a_clear_error(
    data, k, algorithm, baseline, alternative, pool, stratified, share, seed
):
    n = data.shape[0]
    options = {"baseline": baseline, "alternative": alternative, "pool": pool}
    options |= {
        "strata": np.arange(n) % 2 if stratified else None,
        "n_synthetic": int(share * n) or None,
    }
    clusters = k if algorithm in BUILT_IN else None
    try:
        result = ns.membership_test(
            data, clusters, algorithm=algorithm, n_resamples=4, rng=seed, **options
        )
    except ValueError as error:
        if not is_due(str(error), data, k, algorithm, baseline, stratified):
            raise
        return
    tested = result.to_frame()[result.labels != -1]
    assert ((tested.pvalue > 0) & np.isfinite(tested.statistic)).all()
    shares = tested[["pvalue", "qvalue", "pip", "confidence"]].to_numpy()
    assert ((shares >= 0) & (shares <= 1)).all()
    assert result.cluster_table()["size"].sum() == len(tested)
    assert "cluster" in result.summary()


def is_due(message, data, k, algorithm, baseline, stratified):
    """Whether this input has the fault that the message names."""
    dense = (data.toarray() if sparse.issparse(data) else np.asarray(data)).astype(float)
    n, p = dense.shape
    clustered = by_sign(dense) >= 0 if algorithm is by_sign else np.ones(n, bool)
    faults = {
        "X needs at least 2 rows": n < 2,
        "F has no degrees of freedom": p < 3 and baseline != "average",
        f"clusters must be from 1 to {n}": k > n,
        "no more clusters than X has distinct rows": len(np.unique(dense, axis=0)) < k,
        "no row in a cluster": not clustered.any(),
        "n_synthetic must be from 1": not clustered.all(),
        "clustered rows, and each needs 5": stratified
        and min(clustered[::2].sum(), clustered[1::2].sum()) < 5,
    }
    return any(has_it for words, has_it in faults.items() if words in message)
