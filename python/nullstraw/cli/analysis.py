"""One run of a command: read the file, keep notes, write the table and the report."""

from collections.abc import Callable, Sequence
from typing import Any

import click
import numpy as np
import pandas as pd

from .._engine.files import staged
from .._engine.result import Result
from .._engine.wording import quoted
from ..io.reading import read
from ..io.source import Source
from ..io.writing import (
    as_csv,
    check_destinations,
    check_formats,
    names_cells,
    write_cells,
    write_table,
)
from ..reports.contents import contents, title_of
from ..reports.page import Section, render
from ..reports.wording import plain_summary
from .options import BadInput, Job
from .wording import about_file


class Analysis:
    """One run of a command. It tells the user of each choice, and keeps it for the report."""

    def __init__(
        self,
        source: Source,
        job: Job,
        *,
        wants_embedding: bool = False,
        keep_gaps: bool = False,
        writes_table: bool = True,
    ) -> None:
        try:
            check_destinations(source.file, out=job.out, report=job.report)
            has_cells = wants_embedding and source.has_cells
            check_formats(job.out if writes_table else None, job.report, has_cells=has_cells)
        except ValueError as error:
            raise BadInput(str(error)) from error
        try:
            self.data = read(source, wants_embedding=wants_embedding, keep_gaps=keep_gaps)
        except ValueError as error:
            raise BadInput(f"{source.file}: {about_file(str(error))}") from error
        self.source, self.job = source, job
        self.notes = list(self.data.notes)
        self.X = self.data.values
        self.labels, self.strata = map(self._by_position, (self.data.labels, self.data.batches))
        self.centre: Any = 0.0
        self.scale: Any = 1.0
        self.run: dict[str, Any] = {
            "rng": job.seed,
            "n_jobs": job.jobs,
            "progress": False if job.quiet else None,
        }
        self.resampling = self.run | given(n_resamples=job.resamples)

    def _by_position(self, column: "pd.Series[Any] | None") -> Any:
        """Without the row names, which may repeat. Cells keep the labels' own type and order."""
        if column is None:
            return None
        if self.data.adata is not None:
            return self.data.adata.obs[column.name].array[self.data.kept]
        return column.to_numpy(object if column.hasnans else None)

    def tell_columns(self) -> None:
        rows, columns = self.X.shape
        names = f": {quoted(self.X, 12)}" if self.data.adata is None else ""
        self.notes.append(f"Using {rows:,} rows and {columns:,} columns{names}.")

    def standardize(self, *, is_needed: bool = True) -> None:
        by_default = is_needed and self.data.adata is None  # cells come prepared
        if not (by_default if self.job.standardize is None else self.job.standardize):
            return
        values = self.X.to_numpy()
        # Dividing by the largest value first keeps the squares finite.
        largest = np.fmax.reduce(np.abs(values))
        largest[largest == 0] = 1
        values = np.divide(values, largest, order="C")
        gaps = np.isnan(values)
        values[gaps] = 0
        counts = len(values) - gaps.sum(axis=0)
        centre = values.sum(axis=0) / np.maximum(1, counts)
        values -= centre
        values[gaps] = 0
        spread = np.sqrt(np.einsum("ij,ij->j", values, values) / np.maximum(1, counts - 1))
        values /= np.where(spread == 0, 1, spread)
        values[gaps] = np.nan
        self.centre, self.scale = centre * largest, spread * largest
        self.X = pd.DataFrame(values, self.X.index, self.X.columns, copy=False)
        self.notes.append("Standardized the columns; --no-standardize keeps their units.")

    def page(
        self, result: Result, sections: Callable[[], Sequence[Section]] | None = None
    ) -> bytes | None:
        """The report, if one was asked for."""
        if not self.job.report:
            return None
        title = f"{title_of(result)}: {self.source.file.resolve().name}"
        parts = contents(result) if sections is None else sections()
        return render(title, result, parts, notes=self.notes, command=self.job.command)

    def write_page(self, page: bytes | None) -> None:
        if self.job.report and page is not None:
            with staged(self.job.report) as draft:
                draft.write_bytes(page)

    def finish(
        self,
        result: Result,
        table: pd.DataFrame,
        sections: Callable[[], Sequence[Section]] | None = None,
        details: Sequence[str] = (),
        annotated: Callable[[], Any] | None = None,
    ) -> None:
        """Write the table or the `annotated` cells, and the report. `details` end the summary."""
        page = self.page(result, sections)
        if self.job.out and annotated and names_cells(self.job.out):
            write_cells(annotated(), self.job.out)
        elif self.job.out:
            write_table(table, self.job.out)
        self.write_page(page)
        self.say(plain_summary(result), *details)
        if not self.job.out:
            click.echo(as_csv(table), nl=False)

    def say(self, *findings: str) -> None:
        # All at the end, so that a run that fails prints its one message and nothing else.
        if not self.job.quiet:
            click.echo("\n".join([*self.notes, f"Seed: {self.job.seed}.", *findings]), err=True)


def given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}
