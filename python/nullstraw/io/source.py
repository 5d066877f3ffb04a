"""A file to read, and the options for reading it."""

from dataclasses import dataclass
from pathlib import Path

#: Endings that promise a format which is neither read nor written.
OTHER_FORMATS = {
    *(".7z", ".bz2", ".tar", ".tgz", ".xz", ".zip", ".zst"),
    *(".docx", ".numbers", ".ods", ".pdf", ".png", ".svg", ".xls", ".xlsb"),
    *(".arrow", ".db", ".feather", ".json", ".jsonl", ".npz", ".pickle", ".pkl", ".sqlite", ".xml"),
    *(".dta", ".mat", ".rda", ".rdata", ".rds", ".sas7bdat", ".sav"),
    *(".h5seurat", ".hdf5", ".loom", ".mtx", ".zarr"),
}


@dataclass(frozen=True)
class Source:
    """A file, and how to read it. None means: as the file suggests."""

    file: Path
    labels: str | None = None
    batch: str | None = None
    drop: tuple[str, ...] = ()
    drop_missing: bool = False
    na: tuple[str, ...] = ()
    transpose: bool = False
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

    def __post_init__(self) -> None:
        if self.thousands and self.thousands == self.decimal:
            raise ValueError("--thousands and --decimal must differ")

    @property
    def has_cells(self) -> bool:
        return self.file.is_dir() or format_of(self.file)[0] in (".h5ad", ".h5")


def format_of(path: Path) -> tuple[str, bool]:
    """The ending that names a file's format, and whether .gz follows it."""
    name = Path(path.name.lower())
    return (Path(name.stem).suffix, True) if name.suffix == ".gz" else (name.suffix, False)
