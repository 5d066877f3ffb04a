"""Counts and lists, as summaries and messages word them."""

from collections.abc import Iterable


def counted(count: int, noun: str) -> str:
    """Such as "1 row" or "1,200 rows"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(items: Iterable[object], limit: int = 6) -> str:
    """Such as "a, b and c", or "a, b, c, d, e and 9 more"."""
    names = [str(item) for item in items]
    if len(names) > limit:
        names[limit - 1 :] = [f"{len(names) - limit + 1:,} more"]
    return " and ".join([", ".join(names[:-1]), names[-1]] if len(names) > 1 else names)


def quoted(items: Iterable[object], limit: int = 8) -> str:
    """The same, with text in quotes, as the names and cells of a file need."""
    return listed((repr(item) if isinstance(item, str) else item for item in items), limit)
