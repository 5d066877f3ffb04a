"""Counts and lists, as summaries word them."""

from collections.abc import Iterable

_MOST_LISTED = 6


def counted(count: int, noun: str) -> str:
    """Such as "1 row" or "1,200 rows"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(items: Iterable[object]) -> str:
    """Such as "a, b and c", or "a, b, c, d, e and 9 more"."""
    names = [str(item) for item in items]
    if len(names) > _MOST_LISTED:
        names[_MOST_LISTED - 1 :] = [f"{len(names) - _MOST_LISTED + 1:,} more"]
    return " and ".join([", ".join(names[:-1]), names[-1]] if len(names) > 1 else names)
