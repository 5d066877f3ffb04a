"""scanpy's usual pipeline, and then nullstraw: which clusters and which cells can be trusted?

    pip install scanpy igraph
    python examples/single_cell.py [counts.h5ad]

Without a file of raw counts, it simulates three cell types and a few droplets of mixed RNA.
"""

import sys
from pathlib import Path

import anndata
import numpy as np
import scanpy as sc
from scipy import sparse

import nullstraw as ns


def simulate(n_cells: int = 900, n_mixed: int = 6, n_genes: int = 1000) -> anndata.AnnData:
    rng = np.random.default_rng(0)
    is_marker = rng.random((3, n_genes)) < 0.08
    profiles = rng.lognormal(-0.5, 1, n_genes) * np.where(is_marker, 4, 1)
    kind = rng.integers(3, size=n_cells)
    rates = profiles[kind]
    rates[:n_mixed] = profiles.mean(axis=0)
    counts = rng.poisson(rates * rng.lognormal(0, 0.2, (n_cells, 1)))
    adata = anndata.AnnData(sparse.csr_matrix(counts, dtype=np.float32))
    adata.obs["is_mixed"] = np.arange(n_cells) < n_mixed
    return adata


adata = sc.read_h5ad(sys.argv[1]) if len(sys.argv) > 1 else simulate()

sc.pp.filter_genes(adata, min_cells=3)
sc.pp.normalize_total(adata)
sc.pp.log1p(adata)
sc.pp.highly_variable_genes(adata, n_top_genes=500)
sc.pp.pca(adata, n_comps=20)
sc.pp.neighbors(adata, n_pcs=10)
sc.tl.leiden(adata, flavor="igraph", n_iterations=2, resolution=1.0)

ns.tl.split(adata, "leiden", rng=0)
ns.tl.membership(adata, "leiden", rng=0)
ns.tl.features(adata, rng=0)

for key in ("split", "membership", "jackstraw"):
    print(adata.uns[key]["summary"], end="\n\n")
if "is_mixed" in adata.obs:
    print("Mean chance of being a member:")
    print(adata.obs.groupby("is_mixed")["membership_pip"].mean().to_string())

output = Path(__file__).parent / "output"
output.mkdir(exist_ok=True)
adata.write_h5ad(output / "single_cell.h5ad")
