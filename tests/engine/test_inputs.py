import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from nullstraw._engine.inputs import as_groups, as_positions, as_sparse_table, as_table

X = np.arange(12.0).reshape(4, 3)


def test_float64_input_is_neither_copied_nor_made_read_only():
    values = as_table(X).values
    assert np.shares_memory(values, X)
    assert X.flags.writeable
    assert not values.flags.writeable


def test_a_memory_map_and_swapped_bytes_are_read(tmp_path):
    np.save(tmp_path / "x.npy", X)
    for form in (np.load(tmp_path / "x.npy", mmap_mode="r"), X.astype(">f8"), X.astype(object)):
        values = as_table(form).values
        assert type(values) is np.ndarray
        assert values.dtype.isnative
        np.testing.assert_array_equal(values, X)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (
            pd.DataFrame({"a": [1, 2], "b": pd.array([1, None], "Int64")}, ["x", "y"]),
            "row 'y', column 'b'",
        ),
        (pl.DataFrame({"a": [1, None], "b": [1.0, 2.0]}), "NaN at row 1, column 'a'"),
        (np.ma.masked_equal(X, 5), "NaN at row 1, column 2"),
        (np.where(X == 7, -np.inf, X), "-inf at row 2, column 1"),
        (X * 1e200, "scale it below"),
        (X * 1e-200, "scale it up"),
        (X[0], r"shape \(3,\)"),
        (X[:1], "at least 2 rows"),
        ([[1, 2], [3]], "rectangular"),
        (pd.DataFrame({"a": [1, 2], "kind": ["u", "v"]}), "column 'kind'"),
        (pl.DataFrame({"a": [1, 2], "kind": ["u", "v"]}), "column 'kind'"),
        (X + 1j, "real numbers"),
    ],
)
def test_a_bad_matrix_is_refused_with_its_cause(data, message):
    with pytest.raises((ValueError, TypeError), match=message):
        as_table(data)


def test_a_sparse_matrix_is_checked_and_left_as_it_was():
    repeated = sparse.csr_array(([1.0, 2.0, 3.0], [1, 1, 0], [0, 2, 3]))
    assert as_sparse_table(repeated).values.data.tolist() == [3, 3]
    assert repeated.data.tolist() == [1, 2, 3]
    with pytest.raises(ValueError, match="NaN at row 2, column 1"):
        as_sparse_table(sparse.csc_array(np.where(X == 7, np.nan, X)))


@pytest.mark.parametrize(
    ("labels", "names"),
    [
        ([7, -1, 3, 7], [3, 7]),
        ([7.0, np.nan, 3.0, 7.0], [3, 7]),
        (["b", None, "a", "b"], ["a", "b"]),
        (["b", np.nan, "a", "b"], ["a", "b"]),
        (np.array(["b", "-1", "a", "b"]), ["a", "b"]),
        (("b", None, 3, "b"), [3, "b"]),
        (pd.Categorical(["10", None, "2", "10"], ["2", "unused", "10"]), ["2", "10"]),
        (pd.Series([7, None, 3, 7], index=[9, 8, 7, 6], dtype="Int64"), [3, 7]),
        (pl.Series(["b", None, "a", "b"]), ["a", "b"]),
    ],
)
def test_labels_of_any_type_become_codes(labels, names):
    groups = as_groups(labels, as_table(X), name="labels")
    assert groups.codes.tolist() == [1, -1, 0, 1]
    assert groups.names.tolist() == names


def test_columns_are_chosen_by_name_or_position():
    names = pd.Index(["a", "b", "a", "c"])
    assert as_positions(["a", -1], names, name="columns").tolist() == [0, 2, 3]
    assert as_positions("b", names, name="columns").tolist() == [1]
    for bad in (["z"], [4], []):
        with pytest.raises(ValueError, match="columns"):
            as_positions(bad, names, name="columns")
