import gzip
import io

import h5py
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from click.testing import CliRunner
from scipy import sparse
from scipy.io import mmwrite
from sklearn.metrics import adjusted_rand_score

from nullstraw.cli.main import main
from nullstraw.io.tenx import read_counts

rng = np.random.default_rng(0)
TYPES = np.arange(90) % 2
DEPTHS = rng.choice([1, 8], size=(90, 1)) * (np.arange(90) > 0)[:, None]
COUNTS = sparse.csc_matrix(rng.poisson(rng.gamma(2, size=(2, 80))[TYPES] * DEPTHS).T)
CELLS = [f"AAC{i}-1" for i in range(90)]
IDS, NAMES = [f"ENSG{i}" for i in range(80)], ["A", "A", *(f"G{i}" for i in range(78))]
KINDS = ["Gene Expression"] * 77 + ["Antibody Capture"] * 3


def write_folder(path, is_old):
    mmwrite(matrix := io.BytesIO(), COUNTS)
    genes = zip(IDS, NAMES, *([] if is_old else [KINDS]), strict=True)
    files = {
        "matrix.mtx": matrix.getvalue(),
        "barcodes.tsv": "\n".join(CELLS).encode(),
        "genes.tsv" if is_old else "features.tsv": "\n".join(map("\t".join, genes)).encode(),
    }
    for name, data in files.items():
        (path / (name if is_old else f"{name}.gz")).write_bytes(
            data if is_old else gzip.compress(data)
        )
    return path, sc.read_10x_mtx


def write_h5(path, is_old):
    old = {"genes": IDS, "gene_names": NAMES}
    new = {"features/id": IDS, "features/name": NAMES, "features/feature_type": KINDS}
    with h5py.File(path / "counts.h5", "w") as file:
        group = file.create_group("GRCh38" if is_old else "matrix")
        for name in "data", "indices", "indptr", "shape":
            group[name] = getattr(COUNTS, name)
        for name, texts in {"barcodes": CELLS, **(old if is_old else new)}.items():
            group[name] = np.array(texts, dtype="S")
    return path / "counts.h5", sc.read_10x_h5


@pytest.mark.filterwarnings("ignore:Variable names are not unique")
@pytest.mark.parametrize("is_old", [False, True])
@pytest.mark.parametrize("write", [write_folder, write_h5])
def test_counts_are_read_as_scanpy_reads_them(tmp_path, write, is_old):
    path, scanpys_reader = write(tmp_path, is_old)
    expected = scanpys_reader(path)
    expected.var_names_make_unique()
    pd.testing.assert_frame_equal(
        read_counts(path).to_df(), expected.to_df(), check_dtype=False, check_names=False
    )


@pytest.mark.parametrize("write", [write_folder, write_h5])
def test_cells_cluster_by_type_and_not_by_depth(tmp_path, write):
    command = ["membership", str(write(tmp_path, False)[0]), "--k", "2", "--seed", "0"]
    result = CliRunner().invoke(main, command, catch_exceptions=False)
    found = pd.read_csv(io.StringIO(result.stdout))
    assert list(found["row"]) == CELLS[1:]
    assert adjusted_rand_score(found["cluster"], TYPES[1:]) == 1
    assert "median depth" in result.stderr
