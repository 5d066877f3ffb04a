import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.cluster import (
    HDBSCAN,
    AgglomerativeClustering,
    KMeans,
    MiniBatchKMeans,
    SpectralClustering,
)
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import nullstraw as ns
from testbed import scenarios
from testbed.data import blobs, cars
from tests.reference import jackstraw as naive

REFERENCE = Path(__file__).parents[1] / "data"
AS_IN_R = {"baseline": "flat", "alternative": "two-sided", "n_synthetic": 3, "rng": 0}
X, TRUTH = blobs(300, 12, 3, 10)


def test_kmeans_agrees_with_r():
    r = pd.read_csv(REFERENCE / "mtcars_kmeans.csv")
    pooled = ns.membership_test(cars(), r.cluster, n_resamples=20_000, **AS_IN_R)
    np.testing.assert_allclose(pooled.statistic, r.f, rtol=1e-8)
    np.testing.assert_allclose(pooled.pvalue, r.p_pooled, atol=0.05)
    apart = ns.membership_test(cars(), r.cluster, n_resamples=20_000, pool=False, **AS_IN_R)
    np.testing.assert_allclose(apart.pvalue, r.p_per_cluster, atol=0.05)
    adjusted = ns.membership_test(cars(), r.cluster, covariates=np.arange(1, 10), **AS_IN_R)
    np.testing.assert_allclose(adjusted.statistic, r.f_with_covariate, rtol=1e-8)
    assert adjusted_rand_score(ns.membership_test(cars(), 2, rng=0).labels, r.cluster) == 1


@pytest.mark.parametrize("given", [True, False])
def test_pam_agrees_with_r(given):
    r = pd.read_csv(REFERENCE / "mtcars_pam.csv")
    clusters = r.cluster if given else 2
    result = ns.membership_test(cars(), clusters, algorithm="pam", n_resamples=20_000, **AS_IN_R)
    others = ~r.is_medoid
    np.testing.assert_allclose(result.statistic[others], r.f[others], rtol=1e-8)
    np.testing.assert_allclose(result.pvalue[others], r.p_pooled[others], atol=0.02)
    for medoid in np.flatnonzero(r.is_medoid):
        mean = cars()[others & (r.cluster == r.cluster[medoid])].mean(axis=0)
        assert result.statistic[medoid] == pytest.approx(naive.signed_f(cars()[medoid], mean))


def test_pvalues_count_the_null_values_at_least_as_large():
    result = ns.membership_test(blobs(200, 8, 3, 7)[0], 3, baseline="either", rng=0)
    assert list(result.baselines) == ["average", "flat"]
    for baseline in result.baselines.values():
        null = baseline.null_distribution
        extreme = (null >= baseline.signed_statistic[:, None]).sum(axis=1)
        np.testing.assert_allclose(baseline.pvalue, (1 + extreme) / (1 + null.size))
        assert null.size == 10_000
    average, flat = result.baselines.values()
    np.testing.assert_array_equal(result.pvalue, np.maximum(flat.pvalue, average.pvalue))
    assert 0 < np.mean(flat.pvalue > average.pvalue) < 1
    deciding = np.where(
        flat.pvalue > average.pvalue, flat.signed_statistic, average.signed_statistic
    )
    np.testing.assert_array_equal(result.statistic, deciding)


def test_a_row_that_mirrors_its_centre_is_a_member_only_if_two_sided():
    rng = np.random.default_rng(0)
    data = rng.normal(size=20) * 2 + rng.normal(size=(100, 20))
    data[0] *= -1
    one, two = (
        ns.membership_test(data, 1, baseline="flat", alternative=side, rng=0).pvalue[0]
        for side in ("greater", "two-sided")
    )
    assert two < 0.001
    assert one > 0.999


@pytest.mark.parametrize("algorithm", ["kmeans", "minibatch", "pam", "leiden"])
def test_one_seed_gives_the_same_bits(algorithm, on_every_width):
    data = blobs(400 if algorithm in ("pam", "leiden") else 4000, 37, 9, 7)[0]
    clusters = None if algorithm == "leiden" else 9

    def run(n_jobs=2):
        options = {"algorithm": algorithm, "n_resamples": 6, "rng": 3, "n_jobs": n_jobs}
        result = ns.membership_test(data, clusters, baseline="either", **options)
        assert result.n_groups > 1
        nulls = [baseline.null_distribution for baseline in result.baselines.values()]
        return np.concatenate([result.labels, result.statistic, result.pvalue, result.pip, *nulls])

    first, *others = [run(1), run(5), *on_every_width(run)]
    for other in others:
        np.testing.assert_array_equal(other, first)


def test_a_result_pickles_and_records_how_to_repeat_it():
    result = pickle.loads(pickle.dumps(ns.membership_test(X, 3, pool=False)))
    again = ns.membership_test(X, 3, **result.settings, rng=result.seed)
    pd.testing.assert_frame_equal(again.to_frame(), result.to_frame())
    assert repr(result).startswith("<MembershipResult: The 3 clusters are 3 distinct groups.")


@pytest.mark.parametrize(
    "form",
    [
        np.asfortranarray,
        pd.DataFrame,
        pl.DataFrame,
        sparse.csr_matrix,
        np.float32,
        np.int32,
        np.ndarray.tolist,
    ],
)
def test_every_form_of_the_same_values_gives_the_same_result(form):
    whole = (10 * X).round()
    expected = ns.membership_test(whole, 3, rng=0).pvalue
    np.testing.assert_array_equal(ns.membership_test(form(whole), 3, rng=0).pvalue, expected)


def test_names_and_labels_of_any_type_carry_through():
    frame = pd.DataFrame(X, index=[f"cell{i}" for i in range(300)])
    names = np.array(["T", "B", "NK"])
    result = ns.membership_test(frame, pd.Categorical(names[TRUTH]), rng=0)
    table = result.to_frame()
    assert table.index.equals(frame.index)
    assert table.cluster.tolist() == names[TRUTH].tolist()
    assert (
        result.cluster_table()["size"].to_dict() == pd.Series(names[TRUTH]).value_counts().to_dict()
    )


def test_the_runner_up_is_the_likeliest_other_cluster():
    data, truth = scenarios.in_a_row([300, 300, 300], distance=6)
    runner_up = ns.membership_test(data, truth, rng=0).runner_up
    expected = np.where(truth == 1, np.where(data[:, 0] > 6, 2, 0), 1)
    assert np.mean(runner_up == expected) > 0.93


def ward(values):
    return AgglomerativeClustering(3).fit_predict(values)


@pytest.mark.parametrize(
    ("clusters", "algorithm"),
    [
        (KMeans(3, n_init=3, random_state=0).fit(X), None),
        (KMeans(3, n_init=3), None),
        (MiniBatchKMeans(3, n_init=3, random_state=0).fit(X), None),
        (
            GaussianMixture(3, covariance_type="diag", n_init=2, random_state=0).fit(
                pd.DataFrame(X).add_prefix("x")
            ),
            None,
        ),
        (AgglomerativeClustering(3).fit(X), None),
        (SpectralClustering(3, gamma=0.05), None),
        (HDBSCAN(min_cluster_size=15, copy=True), None),
        (make_pipeline(StandardScaler(), KMeans(3, n_init=3)), None),
        (TRUTH, ward),
        (None, ward),
        (None, "leiden"),
        (TRUTH, ns.Leiden(n_neighbors=10, resolution=0.5, metric="cosine")),
        (3, "pam"),
        (3, "minibatch"),
    ],
)
def test_planted_members_are_found_with_any_clusterer(clusters, algorithm):
    before = pickle.dumps(clusters)
    count = None if algorithm in ("pam", "minibatch") else 8  # refits in Python are slow
    result = ns.membership_test(X, clusters, algorithm=algorithm, n_resamples=count, rng=0)
    clustered = result.labels >= 0
    assert adjusted_rand_score(result.labels[clustered], TRUTH[clustered]) > 0.95
    assert (result.pvalue[clustered] < 0.05).mean() > 0.9
    assert pickle.dumps(clusters) == before


def test_strata_keep_a_batch_effect_from_passing_for_membership():
    rng = np.random.default_rng(0)
    batch = np.repeat(["a", "b"], 500)
    data = rng.normal(size=(1000, 15)) + np.outer(
        np.where(batch == "a", 2, -2), rng.normal(size=15)
    )
    assert (ns.membership_test(data, 2, rng=0).pvalue < 0.05).mean() > 0.9
    assert (ns.membership_test(data, 2, strata=batch, rng=0).pvalue < 0.05).mean() < 0.08
    members = ns.membership_test(X, 3, strata=np.arange(300) % 2, pool=False, rng=0)
    assert (members.pvalue < 0.05).mean() > 0.9


def test_a_covariate_explains_away_its_pattern():
    rng = np.random.default_rng(0)
    trend = np.linspace(-1, 1, 20)
    data = rng.normal(size=(600, 20)) + np.outer(rng.choice([-3, 3], size=600), trend)
    assert (ns.membership_test(data, 2, rng=0).pvalue < 0.05).mean() > 0.9
    assert (ns.membership_test(data, 2, covariates=trend, rng=0).pvalue < 0.05).mean() < 0.08


def test_pi0_is_given_or_estimated_pooled_or_by_cluster():
    data, is_null = scenarios.borders(np.random.default_rng(0), k=3, junk=0.15, distance=8)
    pooled = ns.membership_test(data, 3, rng=0)
    assert pooled.pi0 == pytest.approx(is_null.mean(), abs=0.08)
    given = ns.membership_test(data, 3, pi0=1, rng=0)
    np.testing.assert_allclose(given.qvalue, ns.fdr.bh(given.pvalue))
    shares = {0: 0.1, 1: 0.5, 2: 1}
    apart = ns.membership_test(data, 3, pool=False, pi0=shares, rng=0)
    assert apart.cluster_table().pi0.to_dict() == shares
    assert (apart.pip[apart.labels == 2] == 0).all()
    assert (apart.pip <= pooled.pip)[apart.labels == 1].all()
    flat = ns.membership_test(data, 3, baseline="flat", pool=False, pi0=shares, rng=0)
    np.testing.assert_allclose(flat.pip, ns.fdr.pip(flat.pvalue, groups=flat.labels, pi0=shares))
    np.testing.assert_array_equal(pooled.keep(), pooled.pip >= 0.8)
    np.testing.assert_array_equal(pooled.keep(fdr=0.02), pooled.qvalue <= 0.02)


def test_a_flat_cluster_is_marked_and_kept():
    data, _ = scenarios.components(np.random.default_rng(0), [-10, 0, 10], [1, 1, 1], 0, n=900)
    names = np.repeat(["left", "middle", "right"], 300)
    result = ns.membership_test(data, names, baseline="flat", rng=0)
    assert result.cluster_table().testable.tolist() == [True, False, True]
    assert result.keep()[names == "middle"].all()
    assert result.keep(untestable=False)[names == "middle"].mean() < 0.2
    assert "Cluster middle cannot be told from the baseline" in result.summary()


def test_with_one_group_nothing_is_tested_and_only_outliers_are_dropped():
    data = np.random.default_rng(0).normal(size=(400, 6))
    data[0, 0] = 12
    result = ns.membership_test(data, data[:, 1] > 0, rng=0)
    assert (result.pvalue == 1).all()
    assert result.summary().startswith("The 2 clusters are only one group")
    assert np.flatnonzero(~result.keep()).tolist() == [0]
    assert np.flatnonzero(~result.keep(fdr=0.05)).tolist() == [0]
    assert np.corrcoef(result.confidence, np.abs(data[:, 1]))[0, 1] > 0.5


def test_labels_from_any_source_are_not_refitted():
    data, truth = scenarios.in_a_row([300, 300], 2, distance=7)
    data[:, 1] *= 20
    assert (ns.membership_test(data, truth, rng=0).pvalue < 0.05).mean() > 0.9
    with pytest.raises(ValueError, match="not a kmeans solution"):
        ns.membership_test(data + np.outer(truth, [0, 20]), truth, algorithm="kmeans")


def test_an_algorithm_sees_synthetic_rows_on_the_border():
    data, truth = scenarios.in_a_row([200, 200], 80, distance=20)
    seen = []

    def spy(values):
        seen.extend(values[(values != data).any(axis=1), 0])
        return values[:, 0] > 10

    ns.membership_test(data, truth, algorithm=spy, n_resamples=5, rng=0, n_jobs=1)
    assert len(seen) == 200
    assert (np.mean(seen), np.std(seen)) == pytest.approx((10, 1), abs=0.25)


@pytest.mark.parametrize("n_columns", [1, 2])
def test_one_or_two_columns_work(n_columns):
    data, _ = scenarios.in_a_row([200, 200], n_columns, distance=8)
    assert (ns.membership_test(data, 2, rng=0).pvalue < 0.05).mean() > 0.95


def test_centred_rows_are_tested_without_their_level():
    data, _ = scenarios.profiles(np.random.default_rng(0), k=2, junk=0.2, length=5, n=300)
    levels = 10 * np.random.default_rng(1).normal(size=(300, 1))
    plain, raised = (
        ns.membership_test(data + lift, 2, baseline="flat", center=True, rng=0)
        for lift in (0, levels)
    )
    np.testing.assert_allclose(raised.pvalue, plain.pvalue, atol=1e-3)
    assert (plain.pvalue < 0.05).mean() > 0.75


def test_plots_show_the_rows():
    names = np.array(["$a$", "b", None])[TRUTH]
    result = ns.membership_test(X, names, rng=0)
    overview, rows, heatmap = result.plot(), result.plot_rows(X), result.plot_heatmap(X)
    assert len(overview.axes) == 2 + len(result.baselines)
    assert sum(len(dots.get_offsets()) for dots in rows.axes[0].collections) == 300
    shown = [len(axis.images[0].get_array()) for axis in heatmap.axes[:2]]
    assert shown == [(TRUTH < 2).sum(), result.keep().sum()]
    for figure in (overview, rows, heatmap):
        figure.canvas.draw()


def test_clusters_that_differ_only_in_level_have_members():
    data = np.random.default_rng(0).normal(size=(600, 10)) + np.repeat([0, 5], 300)[:, None]
    assert (ns.membership_test(data, 2, rng=0).pvalue < 0.05).mean() > 0.9


def test_a_few_rows_between_the_clusters_do_not_join_them_into_one_cloud():
    data, is_null = scenarios.components(np.random.default_rng(0), [-8, 8], [1, 1], junk=0.006)
    labels = np.where(is_null, 2, data[:, 0] > 0)
    result = ns.membership_test(data, labels, rng=0)
    assert (result.pvalue[~is_null] < 0.05).mean() > 0.95
    assert result.owners[0] != result.owners[1]
