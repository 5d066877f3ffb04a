"""scanpy's usual pipeline, and then nullstraw: which clusters, cells and markers hold?

    pip install scanpy igraph
    python examples/single_cell.py [counts.h5ad]

Without a file of raw counts, it takes 10x Genomics' PBMC 3k; data/README.md has the credits.
"""

import sys
from pathlib import Path

import scanpy as sc

import nullstraw as ns

HERE = Path(__file__).resolve().parent

adata = sc.read_h5ad(sys.argv[1] if len(sys.argv) > 1 else HERE.parent / "data/cells/pbmc3k.h5ad")

sc.pp.filter_genes(adata, min_cells=3)
sc.pp.normalize_total(adata)
sc.pp.log1p(adata)
sc.pp.highly_variable_genes(adata, n_top_genes=1000)
sc.pp.pca(adata, n_comps=30)
sc.pp.neighbors(adata)
sc.tl.umap(adata)
sc.tl.leiden(adata, flavor="igraph", n_iterations=2, resolution=1.0)

ns.tl.audit(adata, "leiden", rng=0)
print(adata.uns["audit"]["summary"], end="\n\n")
for group in adata.uns["audit_markers"]["groups"]["group"]:
    markers = sc.get.rank_genes_groups_df(adata, group, key="audit_markers", pval_cutoff=0.05)
    print(f"Group {group}:", ", ".join(markers["names"][:5]) or "no markers")

output = HERE / "output"
output.mkdir(exist_ok=True)
adata.write_h5ad(output / "single_cell.h5ad")
for plot in ns.pl.audit, ns.pl.split, ns.pl.markers:
    plot(adata).savefig(output / f"single_cell_{plot.__name__}.png")
print(f"\nThe annotated cells and the plots are in {output}")
