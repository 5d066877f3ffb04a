import os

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
