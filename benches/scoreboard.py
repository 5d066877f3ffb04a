"""How right the default answers are on real data with a known truth."""

import argparse

import numpy as np

from benches.harness import print_table
from testbed.scoreboard import cases, lines, tuning

SEEDS = range(3)


def _target(low: float, high: float) -> str:
    return f"≥ {low:.2f}" if high == 1 else f"≤ {high:.2f}"


def _audit_rows(tables, pure_cells):
    for blanked in (0, 0.1):
        runs = [
            lines.unclustered(
                tables,
                cases.populations(tables, pure_cells, seed),
                blanked,
                np.random.default_rng(seed),
            )
            for seed in SEEDS
        ]
        means = {name: f"{np.mean([run[name] for run in runs]):.3f}" for name in runs[0]}
        yield {"cells blanked": f"{blanked:.0%}", **means}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tuning", action="store_true", help="score the tuning data instead")
    parser.add_argument("--cases", action="store_true", help="show each case's value too")
    options = parser.parse_args()
    data = (tuning.tables(), tuning.cells(), {}) if options.tuning else lines.board()
    runs, rows = lines.run(data, SEEDS), []
    for line, (value, low, high) in lines.summary(runs).items():
        row = {"line": line, "value": f"{value:.3f}", "target": _target(low, high)}
        row["met"] = "yes" if low <= value <= high else "NO"
        if options.cases:
            each = {case: np.mean([run[line][case] for run in runs]) for case in runs[0][line]}
            row["cases"] = ", ".join(f"{case} {value:.2f}" for case, value in each.items())
        rows.append(row)
    print_table(rows)
    print("\n`audit(X)`, with no clusters given:\n")
    print_table(_audit_rows(data[0], data[2]))


if __name__ == "__main__":
    main()
