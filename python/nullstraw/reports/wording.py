"""Summaries and settings, for a reader who does not use Python."""

import re
from itertools import takewhile
from numbers import Number
from typing import Any

from .._engine.result import Result

_SETTINGS = {
    "against": "each group is compared with the",
    "algorithm": "clustering algorithm",
    "alpha": "significance level",
    "center": "rows centred",
    "columns": "columns randomized",
    "components": "components tested, from 0",
    "fdr": "false discovery rate",
    "max_components": "most components",
    "max_k": "most clusters",
    "model": "factor model",
    "n_components": "components",
    "n_resamples": "resamples",
    "n_samples": "random data sets",
    "n_synthetic": "synthetic ones in a resample",
    "null": "null model",
    "pi0": "share of nulls assumed",
    "pool": "null values pooled",
    "strata": "batches",
    "test_size": "share of rows held out",
}
_PHRASES = {
    r"\bn_resamples=(\d+)": r"\1 resamples",
    r"\bat an FDR of\b": "at a false discovery rate of",
    r"\bis max_k\b": "is the limit",
    r"\blarger max_k\b": "larger one",
    r"Lower the weight, or raise sweeps|Raise sweeps": "Its samples cannot be trusted",
    r" set one of the [\d,]+ distinct groups apart from ([\w ]+) \(q < 0.05\)[^.]*": (
        r" are markers, which set a group apart from \1"
    ),
    r" \(pi0 = [\d.]+\)": "",
}
# A class with its arguments, as it prints itself.
_CALL = re.compile(r"(\w+)\((.*)\)", re.S)
# Summaries and titles cut a model's text short, but no shorter than this.
_SHORTEST_CUT = 80
_LONGEST_SETTING = 200


def plain_summary(result: Result) -> str:
    return plain(result.summary(), result)


def plain(text: str, result: Result) -> str:
    """`text`, with the result's models and options named in words."""
    for key, template in ("null", "the {} null model"), ("model", "{}"):
        if (model := result.settings.get(key)) is not None:
            code = " ".join(repr(model).split())
            before, found, after = text.partition(code[:_SHORTEST_CUT])
            if found:
                pairs = zip(after, code[_SHORTEST_CUT:], strict=False)
                shown = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
                text = before + template.format(_name(code)) + after[shown:]
    for pattern, words in _PHRASES.items():
        text = re.sub(pattern, words, text)
    return text


def plain_settings(result: Result) -> dict[str, str]:
    settings = {**result.settings, "feature_names": None, "seed": result.seed}
    return {
        _SETTINGS.get(key, key.replace("_", " ")): _value(key, value)[:_LONGEST_SETTING]
        for key, value in settings.items()
        if value is not None
    }


def _name(code: str) -> str:
    """WithinClusters(3) is "within-clusters". A name with an acronym in it stays as it is."""
    if (call := _CALL.fullmatch(code)) is None:
        return "custom"
    name = call[1]
    if name == "PCARand" and "exact=False" in call[2]:
        return "published PCARand"
    return name if re.search("[A-Z]{2}", name) else re.sub(r"\B(?=[A-Z])", "-", name).lower()


def _value(key: str, value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, str | Number):
        return str(value)
    if key in ("null", "model", "algorithm"):
        return _described(" ".join(repr(value).split()))
    if key in ("components", "columns") and isinstance(value, list | tuple):
        return ", ".join(map(str, value))
    return "as given"


def _described(code: str) -> str:
    """A model's name, and its arguments as words."""
    call = _CALL.fullmatch(code)
    arguments = "" if call is None else re.sub(r"\w+=None(, )?|['\")]", "", call[2])
    arguments = re.sub(r"[_=(]", " ", arguments).strip(", ")
    return f"{_name(code)}; {arguments}" if arguments else _name(code)
