import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import FactorAnalysis
from sklearn.naive_bayes import GaussianNB

import nullstraw as ns
from nullstraw.reports import clusterings
from testbed.data import blobs
from tests.cli.running import python_names
from tests.reports.pages import Page

X, LABELS = blobs(300, 5, 3, distance=6)
CLOUD = np.random.default_rng(0).normal(size=(100, 3))
FEW = {"n_resamples": 19, "rng": 0}
RESULTS = {
    "audit": lambda: ns.audit(X, 6, rng=0),
    "audit of one cloud": lambda: ns.audit(CLOUD, rng=0),
    "audit of two rows": lambda: ns.audit(CLOUD[:2], [0, 1], rng=0),
    "split": lambda: ns.split_test(X, LABELS),
    "split of one cluster": lambda: ns.split_test(CLOUD, 1),
    "markers": lambda: ns.marker_test(X, LABELS, against="nearest"),
    "no markers": lambda: ns.marker_test(CLOUD, 2, rng=0),
    "membership": lambda: ns.membership_test(X, np.r_[-1, LABELS[1:]], pool=False, **FEW),
    "flat membership": lambda: ns.membership_test(X, 3, baseline="flat", pi0=0.5, **FEW),
    "correlations": lambda: ns.correlation_test(X, ns.WithinClusters(LABELS), **FEW),
    "features": lambda: ns.feature_test(X, 1, model=FactorAnalysis(max_iter=50, tol=1), **FEW),
    "randomization": lambda: ns.randomization_test(X, np.max, ns.PCARand(exact=False), **FEW),
    "classification": lambda: ns.classification_test(X, LABELS, GaussianNB(), ns.Mixture(), **FEW),
    "diagnosis": lambda: ns.diagnose(CLOUD, ns.InBasis("fourier", ns.Permutation()), rng=0),
    "k": lambda: ns.choose_k(X, max_k=2, rng=0),
    "components": lambda: ns.choose_components(X, rng=0),
}


@pytest.fixture
def report(tmp_path):
    def write(result, **options):
        ns.write_report(result, tmp_path / "r.html", **options)
        return Page(tmp_path / "r.html")

    return write


@pytest.mark.parametrize("name", RESULTS)
def test_every_result_has_a_report_that_names_no_python(report, name):
    page = report(RESULTS[name]())
    assert not page.text.startswith("Result")
    assert python_names(page.text) == []


def test_the_verdict_comes_first_and_the_diagnostics_last(report):
    page = report(RESULTS["audit"](), title="Blobs")
    assert page.text.startswith("Blobs\nThe 6 clusters hold 3 distinct groups.\n")
    assert "q <" not in page.text.partition("A map")[0]
    order = [
        "A map of the rows",
        "Which clusters are distinct?",
        "What sets each group apart?",
        "Which rows are doubtful?",
        "Diagnostics",
        "How this was made",
    ]
    assert [heading for heading in page.headings if heading in order] == order


def test_a_loaded_result_gives_the_same_report(report, tmp_path):
    (result := RESULTS["audit"]()).save(tmp_path / "saved")
    assert report(ns.load(tmp_path / "saved")).text == report(result).text


def test_coordinates_are_matched_by_name(report, monkeypatch):
    drawn, plot_map = [], clusterings.plot_map
    monkeypatch.setattr(clusterings, "plot_map", lambda *a: drawn.append(a[0]) or plot_map(*a))
    frame = pd.DataFrame(X, [f"row {i}" for i in range(len(X))])
    result = ns.audit(frame, LABELS, rng=0)
    report(result, coordinates=frame.iloc[::-1, 3:])
    np.testing.assert_array_equal(drawn[0], X[:, 3:])
    with pytest.raises(ValueError, match=r"shape \(300, 2\), got \(300, 5\)"):
        report(result, coordinates=X)
    with pytest.raises(ValueError, match="only for an audit"):
        report(result.markers, coordinates=X[:, :2])


def test_names_stay_text(report):
    markup = "</script><b>$\\broken{$"
    frame = pd.DataFrame(X, [f"{markup}{i}" for i in range(len(X))]).add_prefix(markup)
    page = report(ns.audit(frame, [f"{markup}{i % 2}{k}" for i, k in enumerate(LABELS)], rng=0))
    assert f"Clusters {markup}00 and {markup}10 are one" in page.text
    assert list(page.tables["Every row"]["row"]) == list(frame.index)


def test_the_report_of_many_rows_is_small_enough_to_send(report, tmp_path):
    many, labels = blobs(100_000, 3, 3, distance=4)
    result = ns.audit(many, labels, rng=0)
    listed = report(result).tables["Which rows are doubtful?"]
    assert len(listed) == 5000 < np.count_nonzero(~result.keep())
    assert result.membership.pip[listed["row"]].max() == np.sort(result.membership.pip)[4999]
    assert (tmp_path / "r.html").stat().st_size < 2e6
