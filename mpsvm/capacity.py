"""Refuse work that the memory cannot hold, before the system kills the process for it."""

import sys

ALWAYS_FITS = 2**26  # bytes; asking the system would cost more than such an array


class TooLarge(ValueError):
    """The work needs more memory than is available."""


def require_memory(numbers: float, what: str, way_out: str) -> None:
    """`numbers` counts the eight-byte numbers that are held at the peak, working copies included."""
    if (need := 8 * numbers) > ALWAYS_FITS and need > (free := available_memory()):
        raise TooLarge(
            f"{what} needs about {need / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is available. {way_out}"
        )


def available_memory() -> int:
    """The bytes left by the machine, by a container or a batch job, and by ``ulimit -v``: whichever are fewest."""
    import proclimits
    import psutil

    room = [psutil.virtual_memory().available]
    if container := proclimits.get_memory_budget():
        room.append(container.available)
    if sys.platform == "linux":  # other systems do not enforce it
        process = psutil.Process()
        if (limit := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            room.append(limit - process.memory_info().vms)
    return max(0, min(room))
