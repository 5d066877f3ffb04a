"""Works out, from the first lines of a text, its separator and where its table starts."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

from .cells import MISSING, is_number, is_word, listed

BLANKS = " "
# A sample of this many cells or characters shows the layout. Very wide tables stop there.
_ENOUGH = 200_000
_CORNER = re.compile(r"(gene|probe|sample|cell|row|feature)?[ _.]?(id|name|symbol)?(?<=.)", re.I)


@dataclass(frozen=True)
class Record:
    """The cells of a row that is not empty. It starts on `line`, counted from 0."""

    line: int
    cells: list[str]

    def at(self, columns: list[int]) -> list[str]:
        return [self.cells[column] if column < len(self.cells) else "" for column in columns]


@dataclass(frozen=True)
class Layout:
    titles: list[Record]
    header: Record | None
    body: list[Record]
    number_columns: list[int]


def split_lines(lines: list[str], sep: str) -> list[Record]:
    if sep == BLANKS:
        lines = [line.replace("\t", " ").strip() + "\n" for line in lines]
    reader = csv.reader(lines, delimiter=sep, skipinitialspace=True)
    records, line = [], 0
    for row in reader:
        cells = [cell.strip() for cell in row]
        if any(cells):
            records.append(Record(line, cells))
        line = reader.line_num
    return records


def choose_separator(lines: list[str]) -> str:
    """The separator that frees the most numbers. Blanks also occur in names, so they come last."""

    def score(sep: str) -> tuple[int, float]:
        try:
            records = split_lines(lines, sep)
        except csv.Error:  # a field too long: this is not what separates them
            return 0, 0
        width = _usual_width(records)
        # Rows of the usual width only, since prose splits unevenly.
        cells = [cell for r in records if len(r.cells) == width > 1 for cell in r.cells]
        count = sum(map(is_number, cells))
        return count, count / max(1, len(cells))

    sample = max(2, _ENOUGH // max(1, *map(len, lines)))
    lines = [line for line in lines if line.strip()][-sample:]
    scores = {sep: score(sep) for sep in ("\t", ";", ",", "|")}
    best = max(scores, key=lambda sep: scores[sep][0])
    if scores[best][0] == 0:
        present = [sep for sep in scores if all(sep in line for line in lines)]
        return BLANKS if score(BLANKS)[0] or not present else present[0]
    count, share = score(BLANKS)
    return BLANKS if best == "," and count >= scores[","][0] and share > scores[","][1] else best


def find_layout(records: list[Record], has_header: bool | None) -> Layout:
    columns = _number_columns(records)
    if not columns:
        if len(records) <= 1:
            raise ValueError("the file has no rows of data")
        raise ValueError(
            "no column holds plain numbers; remove any units from the cells, "
            "name the separator with --sep, or pass --skip-lines for a long preamble"
        )
    if has_header is not None:
        header = records[0] if has_header else None
        return Layout([], header, records[has_header:], columns)
    return _guess_layout(records, columns)


def _guess_layout(records: list[Record], columns: list[int]) -> Layout:
    def is_names(record: Record) -> bool:
        is_comment = record.cells[0] == "#" or record.cells[0].startswith("# ")
        return 2 * sum(map(is_word, record.at(columns))) > len(columns) and not is_comment

    def is_data(record: Record) -> bool:
        return 2 * sum(map(is_number, record.at(columns))) > len(columns)

    start = next((i for i, record in enumerate(records) if is_data(record)), len(records))
    headers = [i for i in range(start) if is_names(records[i])]
    if len(headers) > 1 and records[headers[-2]].line + 1 == records[headers[-1]].line:
        first, second = (records[i].line + 1 for i in headers[-2:])
        raise ValueError(
            f"lines {first} and {second} both look like column names; delete one of them, "
            f"or pass --skip-lines {first} to use line {second}"
        )
    if headers:
        at = headers[-1]
        return Layout(records[:at], records[at], records[at + 1 :], columns)

    # A row with gaps above the first full one is data as well.
    width = _usual_width(records)
    while start and _may_be_data(records[start - 1], columns, width):
        start -= 1
    titles, (first_row, *rest) = records[:start], records[start:] or records[-1:]
    if _lacks_only_the_corner(first_row, rest):
        return Layout(titles, first_row, rest, columns)
    if _may_be_names(first_row, rest, columns):
        raise ValueError(
            f"line {first_row.line + 1} ({listed(first_row.cells, 4)}) could be column names or "
            "data; pass --header or --no-header"
            + (f", with --skip-lines {first_row.line}" if titles else "")
        )
    return Layout(titles, None, [first_row, *rest], columns)


def _usual_width(records: list[Record]) -> int:
    widths = Counter(len(record.cells) for record in reversed(records))
    return widths.most_common(1)[0][0] if widths else 0


def _number_columns(records: list[Record]) -> list[int]:
    # The later half is clear of titles.
    later = records[len(records) // 2 :][-max(15, _ENOUGH // max(1, _usual_width(records))) :]
    votes: Counter[int] = Counter()
    for record in later:
        for column, cell in enumerate(record.cells):
            if cell not in MISSING:
                votes[column] += 1 if is_number(cell) else -1
    return sorted(column for column, lead in votes.items() if lead > 0)


def _may_be_data(record: Record, columns: list[int], width: int) -> bool:
    is_title = is_word(record.cells[0]) and not any(record.cells[1:])
    return len(record.cells) == width and any(record.at(columns)) and not is_title


def _lacks_only_the_corner(first: Record, rest: list[Record]) -> bool:
    """pandas and R write no name above the row names, even where the other names are numbers."""
    names = [record.cells[0] for record in rest]
    has_row_names = len(set(names)) == len(names) and all(
        name.isdecimal() or is_word(name) for name in names
    )
    no_corner = first.cells[0] == "" or len(first.cells) == _usual_width(rest) - 1
    return has_row_names and no_corner and all(first.cells[1:])


def _may_be_names(first: Record, rest: list[Record], columns: list[int]) -> bool:
    """Years, doses, wavelengths and 0, 1, 2, … serve as column names."""
    if _CORNER.fullmatch(first.cells[0]):
        return True
    cells = first.at(columns)
    try:
        values = [float(cell) for cell in cells]
    except ValueError:
        return False
    whole = all(cell.lstrip("-").isdecimal() for cell in cells)
    below = [cell.lstrip("-").isdecimal() for record in rest for cell in record.at(columns)]
    if whole and len(cells) > 1 and sum(below) < 0.1 * len(below):
        return True
    return len(values) >= (2 if whole else 6) and all(a < b for a, b in pairwise(values))
