"""`save` and `load` give back the same result, or say what is wrong with the file."""

import dataclasses
import datetime
import json
import uuid
import zipfile
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.decomposition import PCA

import nullstraw as ns
from nullstraw._engine import saving
from nullstraw._engine.result import Result
from tests.engine.calls import LABELS, X, first_correlation, halves
from tests.engine.test_replay import CALLS

SMALL = ns.choose_k(X, max_k=3, rng=0)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("saved") / "result.nullstraw"


def reloaded(result, path):
    result.save(path)
    return ns.load(path)


def as_setting(value, path):
    return reloaded(dataclasses.replace(SMALL, settings={"it": value}), path).settings["it"]


def assert_same(found, expected):
    assert type(found) is type(expected)
    if dataclasses.is_dataclass(expected):
        for field in dataclasses.fields(expected):
            assert_same(getattr(found, field.name), getattr(expected, field.name))
    elif isinstance(expected, dict):
        assert_same(list(found.items()), list(expected.items()))
    elif isinstance(expected, list | tuple):
        for pair in zip(found, expected, strict=True):
            assert_same(*pair)
    elif isinstance(expected, pd.DataFrame):
        pd.testing.assert_frame_equal(found, expected, check_exact=True)
    elif isinstance(expected, pd.Series):
        pd.testing.assert_series_equal(found, expected, check_exact=True)
    elif isinstance(expected, pd.Index):
        pd.testing.assert_series_equal(pd.Series(0, found), pd.Series(0, expected))
    elif isinstance(expected, np.ndarray):
        np.testing.assert_array_equal(found, expected, strict=True)
    else:
        assert repr(found) == repr(expected)


@pytest.mark.parametrize("function", CALLS)
def test_every_field_comes_back_and_the_result_replays(function, path):
    data, options = CALLS[function]
    frame = pd.DataFrame(X, [f"row {i}" for i in range(len(X))], list("abcdef"))
    result = function(frame, *data, **options, rng=0)
    loaded = reloaded(result, path)
    assert_same(loaded, result)
    assert_same(
        function(frame, *data, **loaded.settings, rng=loaded.seed).to_frame(), result.to_frame()
    )


def test_that_covers_every_result():
    public = {getattr(ns, name) for name in ns.__all__}
    results = {kind for kind in public if isinstance(kind, type) and issubclass(kind, Result)}
    assert {function.__annotations__["return"] for function in CALLS} == results


DAYS = pd.date_range("2024-03-29", periods=4, tz="Europe/Paris", name="day")
VALUES = [
    ns.WithinClusters(pd.Series(LABELS, dtype="category"), strata=list("ab") * 60),
    ns.InBasis(ns.Wavelet("haar"), ns.PCARand(sweeps=5), range(2)),
    ns.InBasis("fourier", ns.Mixture(2)),
    ns.Leiden(resolution=0.5),
    SMALL,
    {np.int64(1): 0.5, ("a", 2): np.float32(0.1), None: [np.nan, -np.inf, 2**80, b"\0", np.True_]},
    [datetime.date(2024, 1, 1), datetime.time(9), Decimal("1.10"), uuid.UUID(int=5), pd.NA, pd.NaT],
    np.array([["a", None], [3, 2.5]], dtype=object),
    np.array(["é", "=1+1"]),
    np.array(["é", "b"], dtype=object)[:0],
    np.asfortranarray(X, dtype=np.float32),
    pd.Index([("a", 1), ("b", 2)], tupleize_cols=False, name=("x", 1)),
    pd.Index([1, 2], dtype=object),
    pd.RangeIndex(9, 0, -3, name="n"),
    pd.MultiIndex.from_arrays([["a", None, "b", "a"], DAYS], names=["plate", None]),
    pd.CategoricalIndex(["b", None], ["c", "b"], ordered=True),
    DAYS,
    DAYS.tz_localize(None).as_unit("s"),
    pd.timedelta_range(0, periods=3, freq="2h"),
    pd.period_range("2024-01", periods=3, freq="Q"),
    pd.Series(pd.cut([1, 5, 9], 2), list("abc"), name=7),
    pd.DataFrame(
        {
            "whole": pd.array([2**62 + 1, None], "Int64"),
            "text": pd.array(["a", None], "string"),
            "flag": pd.array([True, None], "boolean"),
            "arrow": pd.array([1.5, None], "double[pyarrow]"),
            "sparse": pd.arrays.SparseArray([0, 1]),
            "plain": ["u", "v"],
        },
        ["x", "x"],
    ).rename(columns={"flag": "text"}),
]


@pytest.mark.parametrize("value", VALUES, ids=lambda value: type(value).__name__)
def test_data_of_any_kind_comes_back_as_it_was(value, path):
    assert_same(as_setting(value, path), value)


@given(
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.dates(),
        lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(st.text(), inner),
    )
)
def test_any_nesting_of_plain_values_comes_back(path, value):
    assert_same(as_setting(value, path), value)


def test_other_holders_of_data_keep_their_values(path):
    assert as_setting(pl.Series(["a", None]), path).tolist() == ["a", None]
    assert as_setting(np.ma.masked_equal([1, 2], 2), path).tolist() == [1, None]
    assert as_setting(np.array(["a"], dtype="T"), path).tolist() == ["a"]
    assert as_setting(ns.fdr.pi0([0.5]), path).method == "conservative"
    prices = pd.Series([Decimal("1.10")], dtype=pd.ArrowDtype(pa.decimal128(3, 2)))
    assert as_setting(prices, path).tolist() == prices.tolist()


class OwnClusters(ns.WithinClusters):
    pass


def test_code_is_stored_by_name_and_cannot_be_replayed_in_silence(path):
    assert repr(as_setting(halves, path)) == "tests.engine.calls.halves"
    result = ns.correlation_test(X, OwnClusters(), n_resamples=9, rng=0)
    loaded = reloaded(result, path)
    assert loaded.summary() == result.summary()
    with pytest.raises(TypeError, match="only the name of WithinClusters"):
        ns.correlation_test(X, **loaded.settings)
    null = as_setting(ns.InBasis(PCA(2), ns.Permutation()), path)
    assert repr(null) == "InBasis(PCA(n_components=2), Permutation(axis=0))"
    with pytest.raises(TypeError, match=r"only the name of PCA\(n_components=2\)"):
        ns.randomization_test(X, first_correlation, null)


def test_a_damaged_file_is_never_misread(path):
    SMALL.save(path)
    whole = path.read_bytes()
    cut = [whole[:size] for size in range(0, len(whole), 37)]
    flipped = [whole[:i] + bytes([whole[i] ^ 16]) + whole[i + 1 :] for i in range(0, len(whole), 5)]
    messages = []
    for content in cut + flipped:
        path.write_bytes(content)
        try:
            loaded = ns.load(path)
        except ValueError as error:
            messages.append(str(error))
        else:
            assert_same(loaded, SMALL)  # ZIP has fields that nothing reads
    assert len(messages) > len(cut)
    assert all(message.startswith(f"{path} is damaged") for message in messages)


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ({"format": 2, "release": "9.1.0"}, "saved by nullstraw 9.1.0, in a later format"),
        ({"result": {"record": ["load", {"dict": []}]}}, "no result holds a load"),
        ({"result": {"record": ["KResult", {"dict": []}]}}, "missing or unknown fields"),
        ({"result": [1]}, "it holds a list"),
    ],
)
def test_a_file_that_this_release_cannot_read_says_why(document, message, path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(saving.DOCUMENT, json.dumps({"format": 1, "release": "0.2.0"} | document))
    with pytest.raises(ValueError, match=message):
        ns.load(path)


def test_a_save_that_fails_leaves_the_old_file_alone(tmp_path):
    class Interrupts:
        def __repr__(self):
            raise KeyboardInterrupt

    SMALL.save(tmp_path / "r")
    with pytest.raises(KeyboardInterrupt):
        dataclasses.replace(SMALL, settings={"a": X, "b": Interrupts()}).save(tmp_path / "r")
    assert_same(ns.load(tmp_path / "r"), SMALL)
    assert [file.name for file in tmp_path.iterdir()] == ["r"]
    with pytest.raises(IsADirectoryError):
        SMALL.save(tmp_path)
    with pytest.raises(FileNotFoundError, match="no directory"):
        SMALL.save(tmp_path / "absent" / "r")
