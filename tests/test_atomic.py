import os
import stat

import pytest

from mpsvm.atomic import atomic_write


def test_a_failure_leaves_the_old_file_and_nothing_else(tmp_path):
    (path := tmp_path / "out.csv").write_text("old")

    def write_half():
        with atomic_write(path) as file:
            file.write("new")
            file.flush()
            assert path.read_text() == "old"
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_half()
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("out.csv", "old")]


@pytest.mark.skipif(os.name != "posix", reason="links and modes")
def test_a_link_stays_a_link_and_a_private_file_stays_private(tmp_path):
    (target := tmp_path / "private").touch(0o600)
    (link := tmp_path / "link").symlink_to(target)
    with atomic_write(link) as file:
        file.write("größe")
    assert link.is_symlink()
    assert (target.read_bytes(), stat.S_IMODE(target.stat().st_mode)) == ("größe".encode(), 0o600)


@pytest.mark.skipif(os.name != "posix", reason="named pipes")
def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        with atomic_write(path, "wb") as file:
            file.write(b"rows")
        assert reader.read() == b"rows"


def test_a_missing_folder_is_reported_under_the_name_that_was_given(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"out\.csv"), atomic_write(tmp_path / "absent" / "out.csv"):
        pass
