"""A file to read, and the options for reading it."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Source:
    """A file, and how to read it. None means: as the file suggests."""

    file: Path
    labels: str | None = None
    drop: tuple[str, ...] = ()
    drop_missing: bool = False
    row_names: str | None = None
    no_row_names: bool = False
    header: bool | None = None
    skip_lines: int = 0
    sep: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    encoding: str = "utf-8"
    sheet: str | None = None
    use_rep: str | None = None
    neighbors_key: str | None = None
