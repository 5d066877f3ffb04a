"""Finds the tables of a benchmark package, runs the chosen ones, and prints them as Markdown."""

import argparse
import importlib
import pkgutil
from collections.abc import Callable, Iterable

Row = dict[str, str]


def print_table(rows: Iterable[Row]) -> None:
    for index, row in enumerate(rows):
        if index == 0:
            print(f"| {' | '.join(row)} |\n|{' --- |' * len(row)}")
        print(f"| {' | '.join(row.values())} |", flush=True)


def main(package: str) -> None:
    """A module of `package` lists its tables in TABLES: functions that yield rows."""
    root = importlib.import_module(package)
    tables: dict[str, Callable[[], Iterable[Row]]] = {}
    for found in pkgutil.iter_modules(root.__path__):
        if not found.name.startswith("_"):
            module = importlib.import_module(f"{package}.{found.name}")
            tables |= {f"{found.name}.{t.__name__}": t for t in getattr(module, "TABLES", [])}
    parser = argparse.ArgumentParser(description=root.__doc__, epilog=" ".join(tables))
    parser.add_argument("names", nargs="*", help="run the tables that start with these")
    names = tuple(parser.parse_args().names) or ("",)
    chosen = [name for name in tables if name.startswith(names)]
    if not chosen:
        parser.error(f"no such table; there are: {' '.join(tables)}")
    for name in chosen:
        print(f"\n### {name}\n")
        print_table(tables[name]())
