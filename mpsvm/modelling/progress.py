"""A fit's time limit and its progress bar."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any

from mpsvm.solvers.budget import Budget


@contextmanager
def budget_for(estimator: Any, problems: int) -> Iterator[tuple[Budget, Callable[[], object]]]:
    """The budget for the solvers, and a function to call as each two-class problem is done."""
    if not estimator.verbose:
        yield Budget(estimator.time_limit), lambda: None
        return
    from tqdm import tqdm

    with tqdm(total=problems, desc=type(estimator).__name__, unit="problem", miniters=0) as bar:
        steps = count(1)

        def show_step() -> None:
            bar.set_postfix_str(f"{next(steps)} solver steps", refresh=False)
            bar.update(0)

        yield Budget(estimator.time_limit, show_step), bar.update
