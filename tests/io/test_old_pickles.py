"""What release 0.1.0 stored opens whole, and gives the answers that it gave there."""

import json
import os
import pickle
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest

import nullstraw as ns

OLD = Path(__file__).parent.parent / "data" / "release-0.1.0"
ANSWERS = json.loads((OLD / "answers.json").read_text())
# Its labels are members of a user's enum, which are code and come back by name.
RENAMED = {"membership-enum": {"cluster", "runner_up", "index"}}


# These hold the text columns of pandas 3, which no pandas before 2.3 can unpickle.
NEW_TEXT = ("correlation-own-null", "several-")


def old(name):
    if name.startswith(NEW_TEXT) and tuple(map(int, pd.__version__.split(".")[:2])) < (2, 3):
        pytest.skip("the pickle is from a newer pandas")
    return ns.load(OLD / f"{name}.pickle")


def assert_table(frame, expected, skipped):
    for name in expected.keys() - skipped:
        found = frame.index if name == "index" else frame[name]
        if isinstance(expected[name][0], str):
            assert list(map(str, found)) == expected[name]
        else:
            np.testing.assert_allclose(found, expected[name], rtol=1e-12)


def assert_answers(result, name):
    expected, skipped = ANSWERS[name], RENAMED.get(name, set())
    assert type(result) is getattr(ns, expected["class"])
    assert result.seed == expected["seed"]
    assert_table(result.to_frame(), expected["to_frame"], skipped)
    if "keep" in expected:
        assert result.keep().tolist() == expected["keep"]
        assert result.keep(fdr=0.1).tolist() == expected["keep_fdr"]
        assert_table(result.cluster_table(), expected["cluster_table"], skipped)
    if "merges" in expected:
        assert [list(map(str, names)) for names in result.merges()] == expected["merges"]
        assert list(map(str, result.merged_labels())) == expected["merged_labels"]
    assert result.summary()


@pytest.mark.parametrize("name", ANSWERS)
def test_a_pickle_gives_the_old_answers_and_saves_in_the_new_format(name, tmp_path):
    result = old(name)
    assert_answers(result, name)
    result.save(tmp_path / "new")
    assert_answers(ns.load(tmp_path / "new"), name)
    assert_answers(pickle.loads(pickle.dumps(result)), name)


@pytest.mark.parametrize("name", {a["class"]: name for name, a in ANSWERS.items()}.values())
def test_an_old_result_of_each_class_plots(name):
    assert old(name).plot().axes


@pytest.mark.parametrize("protocol", [0, 2, 5])
def test_a_dict_of_results_opens_in_any_protocol(protocol):
    several = old(f"several-{protocol}")
    assert len(several) == 3
    for name, result in several.items():
        assert_answers(result, name)


def test_settings_that_are_data_come_back_as_they_were():
    strata = old("membership-strata").settings["strata"]
    assert (strata.name, strata.dtype, strata["cell 1"]) == ("batch", "category", "y")
    assert list(old("membership-pam").settings["strata"]) == list(strata)
    assert old("features-frame").settings["covariates"].dtypes.tolist() == ["Int64", bool]
    assert old("membership-leiden").settings["algorithm"] == ns.Leiden(8, 0.5)
    assert old("pcarand").settings["null"] == ns.PCARand(sweeps=5, exact=False)
    assert old("margins").settings["columns"] == range(3)
    assert old("margins").settings["null"] == ns.Margins(sweeps=5, exact=False)
    assert old("features-wide").pi0.method in ("smoother", "conservative")
    assert old("membership-function").to_frame().index.freq == "D"


def test_code_comes_back_by_name():
    assert repr(old("membership-function").settings["algorithm"]) == "__main__.thirds"
    assert repr(old("membership-partial").settings["algorithm"]) == "partial(__main__.thirds)"
    assert "n_clusters=3" in repr(old("membership-fitted").settings["algorithm"])
    assert old("correlation-own-null").summary() == ANSWERS["correlation-own-null"]["summary"]
    assert old("membership-enum").to_frame()["cluster"].map(str).nunique() == 3


class MakesDirectory:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def test_code_in_a_pickle_is_not_run(tmp_path):
    code, path = MakesDirectory(tmp_path / "ran"), tmp_path / "p"
    path.write_bytes(pickle.dumps(code))
    with pytest.raises(ValueError, match="neither a saved result nor a pickle of one"):
        ns.load(path)
    result = old("k")
    result.settings["method"] = code
    path.write_bytes(pickle.dumps(result))
    assert "mkdir" in repr(ns.load(path).settings["method"])
    vars(result)["scores"] = code
    path.write_bytes(pickle.dumps(result))
    with pytest.raises(ValueError, match="no result holds mkdir"):
        ns.load(path)
    assert not code.path.exists()


def test_a_pickle_that_is_cut_short_or_of_something_else_is_refused(tmp_path):
    whole = (OLD / "k.pickle").read_bytes()
    for content in (b"", whole[: len(whole) // 2], b"a,b\n1,2\n", pickle.dumps(pd.Series([1]))):
        (tmp_path / "p").write_bytes(content)
        with pytest.raises(ValueError, match="is damaged, or is neither"):
            ns.load(tmp_path / "p")


def test_the_fields_that_tl_wrote_are_plain_data():
    adata = anndata.read_h5ad(OLD / "tl.h5ad")
    assert adata.obs["membership_keep"].dtype == bool
    assert adata.obs["split_merged"].nunique() == 3
    assert adata.uns["membership"]["clusters"]["size"].tolist() == [16, 16, 16]
    assert adata.var["jackstraw_pvalue"].between(0, 1).all()
