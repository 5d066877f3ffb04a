"""Output that appears whole or not at all."""

import errno
import os
import secrets
import shutil
import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_MOST_LINKS = 40


@contextmanager
def staged(destination: Path) -> Iterator[Path]:
    """A path to make a file or directory at. It becomes `destination` if the block succeeds."""
    with _unwinding_when_terminated():
        if (descriptor := _descriptor(destination)) is not None:
            # Opening /dev/stdout anew would empty the file that the shell is appending to.
            with tempfile.TemporaryDirectory() as folder:
                yield (draft := Path(folder, "draft"))
                with draft.open("rb") as written, open(descriptor, "wb", closefd=False) as stream:
                    shutil.copyfileobj(written, stream)
        elif (folder_for_draft := draft_folder(destination)) is None:
            yield destination  # a pipe or a device, such as /dev/null, must stay what it is
        else:
            draft = folder_for_draft / f".nullstraw-{secrets.token_hex(6)}"
            try:
                yield draft
                _publish(draft, destination.resolve())
            finally:
                if draft.is_dir():
                    shutil.rmtree(draft)
                draft.unlink(missing_ok=True)


def draft_folder(destination: Path) -> Path | None:
    """The directory that `staged` needs to write in; None for a stream or a device."""
    if destination.is_dir():
        return destination.resolve()  # it may be a mount point, which no rename can cross
    if _descriptor(destination) is not None or (destination.exists() and not destination.is_file()):
        return None
    return destination.resolve().parent


def contents(folder: Path) -> list[Path]:
    """What a directory holds, but for the lost+found that a new file system comes with."""
    return [child for child in folder.iterdir() if child.name != "lost+found"]


def _publish(draft: Path, destination: Path) -> None:
    if destination.is_dir():
        if contents(destination) != [draft] or not draft.is_dir():
            raise FileExistsError(f"{destination} is a directory that cannot be replaced")
        for child in list(draft.iterdir()):
            child.replace(destination / child.name)
        return
    if destination.exists():
        shutil.copymode(destination, draft)
    try:
        draft.replace(destination)
    except OSError as error:
        if error.errno != errno.EBUSY:
            raise
        shutil.copyfile(draft, destination)  # a file mounted into a container cannot be replaced


def _descriptor(path: Path) -> int | None:
    """The open file descriptor that a name such as /dev/stdout or /dev/fd/3 stands for."""
    for _ in range(_MOST_LINKS):
        if path.name.isdecimal() and path.parent.resolve() == Path("/dev/fd").resolve():
            return int(path.name)
        if not path.is_symlink():
            break
        path = path.parent / path.readlink()
    return None


@contextmanager
def _unwinding_when_terminated() -> Iterator[None]:
    """SIGTERM and SIGHUP skip `finally` blocks. Here they run those, and then end the process."""
    received = []

    def unwind(number: int, frame: object) -> None:
        received.append(number)
        if len(received) == 1:  # a second signal must not cut the clean-up short
            raise SystemExit(128 + number)

    may_handle = os.name == "posix" and threading.current_thread() is threading.main_thread()
    numbers = [signal.SIGTERM, signal.SIGHUP] if may_handle else []
    unhandled = [number for number in numbers if signal.getsignal(number) is signal.SIG_DFL]
    try:
        for number in unhandled:
            signal.signal(number, unwind)
        yield
    finally:
        for number in unhandled:
            signal.signal(number, signal.SIG_DFL)
        if received:
            signal.raise_signal(received[0])
