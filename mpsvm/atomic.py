"""Write a file whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any


@contextmanager
def atomic_write(path: str | os.PathLike[str], mode: str = "w", **options: Any) -> Iterator[IO[Any]]:
    """Like `open`, in UTF-8, but the file takes the place of `path` only once the block has ended without an error."""
    path = Path(path).expanduser()
    options = options if "b" in mode else {"encoding": "utf-8"} | options
    if path.exists() and not path.is_file():  # a pipe or a device must not be replaced
        with open(path, mode, **options) as file:
            yield file
        return
    target = path.resolve()  # a link goes on pointing to the file
    draft = target.with_name(f".{secrets.token_hex(8)}.part")
    try:
        with open(draft, mode.replace("w", "x"), **options) as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        if error.filename == str(draft):
            raise type(error)(error.errno, error.strerror, str(path)) from None
        raise
    finally:
        if draft.exists():
            draft.unlink()
