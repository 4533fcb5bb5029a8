"""Where the bytes of a data set come from: the user's folder, the cache or the publisher."""

import gzip
import hashlib
import os
import tarfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

# What unpacking and parsing raise on a truncated file, or on a web page served in its place.
DAMAGE = (ValueError, LookupError, EOFError, gzip.BadGzipFile, zlib.error, tarfile.TarError)


@dataclass(frozen=True)
class File:
    """One file of a data set, and where it is published."""

    name: str  # in the data set's folder, where it may also carry ".gz"
    url: str
    sha256: str | None = None  # of the uncompressed content; given only where the publisher's is known
    member: str | None = None  # its path inside `url`, where that is a tar archive

    @property
    def origin(self) -> str:
        return f"{self.member} from the archive {self.url}" if self.member else self.url


@contextmanager
def contents_of(name: str, files: Sequence[File]) -> Iterator[list[bytes]]:
    """Yield the uncompressed contents of `files`. Downloads are kept only if the block accepts them."""
    if users_folder := os.environ.get("MPSVM_DATA"):
        folder = Path(users_folder).expanduser() / name
    else:
        import pooch

        folder = pooch.os_cache("mpsvm") / name
    paths = {file: path for file in files for path in _places(file, folder) if path.is_file()}
    absent = [file for file in files if file not in paths]
    advice = _placing_advice(absent or files, folder)
    if absent and users_folder:
        raise FileNotFoundError(
            f"MPSVM_DATA lacks files of {name!r}, and nothing is downloaded while it is set. {advice}"
        )

    try:
        contents = {file: _read(path) for file, path in paths.items()}
        if absent:
            contents |= _download(absent, advice)
        for file, content in contents.items():
            if file.sha256 and hashlib.sha256(content).hexdigest() != file.sha256:
                raise ValueError(f"{file.name} has the wrong checksum")
        yield [contents[file] for file in files]
    except DAMAGE as error:
        culprit = "The download, now discarded," if absent else f"The folder {folder}"
        raise ValueError(f"{culprit} does not hold {name!r}: {str(error).strip()}. {advice}") from error
    for file in absent:
        _store(contents[file], folder / file.name)


def _places(file: File, folder: Path) -> tuple[Path, Path]:
    return folder / f"{file.name}.gz", folder / file.name


def _placing_advice(files: Sequence[File], folder: Path) -> str:
    lines = [f"\n  {file.origin}\n    as {folder / file.name}{_gzip_suffix(file)}" for file in files]
    return "Save" + "".join(lines)


def _gzip_suffix(file: File) -> str:
    return ".gz" if file.url.endswith(".gz") and not file.member else ""


def _read(path: Path, member: str | None = None) -> bytes:
    if member:
        with tarfile.open(path) as archive:
            stream = archive.extractfile(member)
            return stream.read() if stream else b""
    return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()


def _download(files: Sequence[File], advice: str) -> dict[File, bytes]:
    """Fetch into a scratch folder, so that nothing unchecked reaches the cache."""
    import pooch

    urls = {Path(file.url).name: file.url for file in files}
    with TemporaryDirectory() as scratch:
        publisher = pooch.create(scratch, base_url="", registry=dict.fromkeys(urls), urls=urls)
        try:
            paths = {url: Path(publisher.fetch(name)) for name, url in urls.items()}
        except OSError as error:
            raise FileNotFoundError(f"The download failed: {error}. {advice}") from None
        return {file: _read(paths[file.url], file.member) for file in files}


def _store(content: bytes, path: Path) -> None:
    """Write and then rename, so that another process never reads half a file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent) as scratch:
        draft = Path(scratch, path.name)
        draft.write_bytes(content)
        draft.replace(path)
