"""Works out, from the first lines of a text, its separator and where its table starts."""

import csv
import re
from collections import Counter
from itertools import pairwise, zip_longest

from .._engine.wording import quoted
from .cells import MISSING, is_number, names_ids
from .source import Source

BLANKS = " "
_DOTTED = re.compile(r"-?(0|[1-9]\d{0,2}(\.\d{3})?)")
#: The cells of the rows that are not empty, by the line that each starts on, counted from 0.
Rows = dict[int, list[str]]


def split_lines(lines: list[str], sep: str) -> Rows:
    if sep == BLANKS:
        lines = [line.replace("\t", " ").strip() for line in lines]
    reader = csv.reader(lines, delimiter=sep, skipinitialspace=True)
    rows, line = {}, 0
    for cells in reader:
        if any(map(str.strip, cells)):
            rows[line] = [cell.strip() for cell in cells]
        line = reader.line_num
    return rows


def usual_width(rows: Rows) -> int:
    return Counter(map(len, reversed(rows.values()))).most_common(1)[0][0] if rows else 0


def choose_separator(lines: list[str]) -> str:
    """The separator that frees the most numbers. Blanks also occur in names, so they come last."""
    count, share, width = {}, {}, {}
    for sep in "\t;,|" + BLANKS:
        try:
            rows = split_lines(lines, sep)
        except csv.Error:  # a field too long: this is not what separates them
            rows = {}
        width[sep] = usual_width(rows)
        # Rows of the usual width only, since prose splits unevenly.
        cells = [cell for row in rows.values() if len(row) == width[sep] > 1 for cell in row]
        count[sep] = sum(map(is_number, cells))
        share[sep] = count[sep] / max(1, len(cells))
    best = max("\t;,|", key=lambda sep: (count[sep], width[sep]))
    has_doubled_tabs = best == "\t" and width[BLANKS] == width[best] and count[BLANKS] > count[best]
    cuts_decimals = best == "," and count[BLANKS] >= count[best] and share[BLANKS] > share[best]
    return BLANKS if has_doubled_tabs or cuts_decimals or count[best] == 0 < count[BLANKS] else best


def number_columns(rows: Rows, source: Source) -> list[int]:
    votes: Counter[int] = Counter()
    for cells in list(rows.values())[len(rows) // 2 :]:  # the later half is clear of titles
        for column, cell in enumerate(cells):
            if cell not in MISSING and cell not in source.na:
                votes[column] += 1 if is_number(cell) else -1
    return sorted(column for column, lead in votes.items() if lead > 0)


def find_start(rows: Rows, columns: list[int], source: Source) -> tuple[int, bool]:
    """The line of the table's first row, and whether that row holds the column names."""
    if source.header is not None:
        return min(rows), source.header
    above = []
    for line, cells in rows.items():
        found = [cells[column] for column in columns if column < len(cells)]
        if 2 * sum(map(is_number, found)) > len(columns):
            break
        words = [cell for cell in found if not is_number(cell) and cell not in MISSING + source.na]
        is_labels = source.transpose and cells[0] in (source.labels, source.batch, *source.drop)
        if 2 * len(words) > len(columns) and not is_labels:
            above.append(line)
    if above and (line := above[-1]) - 1 in above:
        advice = f"delete one of them, or pass --skip-lines {line} to use line {line + 1}"
        raise ValueError(f"lines {line} and {line + 1} both look like column names; {advice}")
    if above:
        return above[-1], True

    # A row with gaps above the first full one is data as well.
    width = usual_width(rows)
    start = min(line, next((i for i, r in rows.items() if len(r) == width and any(r[1:])), line))
    first, *rest = (cells for line, cells in rows.items() if line >= start)
    names = {cells[0] for cells in rest if cells[0].isdecimal() or not is_number(cells[0])}
    # pandas and R write no name above the row names, even where the other names are numbers.
    if (first[0] == "" or len(first) == width - 1) and all(first[1:]) and len(names) == len(rest):
        return start, True
    if _may_be_names(first, rest, columns):
        raise undecided(start, first)
    return start, False


def decimal_mark(rows: Rows, sep: str) -> str:
    """1,5 settles that it is a comma, and 1,500 does not. Nor does 1.500 beside 950 settle it."""
    columns = [list(filter(is_number, c)) for c in zip_longest(*rows.values(), fillvalue="")]
    for cells in columns:
        if all(map(_DOTTED.fullmatch, cells)) and len({"." in c for c in cells if c[1:]}) > 1:
            found = f"{max(cells, key=len)} beside whole numbers could mark thousands"
            raise ValueError(f"{found}; pass --thousands . if it does, and else --decimal .")
    cells = [cell for column in columns for cell in column if sep != ","]
    settles = any("," in c and not re.fullmatch(r"[-+]?[1-9]\d{0,2}(,\d{3})+", c) for c in cells)
    return "," if settles and not any("." in cell for cell in cells) else "."


def undecided(line: int, cells: list[str]) -> ValueError:
    advice = "pass --header or --no-header" + (f", with --skip-lines {line}" if line else "")
    return ValueError(f"line {line + 1} ({quoted(cells, 4)}) could be names or data; {advice}")


def _may_be_names(first: list[str], rest: list[list[str]], columns: list[int]) -> bool:
    """Years, doses, wavelengths and 0, 1, 2, … serve as column names."""
    if names_ids(first[0]) or first[0].lower() in ("gene", "probe", "sample", "cell", "name"):
        return True
    cells = [first[column] for column in columns if column < len(first)]
    whole = all(cell.lstrip("-").isdecimal() for cell in cells)
    below = [row[c].lstrip("-").isdecimal() for row in rest for c in columns if c < len(row)]
    if whole and len(cells) > 1 and sum(below) < 0.1 * len(below):
        return True
    try:
        rises = all(a < b for a, b in pairwise(map(float, cells)))
    except ValueError:
        return False
    return rises and len(cells) >= (2 if whole else 6)
