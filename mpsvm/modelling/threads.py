"""Run a fit's two-class problems on the cores that are free to use."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import TypeVar

from joblib import effective_n_jobs
from threadpoolctl import ThreadpoolController

from mpsvm.solvers.budget import Budget

T = TypeVar("T")

# With fewer entries than this a fit is mostly Python, which threads would only take turns at.
WORTH_THREADS = 200_000


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def free_cores(n_jobs: int | None) -> int:
    if n_jobs is not None:
        return int(effective_n_jobs(n_jobs))
    # BLAS's own limit knows of OMP_NUM_THREADS, threadpoolctl and the share of a joblib worker.
    return max((library.num_threads for library in _blas().lib_controllers), default=1)


def one_core_each() -> AbstractContextManager[object]:
    """Within this block BLAS runs in the thread that calls it, and a fit finds one core free."""
    return _blas().limit(limits=1) if free_cores(None) > 1 else nullcontext()


def run_all(tasks: Sequence[Callable[[], T]], entries: int, n_jobs: int | None, budget: Budget) -> list[T]:
    """BLAS gets one thread for each task, so that the answer does not depend on `n_jobs`."""
    workers = 1 if len(tasks) == 1 or entries < WORTH_THREADS else min(len(tasks), free_cores(n_jobs))
    with one_core_each():
        if workers == 1:
            return [task() for task in tasks]
        with ThreadPoolExecutor(workers, "mpsvm") as pool:
            try:
                return list(pool.map(lambda task: task(), tasks))
            except BaseException:
                budget.cancel()
                raise
