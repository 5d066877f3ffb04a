"""The jackstraw tutorial: which of 32 cars really belong to their cluster?

python examples/mtcars_tutorial.py
"""

from pathlib import Path

import pandas as pd

import nullstraw as ns

OUTPUT = Path(__file__).parent / "output"


def main() -> None:
    cars = ns.datasets.mtcars().drop(columns=["vs", "am"])  # these two are yes or no
    cars = (cars - cars.mean()) / cars.std()

    choice = ns.choose_k(cars, rng=0)
    print(choice.summary())

    results = {
        "k-means": ns.membership_test(cars, choice.k, rng=0),
        "PAM": ns.membership_test(cars, choice.k, algorithm="pam", rng=0),
        "k-means, as in R": ns.membership_test(
            cars, choice.k, baseline="flat", alternative="two-sided", n_resamples=1000, rng=0
        ),
    }
    for name, result in results.items():
        print(f"\n{name}: {result.summary()}")
    tables = {name: r.to_frame()[["cluster", "pvalue", "pip"]] for name, r in results.items()}
    print(f"\n{pd.concat(tables, axis=1).round(3).to_string()}")

    OUTPUT.mkdir(exist_ok=True)
    choice.plot().savefig(OUTPUT / "mtcars_k.png")
    results["k-means"].plot().savefig(OUTPUT / "mtcars_membership.png")
    print(f"\nThe plots are in {OUTPUT}")


if __name__ == "__main__":
    main()
