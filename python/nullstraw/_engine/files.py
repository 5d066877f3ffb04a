"""Output that appears whole or not at all."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def staged(destination: Path) -> Iterator[Path]:
    """A path to make a file or directory at. It becomes `destination` if the block succeeds."""
    if destination.exists() and not (destination.is_file() or destination.is_dir()):
        yield destination  # a pipe or a device, such as /dev/null, must stay what it is
        return
    destination = destination.resolve()
    draft = destination.with_name(f".nullstraw-{secrets.token_hex(6)}")
    try:
        yield draft
        if destination.is_dir():
            # Moving the contents keeps a shell that is inside it valid.
            if any(destination.iterdir()):
                raise FileExistsError(f"{destination} is a directory, and is not empty")
            for child in list(draft.iterdir()):
                child.replace(destination / child.name)
        else:
            if destination.exists():
                shutil.copymode(destination, draft)
            draft.replace(destination)
    finally:
        if draft.is_dir():
            shutil.rmtree(draft)
        draft.unlink(missing_ok=True)
