"""Checks of single options. Each returns the value that it accepts."""

import math
from collections.abc import Collection
from numbers import Integral, Real


def check_count(name: str, value: object, *, low: int = 1, high: int | None = None) -> int:
    """A whole number from `low` to `high`."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be a whole number, got {value!r}")
    count = int(value)
    if count < low or (high is not None and count > high):
        allowed = f"at least {low}" if high is None else f"from {low} to {high}"
        raise ValueError(f"{name} must be {allowed}, got {count}")
    return count


def check_number(
    name: str, value: object, *, low: float, high: float = math.inf, closed: bool = True
) -> float:
    """A finite number between `low` and `high`; with `closed=False`, strictly between."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, got {value!r}")
    number = float(value)
    if not math.isfinite(number) or not (low <= number <= high if closed else low < number < high):
        allowed = f"[{low:g}, {high:g}]" if closed else f"({low:g}, {high:g})"
        raise ValueError(f"{name} must be a finite number in {allowed}, got {number!r}")
    return number


def check_choice(name: str, value: object, choices: Collection[str]) -> str:
    """One of the strings in `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}")
    return value
