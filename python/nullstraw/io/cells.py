"""What the text of one cell is: a number, a gap or a word."""

import re
from collections.abc import Iterable

MISSING = ["", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "NULL", "null", "None"]

# With either decimal mark, and any grouping of thousands.
_NUMBER = re.compile(r"[-+−]?(\d+([.,'’\u00a0\u202f]\d+)*\.?|[.,]\d+)([eE][-+]?\d+)?", re.ASCII)
_DRESSED = re.compile(r"[($€£<>~]*\s?[-+−]?\d[\d.,'’\s]*([%€$£]|[^\W\d_]{1,5}|°\w?)?[)*-]?")
_DATE = re.compile(r"\d{1,4}\.\d{1,2}\.\d{2,4}")


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def is_word(cell: str) -> bool:
    return cell not in MISSING and not is_number(cell)


def is_quantity(cell: str) -> bool:
    """A number, perhaps with a unit, a currency or brackets."""
    return (is_number(cell) or bool(_DRESSED.fullmatch(cell))) and not _DATE.fullmatch(cell)


def has_decimal_commas(cells: Iterable[str]) -> bool:
    """Whether commas must be decimal marks: 1,5 settles it, and 1,500 does not."""
    numbers = [cell for cell in cells if is_number(cell)]
    grouped = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+")
    return not any("." in cell for cell in numbers) and any(
        "," in cell and not grouped.fullmatch(cell) for cell in numbers
    )


def listed(items: Iterable[object], limit: int = 8) -> str:
    """The first few items, for a message."""
    texts = [repr(item) if isinstance(item, str) else str(item) for item in items]
    rest = f" and {len(texts) - limit:,} more" if len(texts) > limit else ""
    return ", ".join(texts[:limit]) + rest
