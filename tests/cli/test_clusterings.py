import re

import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import AgglomerativeClustering
from sklearn.metrics import adjusted_rand_score

import nullstraw as ns
from testbed.data import DIRECTORY, blobs
from tests.cli.running import nullstraw, python_names, table
from tests.reports.pages import Page

PENGUINS = pd.read_csv(DIRECTORY / "penguins.csv")
SIZES = PENGUINS.iloc[:, 2:6]
STANDARD = (SIZES - SIZES.mean()) / SIZES.std()
WHOLE = "penguins.csv --drop year --drop-missing"


def count_groups(said):
    """The markers' summary lists the groups, and the others count them."""
    return said.count("  Group ") or int(re.search(r"(\d+) distinct groups", said)[1])


def test_the_audit_finds_the_three_species_with_no_other_option():
    said = nullstraw("audit penguins.csv --drop year --report out.html --out o.csv").stderr
    found, page = pd.read_csv("o.csv"), Page("out.html")
    assert list(found)[:6] == ["row", "cluster", "group", "pip", "confidence", "runner_up"]
    assert list(found["row"]) == list(range(1, 345))
    assert found["group"].nunique() == 3
    assert adjusted_rand_score(found["group"], PENGUINS["species"]) > 0.85
    np.testing.assert_allclose(found["confidence"], ns.audit(STANDARD).membership.confidence)

    groups = page.tables["What sets each group apart?"]
    for name, species in PENGUINS.groupby(found["group"])["species"]:
        best = f"species={species.mode()[0]}"
        assert groups.set_index("group").loc[name, "more often"].startswith(best)
        assert best in said
    averages = page.tables["Each group's averages"].set_index("column")
    expected = SIZES.groupby(found["group"]).mean().T
    np.testing.assert_allclose(averages.loc[SIZES.columns], expected, rtol=1e-5)
    doubtful = page.tables["Which rows are doubtful?"]["row"]
    assert sorted(doubtful) == list(found["row"][~found["keep"]])


def test_the_audit_can_say_that_there_are_no_clusters():
    np.save("cloud.npy", np.random.default_rng(0).normal(size=(400, 4)))
    for options in "", "--k 4":
        said = nullstraw(f"audit cloud.npy {options} --report r.html --out o.csv").stderr
        assert "only one group" in said
        assert "only one group" in Page("r.html").text[:200]
        assert pd.read_csv("o.csv")["group"].nunique() == 1


@pytest.mark.parametrize("names", [["a", "b", "c"], [7, 8, 10]])
def test_a_row_without_a_label_is_in_no_cluster(names):
    labels = PENGUINS["species"].map(dict(zip(PENGUINS["species"].unique(), names, strict=True)))
    SIZES.assign(kind=labels.mask(labels.index < 2)).to_csv("t.csv", index=False)
    nullstraw("audit t.csv --labels kind --out o.parquet --report r.html")
    found = pd.read_parquet("o.parquet")
    assert list(found["cluster"][2:]) == list(labels[2:])
    assert found["cluster"][:2].isna().all()
    assert not found["keep"][:2].any()
    assert len(table("audit t.csv --labels kind --drop-missing")) == 344 - 2 - 2


def test_split_is_the_library_call():
    found = table(f"split {WHOLE} --k 6 --seed 3")
    expected = ns.split_test(STANDARD.dropna(), 6, rng=3).to_frame()
    pd.testing.assert_frame_equal(found[list(expected)], expected, check_dtype=False)
    assert list(found["distinct"]) == list(expected["qvalue"] < 0.05)


@pytest.mark.parametrize("against", ["rest", "nearest"])
def test_markers_are_in_the_units_of_the_file_and_include_text(against):
    found = table(f"markers {WHOLE} --labels species --against {against}")
    whole = PENGUINS.loc[SIZES.dropna().index]
    features = whole[[*SIZES, "island", "sex"]]
    expected = ns.marker_test(
        STANDARD.dropna(), whole["species"], features=features, against=against
    )
    pd.testing.assert_frame_equal(found, expected.to_frame(), check_dtype=False)


@pytest.mark.parametrize("command", ["split", "markers", "membership"])
def test_without_clusters_every_command_has_the_groups_of_the_audit(command):
    assert count_groups(nullstraw(f"{command} {WHOLE} --report r.html").stderr) == 3


def test_membership_takes_labels_from_any_source():
    X = STANDARD.dropna()
    labels = AgglomerativeClustering(5, linkage="complete").fit_predict(X)
    X.assign(cut=labels).to_csv("t.csv", index=False)
    found = table("membership t.csv --labels cut --seed 0 --no-standardize")
    expected = ns.membership_test(X, labels, rng=0).to_frame().reset_index(drop=True)
    pd.testing.assert_frame_equal(found[list(expected)], expected, check_dtype=False)


@pytest.mark.parametrize("command", ["audit", "split", "markers", "membership"])
def test_a_shift_between_batches_is_no_group(command):
    X = np.random.default_rng(0).normal(size=(600, 4))
    plate = np.arange(600) % 2
    X[:, 0] += 9 * plate
    X[:, 1] += 9 * (kind := np.arange(600) < 300)
    frame = pd.DataFrame(X).add_prefix("x").assign(plate=plate, cut=2 * kind + plate)
    frame.to_csv("t.csv", index=False)
    for option, count in ("--drop", 4), ("--batch", 2):
        said = nullstraw(f"{command} t.csv --labels cut {option} plate").stderr
        assert count_groups(said) == count


def test_umap_columns_are_the_map_and_no_measurements():
    X, _ = blobs(200, 3, 2, distance=12)
    frame = pd.DataFrame(X).add_prefix("x")
    frame.to_csv("plain.csv", index=False)
    frame.assign(UMAP_1=np.arange(200) % 2 * 50.5, UMAP_2=X[:, 0]).to_csv("t.csv", index=False)
    found = nullstraw("audit t.csv --seed 0 --report r.html").stdout
    assert found == nullstraw("audit plain.csv --seed 0").stdout
    assert "on the UMAP that came with the data" in Page("r.html").text


def test_repeated_row_names_and_free_text_are_no_obstacle():
    names = [f"bird {i % 300}" for i in range(344)]
    remarks = [f"remark {i // 2}" for i in range(344)]
    PENGUINS.assign(name=names, remark=remarks).to_csv("t.csv", index=False)
    said = nullstraw("audit t.csv --drop year --seed 0 --out o.csv --report r.html").stderr
    expected = table("audit penguins.csv --drop year --seed 0").assign(row=names)
    pd.testing.assert_frame_equal(pd.read_csv("o.csv"), expected)
    assert "many values: 'remark'" in said


@pytest.mark.parametrize(
    "command",
    [
        f"audit {WHOLE} --k 5 --batch island",
        f"split {WHOLE} --k 5",
        f"markers {WHOLE} --against nearest",
        f"membership {WHOLE} --algorithm leiden --resamples 5",
        "membership mtcars.csv --baseline either --resamples 20",
        "membership mtcars.csv --baseline flat --algorithm pam --k 2 --resamples 20",
        "correlations glass.csv --drop Type --resamples 19",
        "correlations glass.csv --drop Type --null pcarand-published --resamples 19",
        "features mtcars.csv --resamples 20",
        "randomize mtcars.csv --null margins --n 1 --out samples",
    ],
)
def test_nothing_that_is_shown_names_python(command):
    said = nullstraw(f"{command} --seed 0 --report r.html").stderr
    assert python_names(said) == []
    assert python_names(Page("r.html").text) == []
