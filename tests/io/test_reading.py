import gzip
import re
import shlex
from dataclasses import fields
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import nullstraw as ns
from nullstraw.cli.main import main
from nullstraw.io.anndata import variables
from nullstraw.io.reading import read
from nullstraw.io.source import Source

PENGUINS = pd.read_csv(Path(__file__).parents[2] / "data" / "penguins.csv")
CARS = ns.datasets.mtcars().rename_axis("car").reset_index()
TABLES = {"mtcars": CARS, "glass": ns.datasets.glass(), "penguins": PENGUINS}


def csv(frame, **options):
    return frame.to_csv(index=False, na_rep="NA", lineterminator="\n", **options)


SPELLINGS = {
    "plain": csv,
    "semicolons": lambda f: csv(f, sep=";"),
    "tabs": lambda f: csv(f, sep="\t"),
    "bars": lambda f: csv(f, sep="|"),
    "runs of blanks": lambda f: csv(f, quoting=2).replace(",", "   ").replace("\n", "\n  "),
    "blank after comma": lambda f: csv(f).replace(",", ", "),
    "blanks round comma": lambda f: csv(f).replace(",", " , "),
    "decimal commas": lambda f: csv(f, sep=";", decimal=","),
    "decimal commas and blanks": lambda f: csv(f, sep=" ", decimal=","),
    "all quoted": lambda f: csv(f, quoting=1),
    "byte-order mark": lambda f: "\ufeff" + csv(f),
    "crlf": lambda f: csv(f).replace("\n", "\r\n"),
    "cr": lambda f: csv(f).replace("\n", "\r"),
    "empty rows": lambda f: "\n" + csv(f).replace("\n", "\n\n", 3) + ",,\n  \n",
    "title": lambda f: "Results of 2020, final\n" + csv(f),
    "padded title": lambda f: "Year,2020" + "," * (f.shape[1] - 2) + "\n\n" + csv(f),
    "comments": lambda f: "# made on 1 May\n# by hand\n" + csv(f, sep="\t"),
    "footnotes": lambda f: csv(f) + "\nSource: our survey\nDraft" + "," * (f.shape[1] - 1) + "\n",
    "separator hint": lambda f: "sep=;\n" + csv(f, sep=";"),
    "trailing separator": lambda f: csv(f).replace("\n", ",\n"),
    "no header": lambda f: csv(f, header=False),
    "title and no header": lambda f: "Results\n" + csv(f, header=False),
    "doubled tabs": lambda f: csv(f, sep="\t", quoting=2).replace("\t", "\t\t", 30),
    "dots in gaps": lambda f: csv(f).replace(",NA", ",."),
    "closing comments": lambda f: csv(f) + "# end, of the table\n\n#checked\n",
    "long preamble": lambda f: "# a, b\n" * 300 + csv(f),
    "header as a comment": lambda f: "# made by hand\n# " + csv(f),
    "header after #": lambda f: "#" + csv(f, sep="\t"),
    "header as a comment, blanks": lambda f: "# " + csv(f, sep=" "),
    "index from pandas": lambda f: f.to_csv(),
}


@pytest.fixture
def load(tmp_path):
    def load(content, name="table.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read(Source(path, **options))

    return load


def numbers(frame):
    return frame.select_dtypes("number").dropna().to_numpy(float)


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("table", TABLES)
def test_every_spelling_gives_the_clean_values(load, table, spelling):
    data = load(SPELLINGS[spelling](TABLES[table]), drop_missing=True)
    np.testing.assert_array_equal(data.values, numbers(TABLES[table]))
    if "no header" in spelling:
        assert any("no header" in note for note in data.notes)
    else:
        assert list(data.values) == list(TABLES[table].select_dtypes("number"))


@pytest.mark.parametrize("name", ["t.parquet", "t.xlsx", "t.npy", "t.csv.gz", "T.XLSX"])
def test_other_formats(tmp_path, name):
    path = tmp_path / name.lower()
    cars = ns.datasets.mtcars()
    {
        ".parquet": cars.to_parquet,
        ".xlsx": lambda path: cars.to_excel(path, startrow=2, startcol=1),
        ".npy": lambda path: np.save(path, cars.to_numpy()),
        ".gz": lambda path: path.write_bytes(gzip.compress(cars.to_csv().encode())),
    }[path.suffix](path)
    data = read(Source(path.rename(tmp_path / name)))
    np.testing.assert_array_equal(data.values, cars)
    assert data.values.index[0] == (1 if name == "t.npy" else "Mazda RX4")


@pytest.mark.parametrize("name", ["t.parquet", "t.xlsx", "t.npy", "t.csv.gz", "t.h5ad", "t.h5"])
def test_a_damaged_file_is_refused(load, name):
    with pytest.raises(ValueError, match="cannot be read as"):
        load("a,b\n1,2\n", name)


def test_a_workbook_with_notes_before_the_data(tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"Notes": ["see the next sheet"]}).to_excel(book, sheet_name="A", index=False)
        CARS.to_excel(book, sheet_name="B", index=False)
        CARS[:5].to_excel(book, sheet_name="C", index=False)
    assert len(read(Source(path)).values) == 32
    assert len(read(Source(path, sheet="C")).values) == 5
    with pytest.raises(ValueError, match="'A', 'B' and 'C'"):
        read(Source(path, sheet="D"))


def test_row_names_are_kept_as_typed_and_text_columns_listed(load):
    data = load("id,x,kind,y\n007,1.5,a,2\nNA,2.5,a,1\n1e3,3.5,b,7\n")
    assert list(data.values.index) == ["007", "NA", "1e3"]
    assert "Left out text columns: 'kind'." in data.notes


def test_a_header_without_a_name_for_the_row_names(load):
    data = load('"x" "y"\n"1" 1.5 2\n"2" 2.5 1\n"3" 3.5 7\n')
    assert data.values.to_dict("list") == {"x": [1.5, 2.5, 3.5], "y": [2, 1, 7]}


def test_a_column_that_counts_the_rows_is_no_measurement(load):
    text = ns.datasets.glass().rename_axis("sample").to_csv()
    assert load(text).values.shape == (214, 9)
    assert load(text, no_row_names=True).values.shape == (214, 10)


def test_numbers_as_column_names(load):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(6, 3)))
    assert load(frame.to_csv()).values.shape == (6, 3)
    with pytest.raises(ValueError, match="--header or --no-header"):
        load(csv(frame))
    assert len(load(csv(frame), header=True).values) == 6
    assert len(load(csv(frame), header=False).values) == 7


def test_a_first_row_with_gaps_is_no_header(load):
    text = csv(PENGUINS[3:], header=False)
    with pytest.raises(ValueError, match=r"lines 1 and 269"):
        load(text)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_other_encodings_need_the_option(load, encoding):
    content = "name,x,y\nZoë,1,2\nAmy,2,1\n".encode(encoding)
    with pytest.raises(ValueError, match="--encoding"):
        load(content)
    assert load(content, encoding=encoding).values.index[0] == "Zoë"


def test_thousands_are_never_guessed(load):
    text = "x;y\n1,500;7\n2,250;3\n"
    with pytest.raises(ValueError, match="--decimal and --thousands"):
        load(text)
    assert list(load(text, thousands=",").values["x"]) == [1500, 2250]
    assert list(load(text, decimal=",").values["x"]) == [1.5, 2.25]
    text = "x;y\n1.500;7,5\n2.250;3\n"
    with pytest.raises(ValueError, match="--decimal and --thousands"):
        load(text, decimal=",")
    assert load(text, decimal=",", thousands=".").values.iloc[0].tolist() == [1500, 7.5]


@pytest.mark.parametrize("sep", ";,\t")
def test_a_dot_that_may_mark_thousands_is_refused(load, sep):
    text = "x;y\n1.500;7\n950;3\n12.345;4\n".replace(";", sep)
    with pytest.raises(ValueError, match=r"12\.345 .* --thousands \. .* --decimal \."):
        load(text)
    assert list(load(text, thousands=".").values["x"]) == [1500, 950, 12345]
    assert list(load(text, decimal=".").values["x"]) == [1.5, 950, 12.345]
    for plain in ("9.5", "0.950", "2"):
        assert load(text.replace("950", plain)).values["x"].iloc[0] == 1.5


@pytest.mark.parametrize(
    ("written", "mark"), [(" ", " "), ("\u00a0", " "), ("\u202f", " "), ("'", "'"), ("’", "'")]
)
def test_a_mark_between_thousands_stands_for_its_look_alikes(load, written, mark):
    text = f"x;y\n3{written}750,5;7\n950;3\n"
    with pytest.raises(ValueError, match="--decimal and --thousands"):
        load(text)
    assert list(load(text, decimal=",", thousands=mark).values["x"]) == [3750.5, 950]


ROWS = "1.5,2,3\n" * 300


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"a,b,c\n{ROWS}4,oops,1\n", "line 302, column 'b': cannot read 'oops'"),
        (f"a,b,c\noops,1,1\n{ROWS}", "line 2, column 'a': cannot read 'oops'"),
        ("a,b,c\n1.5,ND,1\n2,ND,2\n1,ND,3\n1,4,3\n", "line 2, column 'b': cannot read 'ND'"),
        ("a,b,c\n1.5,12 kg,1\n2,13 kg,2\n", "line 2, column 'b': cannot read '12 kg'"),
        ("a,b,c\n1.5,$12,1\n2,$13,2\n", "'$12' as a number; remove the signs and units"),
        (f"a,b,c\n{ROWS}4,inf,1\n", "line 302, column 'b' is infinite"),
        (
            f"a,b,c\n\n4,,1\n{ROWS}NA,1,1\n",
            "(lines 3 and 304; in 'a' and 'b'); pass --drop-missing",
        ),
        (f"a,b,c\n{ROWS}1,5,2,3\n", "line 302 has 4 cells, and the table has 3"),
        (f"a,b,c\n1,5,2,3\n{ROWS}", "line 2 has 4 cells, and the table has 3"),
        ("name a b\nFiat 128 1 2\nValiant 3 4\n", "line 2 has 4 cells"),
        (f'a,b,c\n{ROWS}"1,2,3\n', "open quote"),
        (f"a,b,c\nkg,cm,s\n{ROWS}", "lines 1 and 2 both look like column names"),
        (f"a,b,c\n{ROWS}450,600,900\n", "line 302 holds the totals"),
        ("gene,0.1,10,1\nA,1.5,2,3\nB,1,2.5,3\n", "--header or --no-header"),
        ("4,4,0\n1.5,2.5,3.5\n2.5,1.5,0.5\n", "--header or --no-header"),
        ("a,b,c\n", "no rows of data"),
        ("", "no rows"),
        ("a,b\nx,y\nz,w\n", "no column holds plain numbers"),
    ],
    ids=lambda value: value[-24:],
)
def test_a_refusal_names_the_cause(load, text, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        load(text)


def test_labels_and_dropped_columns(load):
    data = load(csv(PENGUINS), labels="sex", drop=("year,island",), drop_missing=True)
    assert data.values.shape == (333, 4)
    assert list(data.labels) == list(PENGUINS["sex"].dropna())
    with pytest.raises(ValueError, match="--drop 'Year' is not a column; there are 'species'"):
        load(csv(PENGUINS), drop=("Year",))


def test_columns_with_one_name_are_all_kept(load):
    assert list(load("x,x,x (2)\n1.5,2,3\n4,5,6\n").values) == ["x", "x (3)", "x (2)"]


@pytest.mark.parametrize("name", ["customer_id", "GeneID", "ID", "userid", "Sample ID", "id_ref"])
@pytest.mark.parametrize("position", [0, 3, 12])
@pytest.mark.parametrize("repeats", [1, 4])
def test_ids_are_no_measurements(load, name, position, repeats):
    table = CARS.copy()
    table.insert(position, name, np.random.default_rng(0).permutation(32) // repeats * 7 + 1000)
    for data in load(csv(table)), load(table.to_parquet(), "t.parquet"):
        np.testing.assert_array_equal(data.values, numbers(CARS))
        assert any(repr(name) in note for note in data.notes)


def test_measurements_with_names_like_ids(load):
    data = load("lipid,uric acid,BID,pipe_id\n1,7,3,1.5\n5,2,9,2.25\n2,4,1,3\n")
    assert list(data.values) == ["lipid", "uric acid", "BID", "pipe_id"]


def test_other_marks_for_gaps(load):
    text = "a,b,kind\n1.5,?,x\n-999.0,2,x\n3,4,?\n5,6,y\n7,?,y\n"
    data = load(text, na=("?", "-999"), labels="kind", drop_missing=True)
    assert data.values.to_dict("index") == {4: {"a": 5, "b": 6}}


def test_rows_with_gaps_and_text_columns_can_be_kept(tmp_path):
    (path := tmp_path / "t.csv").write_text(csv(PENGUINS))
    data = read(Source(path, batch="year"), keep_gaps=True)
    np.testing.assert_array_equal(data.values, PENGUINS.iloc[:, 2:6])
    assert data.text.to_csv(index=False) == PENGUINS.select_dtypes(object).to_csv(index=False)
    assert list(data.batches) == list(PENGUINS["year"])
    data = read(Source(path, drop_missing=True))
    assert list(np.flatnonzero(~data.kept)) == [3, 271]
    assert data.text.index.equals(data.values.index)


def test_cells_give_their_embedding_and_their_sparse_genes(tmp_path):
    X = sparse.random(20, 70, density=0.2, format="csr", random_state=0)
    pcs = np.random.default_rng(0).normal(size=(20, 3))
    anndata.AnnData(X, obsm={"X_pca": pcs}).write_h5ad(path := tmp_path / "cells.h5ad")
    data = read(Source(path), wants_embedding=True)
    np.testing.assert_array_equal(data.values, pcs)
    assert (variables(data.adata, None).values != X).nnz == 0


GEO = """!Series_title\t"A, B and C"
!Series_summary\t"Text"

!Sample_title\t"one"\t"two"\t"three"
!Sample_channel_count\t"1"\t"1"\t"1"
!series_matrix_table_begin
"ID_REF"\t"GSM1"\t"GSM2"\t"GSM3"
7892501\t1.5\t2.5\t3
7892502\t4\t5\t6.5
!series_matrix_table_end
"""


def test_a_geo_series_matrix(load):
    data = load(gzip.compress(GEO.encode()), "series_matrix.txt.gz", transpose=True)
    assert list(data.values.index) == ["GSM1", "GSM2", "GSM3"]
    assert data.values.to_dict("list") == {"7892501": [1.5, 2.5, 3], "7892502": [4, 5, 6.5]}


def test_rows_named_with_a_hash_are_no_comments(load):
    data = load("shirt,x,y\n#7,1.5,2\n#9,2.5,1\n#10,3.5,7\n")
    assert list(data.values.index) == ["#7", "#9", "#10"]


@pytest.mark.parametrize("corner", [True, False])
@pytest.mark.parametrize("position", [0, 5, 11])
def test_genes_by_cells_with_a_row_of_labels(load, corner, position):
    cars = ns.datasets.mtcars()
    kinds = np.where(cars["cyl"] > 4, "big", "small")
    cars.insert(position, "kind", kinds)
    text = cars.T.to_csv(sep="\t", index_label="gene" if corner else False)
    data = load(text, transpose=True, labels="kind", drop=("am", "Valiant"))
    expected = cars.drop(columns=["kind", "am"], index="Valiant")
    pd.testing.assert_frame_equal(data.values, expected.astype(float), check_names=False)
    assert list(data.labels) == list(cars["kind"].drop("Valiant"))


def test_one_label_in_two_unicode_spellings(load):
    assert load("k,x\nZo\u00eb,1.5\nZoe\u0308,2.5\n", labels="k").labels.nunique() == 1


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        ("a,b\n1.5,2\n3,4.5\n".encode("utf-16"), "--encoding utf-16"),
        ("é,b\n1.5,2\n3,4.5\n".encode("cp1252"), "--encoding cp1252"),
        ("a,b\n1.5,2\n,1\n3,4.5\n", "--drop-missing"),
        ("a,b\n1.5,2\n1,-\n3,4.5\n", "--na=-, --drop-missing"),
        ("a,b\n1.5,2\n1,not done\n3,4.5\n", "--na='not done', --drop-missing"),
        ("size,weight\na,b\n1.5,2\n3,4.5\n", "--skip-lines 1"),
        ("# note\n\nsize,weight\na,b\n1.5,2\n3,4.5\n", "--skip-lines 3"),
        ("2020,2021\n1.5,2.0\n3.0,4.5\n", "--header"),
        ("Title\n\n2020,2021\n1.5,2.0\n3.0,4.5\n", "--header, --skip-lines 2"),
        ("# made by a tool\n#OTU ID\t1\t2\nx\t1.5\t2\ny\t3\t4.5\n", "--header, --skip-lines 1"),
        ("#1,1.5,2\n#2,3,4.5\n", "--no-header"),
    ],
)
def test_the_advice_works_when_followed(load, content, advice):
    command = main.commands["features"]
    words, messages = [], ""
    for option in advice.split(", "):
        if option not in messages:
            with pytest.raises(ValueError, match=re.escape(option)) as refusal:
                load(content, **source_options(command, words))
            messages = str(refusal.value)
        words += shlex.split(option)
    data = load(content, **source_options(command, words))
    np.testing.assert_array_equal(data.values, [[1.5, 2], [3, 4.5]])


def source_options(command, words):
    given = command.make_context("features", [__file__, *words]).params
    return {f.name: given[f.name] for f in fields(Source)[1:] if f.name in given}


CELLS = ["1", "2.5", "-3", "1,5", "", "NA", "x", "a b", '"', "inf", "True", " ", "1e999", "#"]


@given(st.lists(st.lists(st.sampled_from(CELLS), max_size=4), max_size=6), st.sampled_from(",; \t"))
@pytest.mark.parametrize("transpose", [False, True])
def test_any_text_gives_finite_values_or_a_message(tmp_path_factory, transpose, rows, sep):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_text("\n".join(sep.join(row) for row in rows))
    try:
        outcome = read(Source(path, transpose=transpose)).values
    except ValueError as error:
        outcome = error
    if isinstance(outcome, ValueError):
        assert re.search(r"the file|line \d|column", str(outcome))
    else:
        assert np.isfinite(outcome).all(axis=None)
