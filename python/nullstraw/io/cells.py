"""What the text of one cell is: a number, a gap or a word."""

import re

MISSING = ("", ".", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "NULL", "null", "None")

# With either decimal mark, and any grouping of thousands.
_NUMBER = re.compile(r"[-+−]?(\d+([.,'’\u00a0\u202f]\d+)*\.?|[.,]\d+)([eE][-+]?\d+)?", re.ASCII)
# "id" as a word of its own, or joined to a noun: not as in "lipid".
_ID = re.compile(
    r"(?i:(^|[\W_])id$|^id[\W_]|^(index|row|identifier)$)|[a-z\d]I[dD]$"
    r"|(?i:(account|case|cell|client|customer|employee|entrez|gene|item|member|order|participant"
    r"|patient|person|probe|product|record|respondent|sample|student|subject|user)id$)"
)


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def names_ids(name: str) -> bool:
    return _ID.search(name) is not None
