"""The options that several commands share, as the commands receive them."""

from dataclasses import dataclass
from pathlib import Path

import click


class BadInput(click.ClickException):
    """A message that is ready for the user."""

    exit_code = 2


@dataclass(frozen=True)
class Job:
    """How to run a test, and where its result goes."""

    command: str
    seed: int
    jobs: int | None
    out: Path | None
    report: Path | None
    standardize: bool | None
    quiet: bool
    resamples: int | None = None
