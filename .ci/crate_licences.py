"""Prints the licence texts of the crates that the extension module links, on any system."""

import json
import subprocess
from collections import defaultdict
from pathlib import Path

HEADING = """\
The extension module nullstraw._core links the Rust standard library (MIT OR Apache-2.0, copyright
the Rust Project Contributors) and the crates named below. `make licences` writes this file.
"""


def cargo(*arguments: str) -> str:
    return subprocess.check_output(["cargo", *arguments, "--locked", "--quiet"], encoding="utf-8")


def main() -> None:
    tree = cargo("tree", "--edges=normal,no-proc-macro", "--target=all", "--prefix=none")
    linked = {tuple(line.split()[:2]) for line in tree.splitlines()}
    packages = json.loads(cargo("metadata", "--format-version=1"))["packages"]
    holders = defaultdict(list)
    for crate in sorted(packages, key=lambda crate: crate["name"]):
        if crate["source"] and (crate["name"], f"v{crate['version']}") in linked:
            folder = Path(crate["manifest_path"]).parent
            starts = ("LICEN", "COPY", "NOTICE", "UNLICENSE")
            files = sorted(
                path for path in folder.iterdir() if path.name.upper().startswith(starts)
            )
            if not files:
                raise SystemExit(f"the crate {crate['name']} has no licence file")
            for path in files:
                text = path.read_text("utf-8").strip("\n")
                holders[text].append(f"{crate['name']} ({crate['license']}): {path.name}")
    print(HEADING)
    for text, names in holders.items():
        print("=" * 100, *names, "=" * 100, "", text, "", sep="\n")


if __name__ == "__main__":
    main()
