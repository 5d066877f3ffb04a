"""Drop the cells that belong to neither of two mixed cell lines.

python examples/jurkat_cleaning.py
"""

from pathlib import Path

import nullstraw as ns

OUTPUT = Path(__file__).parent / "output"


def main() -> None:
    cells = ns.datasets.jurkat()
    result = ns.membership_test(cells, 2, rng=0)
    print(result.summary())
    print(result.cluster_table(pip=0.9))

    kept = result.keep(pip=0.9)
    print(f"\n{(~kept).sum()} cells go. On the first component, most lie between the lines:")
    groups = result.to_frame().cluster.astype(str).where(kept, "dropped")
    print(cells.PC1.groupby(groups).describe().round(1))

    OUTPUT.mkdir(exist_ok=True)
    result.plot_rows(cells).savefig(OUTPUT / "jurkat_rows.png")
    result.plot_heatmap(cells, pip=0.9).savefig(OUTPUT / "jurkat_heatmap.png")
    print(f"\nThe plots are in {OUTPUT}")


if __name__ == "__main__":
    main()
