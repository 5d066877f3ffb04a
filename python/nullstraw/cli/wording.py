"""The library's messages name its keywords. Here they name the command's options instead."""

import re
from typing import Any

# In order. Advice that only Python can follow goes first, whole.
_IN_FILES = {
    r"name a layer, or a key of obsm as use_rep": "name a key of obsm with use_rep",
    r"\b(use_rep|neighbors_key)\b": lambda found: "--" + found[0].replace("_", "-"),
}
_IN_TESTS = {
    r"Pass the X that was clustered, and `algorithm`.*": (
        "Name the algorithm that made them with --algorithm, or use --baseline average"
    ),
    r", or hold fewer samples at once with stream\(\)| or (n_synthetic|n_samples)\b": "",
    r"(lower n_neighbors,|raise alpha) or ": "",
    r"\bwith 0 covariates ": "",
    r"\bLeiden\([^)]*\)": "Leiden",
    r"\b(baseline|method)=['\"](\w+)['\"]": r"--\1 \2",
    r"^\w+\(.*?\) keeps the covariance": "this null model keeps the covariance",
    r"ns\.WithinClusters\(\)": "--null within-clusters",
    r"ns\.PCARand\(exact=False\)": "--null pcarand-published",
    r"use None for all cores": "leave it out for all cores",
    r"^(clusters|k) (is \d|must be)": r"--k \2",
    r"^clusters (has|puts)": r"--labels \1",
    r"^n (is \d)": r"--components \1",
    r"^n must": "--n must",
    r"^strata\b": "--batch",
    r"^stratum\b": "batch",
    r"\bn_(jobs|resamples|components)\b=?": lambda found: (
        f"--{found[1]}{' ' * found[0].endswith('=')}"
    ),
    r" of features\b": "",
    r"^features\b|\bX\b": "the table",
    **_IN_FILES,
}
# A user's name stands in quotes, as Python prints text. An apostrophe follows a letter.
_QUOTED = re.compile(r"""(?<![\w=])('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")""")


def about_file(message: str) -> str:
    """For an error in reading, where X is a part of the user's file."""
    return _reworded(message, _IN_FILES)


def about_test(message: str) -> str:
    return _reworded(message, _IN_TESTS)


def _reworded(message: str, rules: dict[str, Any]) -> str:
    names = _QUOTED.findall(message)
    message = _QUOTED.sub(lambda found: f"\0{names.index(found[0])}\0", message)
    for pattern, words in rules.items():
        message = re.sub(pattern, words, message)
    return re.sub(r"\0(\d+)\0", lambda found: names[int(found[1])], message)
