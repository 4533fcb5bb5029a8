"""Running one experiment from the command line, and showing what it returns."""

import argparse
import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from common.table import Table


def main(run: Callable[..., dict[str, Any]], quick: dict[str, Any]) -> None:
    """Each parameter of `run` is an option. The function's docstring says what they mean."""
    parser = argparse.ArgumentParser(description=run.__globals__["__doc__"], epilog=run.__doc__)
    for name, parameter in inspect.signature(run).parameters.items():
        parser.add_argument(f"--{name.replace('_', '-')}", default=argparse.SUPPRESS, **_option(parameter.default))
    parser.add_argument("--quick", action="store_true", help="start from the sizes of a quick run")
    parser.add_argument("--output", type=Path, metavar="FOLDER", help="write the tables and figures there")
    options = vars(parser.parse_args())
    sizes, folder = quick if options.pop("quick") else {}, options.pop("output")
    try:
        report(run(**sizes | options), folder)
    except OSError as error:  # such as a missing data set, whose message says what to do
        sys.exit(str(error))


def report(results: dict[str, Any], folder: Path | None) -> None:
    """Print the tables, and write everything to `folder`. Without one, only figures are written, to the current one."""
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
    for name, result in results.items():
        if isinstance(result, Table):
            print(result, end="\n\n", flush=True)
            if folder:
                result.save(folder / name)
        else:
            result.savefig(path := Path(folder or "", f"{name}.png"), dpi=120, bbox_inches="tight")
            print(f"Drew {path}", end="\n\n", flush=True)


def _option(default: Any) -> dict[str, Any]:
    if isinstance(default, bool):
        return {"action": argparse.BooleanOptionalAction}
    if isinstance(default, tuple):
        return {"nargs": "+", "choices": default, "metavar": "NAME", "help": "some of: %(choices)s"}
    kind = float if isinstance(default, float) else _count
    return {"type": kind, "metavar": "N", "help": f"default: {default or 'all'}"}


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)
