"""Run the experiments, and write their tables (Markdown, CSV, LaTeX) and figures to a folder for each."""

import argparse
import importlib
import importlib.util
import sys
import time
import traceback
from pathlib import Path

from common import report

NAMES = sorted({path.stem for path in Path(__file__).parent.glob("*.py")} - {"quickstart", "reproduce"})


def reproduce(name, quick, folder):
    """Whether the experiment ran. A failure is shown and goes no further, so that the others still run."""
    print(f"==== {name}\n", flush=True)
    start = time.perf_counter()
    try:
        experiment = importlib.import_module(name)
        report(experiment.run(**experiment.QUICK if quick else {}), folder / name)
    except OSError as error:  # such as a missing data set, whose message says what to do
        print(error, end="\n\n", file=sys.stderr)
    except Exception:
        traceback.print_exc()
    else:
        print(f"{name} took {time.perf_counter() - start:.1f} s\n")
        return True
    return False


def main():
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"The experiments are {', '.join(NAMES)}.")
    parser.add_argument("names", nargs="*", metavar="NAME", help="default: all")
    parser.add_argument("--quick", action="store_true", help="smaller sizes, whose figures are not the published ones'")
    parser.add_argument("--output", type=Path, metavar="FOLDER", help="default: results/full, or results/quick")
    options = parser.parse_args()
    names = [Path(name).stem for name in options.names] or NAMES
    if unknown := [name for name in names if name not in NAMES]:
        parser.error(f"there is no experiment named {', '.join(unknown)}. {parser.epilog}")
    if not all(map(importlib.util.find_spec, ["jinja2", "matplotlib", "tabulate"])):
        parser.error("the tables and figures need the extra 'examples': pip install '.[examples]'")

    folder = options.output or Path("results", "quick" if options.quick else "full")
    failed = [name for name in names if not reproduce(name, options.quick, folder)]
    print(f"Wrote the results of {len(names) - len(failed)} of {len(names)} experiments to {folder}", flush=True)
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
