"""Results go to standard output; warnings, errors and progress go to standard error."""

import json
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TextIO, TypeVar

Item = TypeVar("Item")

USER_MODULE = "mpsvm_user_"  # how the name of a module from --model FILE.py starts


def show(text: str, record: Any, as_json: bool) -> None:
    _write(json.dumps(record, indent=2, allow_nan=False) if as_json else text, sys.stdout)


def tell(message: str) -> None:
    _write("mpsvm: " + re.sub(r"\s*\n\s*", " ", message.strip()), sys.stderr)


def harmless(text: str) -> str:
    """Names and labels come from files, so their control characters must not reach the terminal."""
    return re.sub(r"[\0-\x09\x0b-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)


def _write(text: str, stream: TextIO) -> None:
    encoding = stream.encoding or "utf-8"
    print(harmless(text).encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)


def progress(items: Iterable[Item], doing: str, unit: str) -> Iterable[Item]:
    if not sys.stderr.isatty():
        return items
    from tqdm import tqdm

    return tqdm(items, doing, unit=f" {unit}", leave=False, delay=0.5)


def check_output(output: Path | None, inputs: Iterable[Path | None]) -> None:
    """Refuse, before any work is done, an output that cannot be written or would destroy an input."""
    if output is None:
        return
    if output.is_dir() or not output.parent.is_dir():
        raise ValueError(f"Cannot write {output}: " + ("it is a folder." if output.is_dir() else "no such folder."))
    if output.exists() and any(path and path.exists() and output.samefile(path) for path in inputs):
        raise ValueError(f"{output} is also an input, and would be lost. Give -o another name.")
