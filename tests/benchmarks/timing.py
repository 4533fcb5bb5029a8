"""What every benchmark shares: timing, peak memory, and a table that is printed as it fills."""

import math
import resource
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context


def timed(run, seconds=1.0, most=25):
    """The least time of as many runs as fit in `seconds`, and the last result."""
    times = []
    while not times or (sum(times) < seconds and len(times) < most):
        start = time.perf_counter()
        result = run()
        times.append(time.perf_counter() - start)
    return min(times), result


def peak_bytes():
    """This process's peak resident memory, on Linux."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def in_fresh_process(function, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def geometric_mean(ratios):
    return statistics.geometric_mean(ratios) if ratios else math.nan


def header(*names):
    print()
    row(*names)
    print("|" + "---|" * len(names))


def row(*cells):
    print(
        "| " + " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells) + " |",
        flush=True,
    )


def verdict(what, measured, target, at_least=True):
    """Print one target's line, and return whether it is met."""
    is_met = measured >= target if at_least else measured <= target
    side = "least" if at_least else "most"
    print(f"{'met ' if is_met else 'MISS'} {what}: {measured:.3g} (target: at {side} {target:g})")
    return is_met
