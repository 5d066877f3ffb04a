import _thread
import threading

import numpy as np
import pandas as pd
import pytest
from scipy.stats import false_discovery_control
from sklearn.decomposition import PCA

import nullstraw as ns
from nullstraw.patterns import correlation
from testbed.correlations import Case
from testbed.data import DIRECTORY, blobs
from tests.reference import correlation as reference

GLASS = ns.datasets.glass()


def table_iv(null):
    """The paper's counts of low and high correlations, with each tail adjusted on its own."""
    result = ns.correlation_test(GLASS, null, n_resamples=2499, rng=0)
    low, high = ((false_discovery_control(p) <= 0.05).sum() for p in (result.p_low, result.p_high))
    return low, high, result.to_frame().set_index(["a", "b"])


def test_permuting_all_cells_agrees_with_the_paper():
    assert 20 <= table_iv(ns.Permutation(axis=None))[1] <= 22


def test_margins_agrees_with_the_paper():
    assert 15 <= table_iv(ns.Margins(exact=False))[1] <= 20


def test_published_pcarand_agrees_with_the_paper():
    _, high, pairs = table_iv(ns.PCARand(exact=False))
    assert high <= 2
    assert pairs.correlation["Na", "Ba"] == pytest.approx(0.327, abs=5e-4)
    assert 0.14 <= pairs.null_mean["Na", "Ba"] <= 0.22


def test_preserving_components_agrees_with_the_paper():
    assert table_iv(ns.PreserveComponents(5))[:2] == (0, 0)


def test_the_frame_follows_the_definitions():
    frame = ns.correlation_test(
        GLASS, ns.Permutation(1), n_resamples=499, fdr=0.1, rng=0
    ).to_frame()
    assert " ".join(frame) == "a b correlation null_mean p_low p_high pvalue qvalue verdict"
    expected = [GLASS[a].corr(GLASS[b]) for a, b in zip(frame.a, frame.b, strict=True)]
    np.testing.assert_allclose(frame.correlation, expected, atol=1e-10)
    np.testing.assert_allclose(frame.pvalue, np.minimum(1, 2 * np.fmin(frame.p_low, frame.p_high)))
    np.testing.assert_allclose(frame.qvalue, false_discovery_control(frame.pvalue))
    side = np.where(frame.p_low < frame.p_high, "low", "high")
    assert (frame.verdict == np.where(frame.qvalue <= 0.1, side, "not significant")).all()
    assert frame.verdict.nunique() == 3
    assert frame.p_high.min() == 1 / 500


@pytest.mark.parametrize("null", [ns.PCARand(), ns.InBasis(PCA(), ns.PCARand())], ids=repr)
def test_pearson_is_refused_where_the_covariance_is_fixed(null):
    with pytest.raises(ValueError, match=r"WithinClusters.*spearman.*exact=False"):
        ns.correlation_test(GLASS, null)
    assert len(ns.correlation_test(GLASS, null, method="spearman", n_resamples=9).pvalue) == 36


def test_constant_columns_are_no_tests_and_copies_are_found():
    data = np.random.default_rng(0).normal(size=(12, 20))
    data[:, 1], data[:, -1] = data[:, 0], 0.1
    result = ns.correlation_test(data, ns.Permutation(), rng=0)
    frame = result.to_frame()
    assert frame[frame.b == 19].iloc[:, 2:-1].isna().all(axis=None)
    assert frame.verdict[0] == "high"
    pd.testing.assert_frame_equal(
        frame[frame.b < 19].reset_index(drop=True),
        ns.correlation_test(data[:, :-1], ns.Permutation(), rng=0).to_frame(),
    )
    assert "19 pairs have a constant column" in result.summary()
    with pytest.raises(ValueError, match="not constant"):
        ns.correlation_test(data[:, -2:], ns.Permutation())


def test_a_correlation_that_no_shuffle_changes_has_p_of_one():
    labels = np.arange(30) % 3
    data = np.column_stack([labels * 0.1, labels**2, np.random.default_rng(0).normal(size=30)])
    result = ns.correlation_test(data, ns.WithinClusters(labels), n_resamples=99)
    assert (result.p_low == 1).all()
    assert (result.p_high == 1).all()


def test_long_tied_columns_agree_with_numpy():
    data = np.random.default_rng(0).poisson(0.5, size=(2503, 8)).astype(float)
    null = ns.WithinClusters(np.arange(2503) % 7)
    result = ns.correlation_test(data, null, n_resamples=20, rng=0)
    expected = reference.correlation_test(data, null.sample(data, 20, rng=0), "pearson")
    np.testing.assert_allclose([result.null_mean, result.p_low, result.p_high], expected, atol=1e-9)


class Reshuffle(ns.NullModel):
    def prepare(self, table, columns, run):
        """Choosing all columns takes the path that null models without a kernel take."""
        return ns.Permutation().prepare(table, np.arange(table.shape[1]), run)


@pytest.fixture
def lone_pair():
    data = np.random.default_rng(0).normal(size=(40, 40))
    data[:, 30] += 3 * data[:, 7]
    return data


@pytest.mark.parametrize("null", [ns.Permutation(), Reshuffle()], ids=["kernel", "samples"])
def test_it_goes_on_until_a_lone_finding_can_be_significant(lone_pair, null):
    result = ns.correlation_test(lone_pair, null, rng=0)
    found = result.verdict != "not significant"
    assert result.to_frame()[found][["a", "b"]].to_numpy().tolist() == [[7, 30]]
    assert result.n_resamples[found] == 2 * 780 / 0.05
    assert (result.n_resamples == 9999).mean() > 0.99
    whole = ns.correlation_test(lone_pair, null, n_resamples=31200, rng=0)
    assert whole.null_mean[found] == result.null_mean[found]


def test_it_says_when_the_resamples_ran_out(lone_pair, monkeypatch):
    monkeypatch.setattr(correlation, "MOST_SHUFFLES", 12_000)
    for n_resamples, most in [(None, 12_000), (999, 999)]:
        result = ns.correlation_test(lone_pair, ns.Permutation(), n_resamples=n_resamples, rng=0)
        assert result.n_resamples.max() == most
        assert "needs n_resamples=31200" in result.summary()


def test_it_says_how_many_clusters_were_fitted():
    def summary(data, *clusters):
        return ns.correlation_test(data, ns.WithinClusters(*clusters), n_resamples=9).summary()

    data = blobs(600, 8, 4, distance=12)[0]
    cloud = np.random.default_rng(0).normal(size=(300, 3))
    assert "Clusters fitted: 4." in summary(data)
    assert "Clusters fitted: 3." in summary(data, 3)
    assert "Clusters fitted: 1." in summary(cloud)


@pytest.mark.parametrize("method", ["pearson", "spearman"])
def test_the_correlation_within_known_groups_agrees_with_pandas(method):
    data = ns.datasets.glass(with_type=True)
    kind, batch = data.pop("Type"), np.arange(214) % 2
    data["by kind"], data["constant"] = kind.factorize()[0] * 0.1, 1.0
    result = ns.correlation_test(data, ns.WithinClusters(kind, batch), method=method, n_resamples=9)
    values = data.rank() if method == "spearman" else data
    residuals = (values - values.groupby([kind, batch]).transform("mean")).round(13)
    expected = residuals.corr().to_numpy()[np.triu_indices(11, 1)]
    np.testing.assert_allclose(result.to_frame()["within"], expected, atol=1e-8)
    assert not result.reversal[np.isnan(expected)].any()


def test_the_correlation_within_overlapping_clusters_is_the_planted_one():
    data, _ = Case(5000, 4, distance=5, correlation=0.6).draw(np.random.default_rng(0))
    result = ns.correlation_test(data, ns.WithinClusters(), n_resamples=9)
    np.testing.assert_allclose(result.within, [0.6, 0, 0, 0, 0, 0], atol=0.04)


@pytest.mark.parametrize(("known", "tolerance"), [(True, 0.005), (False, 0.06)])
def test_the_penguins_bills_reverse(known, tolerance):
    penguins = pd.read_csv(DIRECTORY / "penguins.csv").dropna(subset="bill_length_mm")
    null = ns.WithinClusters(penguins["species"] if known else None)
    result = ns.correlation_test(penguins.iloc[:, 2:6], null, n_resamples=999, rng=0)
    frame = result.to_frame()
    assert frame.correlation[0] == pytest.approx(-0.235, abs=0.001)
    assert frame.within[0] == pytest.approx(0.53, abs=tolerance)
    assert frame.reversal.equals((frame.a == "bill_depth_mm") | (frame.b == "bill_depth_mm"))
    assert "reverses within clusters for 3 pairs" in result.summary()
    assert "bill_length_mm and bill_depth_mm (-0.24 overall, +0." in result.summary()


def test_a_sign_that_is_due_to_chance_is_no_reversal():
    labels = np.arange(400) % 2
    noise = np.random.default_rng(0).normal(size=(400, 12))
    noise[labels == 1] = noise[labels == 0]
    unrelated = ns.correlation_test(noise + 3 * labels[:, None], ns.WithinClusters(labels), rng=0)
    assert (unrelated.correlation * unrelated.within < 0).sum() > 20
    assert unrelated.reversal.sum() <= 1
    # The covariance between the clusters is a shade more than cancels the one inside them.
    pair = noise[:, :2] @ [[1, 1], [0, 1]]
    pair += np.outer(labels, [2.02, -2.02]) * np.cov(pair.T)[0, 1] ** 0.5
    cancelled = ns.correlation_test(pair, ns.WithinClusters(labels), n_resamples=99, rng=0)
    assert cancelled.correlation < 0 < cancelled.within
    assert (cancelled.verdict, cancelled.reversal) == ("low", False)
    assert "reverses" not in cancelled.summary()


def test_ctrl_c_stops_the_kernel():
    threading.Timer(0.2, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        ns.correlation_test(GLASS, ns.Permutation(), n_resamples=10**9, n_jobs=1)


def test_names_stay_text_in_the_plot():
    data = GLASS.rename(columns={"Na": r"$\nonsense$"})
    ns.correlation_test(data, ns.Permutation(), n_resamples=9).plot().canvas.draw()


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (GLASS, {"method": "kendall"}, "method"),
        (GLASS, {"fdr": 1}, "fdr"),
        (GLASS, {"n_resamples": 0}, "n_resamples"),
        (GLASS[["RI"]], {}, "2 columns"),
        (np.zeros((3, 10**6)), {}, "GB of memory"),
    ],
)
def test_bad_arguments_are_refused(data, options, message):
    with pytest.raises(ValueError, match=message):
        ns.correlation_test(data, ns.Permutation(), **options)
