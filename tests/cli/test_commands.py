import io
import re
import subprocess
import sys
from html import unescape
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given
from scipy import sparse

import nullstraw as ns
from nullstraw.cli.main import NULLS, main
from testbed.data import blobs, zscore
from tests.cli.running import nullstraw, python_names, table
from tests.strategies import matrices

COMMANDS = [
    "demo",
    "audit",
    "split",
    "markers",
    "membership",
    "correlations",
    "features",
    "randomize",
]
PENGUINS = "membership penguins.csv --drop-missing --drop year"


def test_membership_is_the_library_call_on_standardized_columns():
    found = table("membership mtcars.csv --k 2 --seed 1")
    expected = ns.membership_test(zscore(ns.datasets.mtcars()), 2, rng=1)
    assert list(found)[:6] == ["row", "cluster", "statistic", "pvalue", "qvalue", "pip"]
    assert list(found)[6:] == ["confidence", "runner_up", "outlier", "keep"]
    assert list(found["row"]) == list(ns.datasets.mtcars().index)
    np.testing.assert_allclose(found["statistic"], expected.statistic, rtol=1e-8)
    np.testing.assert_allclose(found["pvalue"], expected.pvalue, atol=1e-3)
    raw = table("membership mtcars.csv --k 2 --seed 1 --no-standardize")
    expected = ns.membership_test(ns.datasets.mtcars(), 2, rng=1)
    np.testing.assert_allclose(raw["pvalue"], expected.pvalue, rtol=1e-12)


def test_it_says_what_it_chose_and_left_out():
    X, _ = blobs(150, 6, 3, distance=25)
    pd.DataFrame(X).add_prefix("x").assign(note="a", one=1).to_csv("blobs.csv", index=False)
    said = nullstraw("membership blobs.csv --seed 0").stderr
    for fact in [
        "text columns: 'note'",
        "constant columns: 'one'",
        "Standardized",
        "are 3 distinct",
    ]:
        assert fact in said
    assert nullstraw("membership blobs.csv --k 3 --quiet").stderr == ""


def test_the_report_has_the_command_that_repeats_it():
    first = nullstraw(f"{PENGUINS} --k 3 --standardize --report 'my report.html'")
    page = Path("my report.html").read_text("utf-8")
    assert "Which clusters are distinct?" in page
    command = unescape(page.split("<pre>nullstraw ")[1].split("</pre>")[0])
    assert nullstraw(command).stdout == first.stdout
    assert first.stdout.count("\n") == 1 + 342


def test_labels_from_a_column():
    labels = ns.membership_test(zscore(ns.datasets.mtcars()), 2, rng=0).labels
    names = np.where(labels == 0, "big", "small")
    ns.datasets.mtcars().assign(kind=names).to_csv("labelled.csv")
    assert list(table("membership labelled.csv --labels kind")["cluster"]) == list(names)


def test_correlations_are_the_library_call():
    found = table("correlations glass.csv --labels Type --resamples 199 --seed 2 --report r.html")
    null = ns.WithinClusters(ns.datasets.glass(with_type=True)["Type"])
    expected = ns.correlation_test(ns.datasets.glass(), null, n_resamples=199, rng=2)
    np.testing.assert_allclose(found["pvalue"], expected.pvalue, rtol=1e-12)


def test_features_finds_the_columns_that_share_a_component():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 40))
    X[:, :10] += 2 * rng.normal(size=(100, 1))
    np.save("X.npy", X)
    found = table("features X.npy --seed 0 --report r.html")
    assert list(found) == ["column", "statistic", "pvalue", "qvalue", "pip"]
    assert set(found.nlargest(10, "statistic").index) == set(range(10))
    assert (found["qvalue"][:10] < 0.01).all()


@pytest.mark.parametrize("null", NULLS)
def test_randomize_writes_samples_in_the_units_of_the_input(null):
    nullstraw(f"randomize mtcars.csv --null {null} --n 10 --out samples --seed 0")
    files = sorted(Path("samples").iterdir())
    assert [file.name for file in files] == [f"sample-{i:02}.csv" for i in range(1, 11)]
    cars, sample = ns.datasets.mtcars(), pd.read_csv(files[0], index_col=0)
    assert (list(sample.index), list(sample)) == (list(cars.index), list(cars))
    assert not np.allclose(sample, cars)
    assert ((sample.mean() - cars.mean()).abs() < cars.std()).all()


def test_randomize_keeps_labels_and_reports_what_the_null_kept():
    options = "--null within-clusters --labels Type --n 1 --out out --report r.html"
    nullstraw(f"randomize glass.csv {options}")
    found, glass = pd.read_csv("out/sample-1.csv"), pd.read_csv("glass.csv")
    np.testing.assert_allclose(found.groupby("Type").mean(), glass.groupby("Type").mean())
    assert "What the null model keeps" in Path("r.html").read_text("utf-8")


def test_batches_are_the_strata():
    cars = ns.datasets.mtcars()
    strata = cars.pop("am")
    found = table("membership mtcars.csv --k 2 --batch am --seed 1 --no-standardize")
    expected = ns.membership_test(cars, 2, strata=strata, rng=1)
    np.testing.assert_allclose(found["pvalue"], expected.pvalue, rtol=1e-12)
    found = table("correlations mtcars.csv --labels vs --batch am --resamples 99 --seed 1")
    null = ns.WithinClusters(cars.pop("vs"), strata)
    expected = ns.correlation_test(cars, null, n_resamples=99, rng=1)
    np.testing.assert_allclose(found["pvalue"], expected.pvalue, rtol=1e-12)


@pytest.mark.parametrize(
    ("name", "reader"),
    [
        ("o.csv.gz", lambda name: pd.read_csv(name, compression="gzip")),
        ("o.tsv", pd.read_table),
        ("o.tsv.gz", pd.read_table),
        ("o.xlsx", pd.read_excel),
        ("o.parquet", pd.read_parquet),
    ],
)
def test_out_has_the_format_of_its_name(name, reader):
    command = "membership mtcars.csv --k 2 --seed 1 --resamples 20"
    nullstraw(f"{command} --out {name}")
    found = reader(name).astype({"cluster": int})
    pd.testing.assert_frame_equal(found, table(command), check_dtype=False)


@pytest.mark.skipif(sys.platform == "win32", reason="needs /dev/stdout")
def test_out_appends_to_a_redirected_standard_output():
    command = "membership mtcars.csv --k 2 --seed 1 --resamples 5"
    Path("log").write_text("old\n")
    program = [sys.executable, "-c", "from nullstraw.cli.main import main; main()"]
    with Path("log").open("a") as log:
        subprocess.run([*program, *command.split(), "--out", "/dev/stdout"], stdout=log, check=True)
    assert Path("log").read_text() == "old\n" + nullstraw(command).stdout


def test_names_stay_text_in_a_workbook():
    names = ["=1+1", "#REF!", "007", "a\x1bb"]
    cars = ns.datasets.mtcars()
    cars.set_axis([*names, *cars.index[4:]]).to_parquet("odd.parquet")
    nullstraw("membership odd.parquet --k 2 --resamples 5 --out o.xlsx")
    cells = openpyxl.load_workbook("o.xlsx").active["A"][1:5]
    assert [cell.value for cell in cells] == [*names[:3], "a_x001B_b"]
    assert {cell.data_type for cell in cells} == {"s"}


def test_names_stay_text():
    names = ["=1+1", "@SUM(A1)", "-2+3", "+x", "<script>", "-5", "a\r=1+1"]
    cars = ns.datasets.mtcars()
    cars.index = [*names, *cars.index[len(names) :]]
    cars.rename(columns={"mpg": "=A1"}).to_parquet("odd.parquet")
    rows = table("membership odd.parquet --k 2 --report r.html")["row"]
    assert list(rows[:7]) == ["'=1+1", "'@SUM(A1)", "'-2+3", "'+x", "<script>", "-5", "a\n=1+1"]
    assert r"\u003cscript\u003e" in Path("r.html").read_text("utf-8")
    assert table("features odd.parquet --components 1")["column"][0] == "'=A1"
    nullstraw("randomize odd.parquet --null permutation --n 1 --out out")
    assert Path("out/sample-1.csv").read_text().startswith("row,'=A1,")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("membership penguins.csv --k 3", "2 rows with missing values (lines 5 and 273; in 'bill_"),
        ("membership mtcars.csv --k 40", "--k must be"),
        ("audit mtcars.csv --k 40", "--k must be"),
        ("audit mtcars.csv --k 2 --batch carb", "batch 3 has 3 clustered rows"),
        ("audit penguins.csv --batch sex", "pass --drop-missing"),
        ("audit mtcars.csv --out a.h5ad", "cannot be written as .h5ad"),
        ("audit mtcars.csv --labels n_jobs", "--labels 'n_jobs' is not a column"),
        ("audit mtcars.csv --out X/n_jobs.csv", "--out X/n_jobs.csv: there is no directory"),
        ("split penguins.csv", "pass --drop-missing"),
        ("membership glass.csv --labels Type --baseline flat", "with --algorithm"),
        ("membership mtcars.csv --k 2 --resamples 99999999999", "--resamples"),
        ("correlations mtcars.csv --null mixture --k 40", "--k"),
        ("correlations mtcars.csv --null preserve-components --components 30", "--components is"),
        ("membership mtcars.csv --k 2 --labels cyl", "either --k or --labels"),
        ("membership mtcars.csv --jobs 0", "--jobs must not be 0"),
        ("membership mtcars.csv --out ./mtcars.csv", "would replace the input file"),
        ("membership mtcars.csv --report link.csv", "would replace the input file"),
        ("membership mtcars.csv --out a --report ./a", "would replace --out"),
        ("membership mtcars.csv --out nowhere/a.csv", "there is no directory"),
        ("membership mtcars.csv --out a.h5ad", "cannot be written as .h5ad"),
        ("membership mtcars.csv --out a.json.gz", "cannot be written as .json"),
        ("membership mtcars.csv --out a.XLS", "cannot be written as .xls"),
        ("membership mtcars.csv --report a.pdf", "a report is HTML"),
        ("membership mtcars.csv --batch lab", "--batch 'lab' is not a column"),
        ("membership .", "a 10x folder has one matrix.mtx"),
        ("correlations glass.csv --null margins --batch Type", "--batch applies to"),
        ("correlations glass.csv --null pcarand", "--method spearman"),
        ("correlations glass.csv --null margins --k 2", "--k applies to"),
        ("features mtcars.csv --components 30 --out a.csv", "--components is 30"),
        ("randomize mtcars.csv --null margins --n 1 --out .", "is not empty"),
    ],
)
def test_bad_input_gets_one_message_and_changes_nothing(command, message):
    Path("link.csv").hardlink_to("mtcars.csv")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = nullstraw(command, status=2)
    assert message in result.stderr
    assert python_names(result.stderr) == []
    assert (result.stderr.count("\n"), result.stdout) == (1, "")
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(
    ("package", "arguments", "extra"),
    [
        ("matplotlib", "mtcars.csv --report r.html", "plot"),
        ("pyarrow", "a.parquet", "formats"),
        ("openpyxl", "a.xlsx", "formats"),
        ("anndata", "a.h5ad", "anndata"),
    ],
)
def test_a_missing_extra_gives_the_install_command(monkeypatch, package, arguments, extra):
    monkeypatch.setitem(sys.modules, package, None)
    Path(arguments.split()[0]).touch()
    said = nullstraw(f"membership {arguments}", status=2).stderr
    assert f'pip install "nullstraw[{extra}]"' in said


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_shows_an_example(command):
    said = nullstraw(f"{command} --help").stdout
    assert f"nullstraw {command}" in said.split("Example:")[1]
    assert python_names(said) == []


def test_help_and_the_import_load_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "nullstraw", "membership", "--help"]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.split("|")[-1].strip() for line in log.splitlines()}
    assert "click" in loaded
    assert not loaded & {"numpy", "pandas", "scipy", "sklearn", "matplotlib"}


def test_the_demo_opens_with_the_audit_and_tells_of_both_methods():
    said = nullstraw("demo").stdout
    assert re.findall(r"(?m)^\d\. .*\((the audit|the jackstraw|PCARand)", said) == [
        "the audit",
        "the jackstraw",
        "PCARand",
    ]
    assert sorted(re.findall(r"\d% ([ABC]) ", said)) == ["A", "B", "C"]
    assert python_names(said) == []
    found = [int(count) for count in re.findall(r"(\d+) of 36", said)]
    assert len(found) == 3
    assert found[0] > max(found[1:])
    assert "3,381 single cells" in said
    assert "confident members" in said


@pytest.mark.parametrize(
    "command",
    [
        "audit X.npy",
        "split X.npy --k 2",
        "markers X.npy --k 2",
        "membership X.npy --k 2 --resamples 5",
        "correlations X.npy --null permutation --resamples 19",
        "features X.npy --components 1 --resamples 5",
    ],
)
@given(X=matrices())
def test_any_matrix_gives_pvalues_or_one_message(command, X):
    np.save("X.npy", X.toarray() if sparse.issparse(X) else X)
    result = CliRunner().invoke(main, [*command.split(), "--seed", "0"], catch_exceptions=False)
    if result.exit_code:
        assert (result.exit_code, result.stderr.count("\n")) == (2, 1)
        assert python_names(result.stderr) == []
    else:
        pvalue = pd.read_csv(io.StringIO(result.stdout))["pvalue"].dropna()
        # Only a Monte Carlo p-value has a floor. The others may be too small for a float.
        is_floored = command.split()[0] not in ("split", "markers")
        assert pvalue.between(0, 1, "right" if is_floored else "both").all()


@pytest.mark.parametrize(("scale", "shift"), [(1e-12, 0), (1e200, 0), (1, 1e9)])
def test_standardizing_is_blind_to_units(scale, shift):
    (ns.datasets.mtcars() * scale + shift).to_parquet("moved.parquet")
    found, expected = (
        table(f"membership {f} --k 2 --seed 0") for f in ("moved.parquet", "mtcars.csv")
    )
    np.testing.assert_allclose(found["statistic"], expected["statistic"], rtol=1e-4)
