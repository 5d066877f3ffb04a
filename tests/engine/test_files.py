import errno
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from nullstraw._engine.files import staged


def fail_halfway(destination, make):
    with staged(destination) as draft:
        make(draft)
        raise KeyboardInterrupt


def test_a_failure_leaves_the_old_file_and_nothing_else(tmp_path):
    old = tmp_path / "result.csv"
    old.write_text("old")
    with pytest.raises(KeyboardInterrupt):
        fail_halfway(old, lambda draft: draft.write_text("half"))
    with pytest.raises(KeyboardInterrupt):
        fail_halfway(tmp_path / "samples", lambda draft: (draft / "a").mkdir(parents=True))
    assert list(tmp_path.iterdir()) == [old]
    assert old.read_text() == "old"


@pytest.mark.skipif(os.name != "posix", reason="needs links, modes and pipes")
def test_links_modes_and_pipes_stay_what_they_are(tmp_path):
    private, link, pipe = tmp_path / "private", tmp_path / "link", tmp_path / "pipe"
    private.touch(0o600)
    link.symlink_to(private)
    with staged(link) as draft:
        draft.write_text("new")
    assert (private.read_text(), private.stat().st_mode & 0o777) == ("new", 0o600)
    os.mkfifo(pipe)
    with staged(pipe) as draft:
        assert draft.is_fifo()


posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and /dev/stdout")
WRITER = """
import os, signal, sys, pathlib
from nullstraw._engine.files import staged
with staged(pathlib.Path(sys.argv[1])) as draft:
    draft.write_text("new")
"""


@posix
@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/fd/1"])
def test_standard_output_is_appended_to(tmp_path, name):
    (log := tmp_path / "log").write_text("old ")
    with log.open("a") as stream:
        subprocess.run([sys.executable, "-c", WRITER, name], stdout=stream, check=True)
    assert log.read_text() == "old new"


@posix
def test_sigterm_leaves_the_old_file_and_nothing_else(tmp_path):
    (old := tmp_path / "result.csv").write_text("old")
    script = WRITER + "    signal.raise_signal(signal.SIGTERM)"
    assert subprocess.run([sys.executable, "-c", script, old]).returncode == -signal.SIGTERM
    assert (list(tmp_path.iterdir()), old.read_text()) == ([old], "old")


def test_mount_points_are_written(tmp_path, monkeypatch):
    """Mounting takes privileges, so `replace` is made to refuse what the kernel would."""
    (folder := tmp_path / "volume" / "lost+found").mkdir(parents=True)
    (file := tmp_path / "mounted.csv").write_text("old")
    folder, replace = folder.parent, Path.replace

    def across_mounts(source, target):
        if target == file:
            raise OSError(errno.EBUSY, "busy")
        if (folder in source.parents) != (folder in target.parents):
            raise OSError(errno.EXDEV, "another device")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", across_mounts)
    with staged(folder) as draft:
        draft.mkdir()
        (draft / "a").write_text("new")
    with staged(file) as draft:
        draft.write_text("new")
    found = {path.name for path in tmp_path.rglob("*")}
    assert found == {"volume", "lost+found", "a", "mounted.csv"}
    assert (folder / "a").read_text() == file.read_text() == "new"
