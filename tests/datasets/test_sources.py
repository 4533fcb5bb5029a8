"""Finding, downloading and checking files, against a server on loopback."""

import gzip
import hashlib
import io
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pooch
import pytest

from mpsvm import datasets
from mpsvm.datasets.catalogue import CATALOGUE, DataSet
from mpsvm.datasets.readers import Table
from mpsvm.datasets.sources import File

ROWS = b"1,2,a\n3,4,b\n"
VALUES = [[1, 2], [3, 4]]
ROWS_SHA256 = hashlib.sha256(ROWS).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        content = self.server.files.get(self.path)
        self.send_response(404 if content is None else 200)
        self.end_headers()
        self.wfile.write(content or b"")

    def log_message(self, *args):
        pass


@pytest.fixture
def publisher(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.requests, server.url = {}, [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.delenv("MPSVM_DATA", raising=False)
    monkeypatch.setattr(pooch, "os_cache", lambda project: tmp_path / "cache")
    return tmp_path / "cache"


@pytest.fixture
def users_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("MPSVM_DATA", str(tmp_path / "mine"))
    folder = tmp_path / "mine" / "toy"
    folder.mkdir(parents=True)
    return folder


@pytest.fixture
def load_toy(monkeypatch):
    def load(*files):
        toy = DataSet(files, Table(), shape=(2, 2), test_rows=2 * (len(files) - 1), credit="A test.")
        monkeypatch.setitem(CATALOGUE, "toy", toy)
        return datasets.load("toy")

    return load


def tar_of(members):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:bz2") as archive:
        for name, content in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return buffer.getvalue()


@pytest.mark.parametrize(("path", "content"), [("/rows", ROWS), ("/rows.gz", gzip.compress(ROWS, mtime=0))])
def test_a_file_is_downloaded_once(publisher, load_toy, cache, path, content):
    publisher.files[path] = content
    for _ in range(2):
        bunch = load_toy(File("toy.data", publisher.url + path, ROWS_SHA256))
        assert bunch.data.tolist() == VALUES
    assert publisher.requests == [path]
    assert list((cache / "toy").iterdir()) == [cache / "toy" / "toy.data"]
    assert (bunch.feature_names, bunch.credit) == (["x0", "x1"], "A test.")


def test_one_download_serves_two_members_of_an_archive(publisher, load_toy):
    publisher.files["/all.tar.bz2"] = tar_of({"in/a": ROWS, "in/b": b"5,6,a\n7,8,b\n"})
    url = f"{publisher.url}/all.tar.bz2"
    bunch = load_toy(File("train", url, member="in/a"), File("test", url, member="in/b"))
    assert (bunch.data.tolist(), bunch.test_data.tolist()) == (VALUES, [[5, 6], [7, 8]])
    assert len(publisher.requests) == 1


BAD_DOWNLOADS = {
    "checksum": ("/rows", b"1,2,a\n3,5,b\n", {"sha256": ROWS_SHA256}),
    "lost row": ("/rows", ROWS[:6], {}),
    "cut inside a row": ("/rows", ROWS[:8], {}),
    "lost label": ("/rows", ROWS[:10], {}),
    "empty": ("/rows", b"", {}),
    "web page": ("/rows", b"<html>\n<p>Moved, sorry</p>\n</html>\n", {}),
    "cut gzip": ("/rows.gz", gzip.compress(ROWS)[:-9], {}),
    "not gzip": ("/rows.gz", b"<html>", {}),
    "not tar": ("/all.tar.bz2", b"<html>", {"member": "a"}),
    "lost member": ("/all.tar.bz2", tar_of({"b": ROWS}), {"member": "a"}),
}


@pytest.mark.parametrize(("path", "content", "details"), BAD_DOWNLOADS.values(), ids=BAD_DOWNLOADS)
def test_a_bad_download_is_not_kept(publisher, load_toy, cache, path, content, details):
    publisher.files[path] = content
    with pytest.raises(ValueError, match="discarded, does not hold 'toy'"):
        load_toy(File("toy.data", publisher.url + path, **details))
    assert not cache.exists()


def test_the_test_rows_are_counted_too(publisher, load_toy):
    publisher.files.update({"/train": ROWS, "/test": ROWS[:6]})
    with pytest.raises(ValueError, match="test data has 1 rows, not 2"):
        load_toy(File("train", f"{publisher.url}/train"), File("test", f"{publisher.url}/test"))


def test_a_dead_address_says_which_file_to_put_where(publisher, load_toy, cache):
    file, place = File("toy.data", f"{publisher.url}/rows.gz"), cache / "toy" / "toy.data.gz"
    with pytest.raises(FileNotFoundError, match="404") as failure:
        load_toy(file)
    assert str(failure.value).endswith(f"{file.url}\n    as {place}")

    place.parent.mkdir(parents=True)
    place.write_bytes(gzip.compress(ROWS))
    assert load_toy(file).data.tolist() == VALUES


def test_no_connection_says_which_file_to_put_where(publisher, load_toy, cache):
    publisher.shutdown()
    publisher.server_close()
    with pytest.raises(FileNotFoundError, match="download failed") as failure:
        load_toy(File("toy.data", f"{publisher.url}/all.tar.bz2", member="in/a"))
    assert "in/a from the archive" in str(failure.value)
    assert str(cache / "toy" / "toy.data") in str(failure.value)


@pytest.mark.parametrize(("name", "pack"), [("toy.data", bytes), ("toy.data.gz", gzip.compress)])
def test_the_users_folder_may_hold_plain_or_gzipped_files(publisher, load_toy, users_folder, name, pack):
    (users_folder / name).write_bytes(pack(ROWS))
    assert load_toy(File("toy.data", f"{publisher.url}/rows", ROWS_SHA256)).data.tolist() == VALUES
    assert publisher.requests == []


def test_nothing_is_downloaded_while_the_users_folder_is_set(publisher, load_toy, users_folder):
    with pytest.raises(FileNotFoundError, match="MPSVM_DATA lacks") as failure:
        load_toy(File("toy.data", f"{publisher.url}/rows"))
    assert str(users_folder / "toy.data") in str(failure.value)
    assert publisher.requests == []


def test_a_wrong_file_of_the_user_is_named_and_left_alone(publisher, load_toy, users_folder):
    (users_folder / "toy.data").write_bytes(b"edited")
    with pytest.raises(ValueError, match=r"toy\.data has the wrong checksum"):
        load_toy(File("toy.data", f"{publisher.url}/rows", ROWS_SHA256))
    assert (users_folder / "toy.data").read_bytes() == b"edited"
