"""Special solvers run only when the declared model is the one that they solve.

A special solver is tied to one `formulate` function, and to a fingerprint of its source. A subclass's override
or a monkeypatch is another function, and an edit in place has another fingerprint, so none of them is ignored.
"""

import ast
import hashlib
import inspect
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

from mpsvm.knowledge.rule import as_rules

if TYPE_CHECKING:
    from mpsvm.modelling.fit import Fit
    from mpsvm.modelling.solving import Solution

Formulate = TypeVar("Formulate", bound=Callable[..., Any])


@dataclass(frozen=True)
class SpecialSolver:
    """`solve` gives a solution for each two-class problem, or None to leave this fit to the general path."""

    name: str
    solve: Callable[["Fit"], "list[Solution] | None"]
    fingerprint: str  # of the formulate whose model it solves
    is_default: bool = True  # else it runs only when `solver` names it


_DECLARED: dict[Callable[..., Any], tuple[SpecialSolver, str]] = {}


def solved_by(solver: SpecialSolver) -> Callable[[Formulate], Formulate]:
    """Marks a `formulate` as the model of `solver`. It must spell its model out, and call no helper for it."""

    def declare(formulate: Formulate) -> Formulate:
        _DECLARED[formulate] = solver, fingerprint(formulate)
        return formulate

    return declare


def fingerprint(function: Callable[..., Any]) -> str:
    """A digest of a function's statements, which comments, layout and its docstring do not change."""
    try:
        definition: Any = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
    except OSError:  # installed without its source
        return "unknown"
    statements = definition.body[1:] if ast.get_docstring(definition) else definition.body
    text = "\n".join([*(arg.arg for arg in definition.args.args), *map(ast.unparse, statements)])
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def special_solver(estimator: Any) -> SpecialSolver | None:
    """The special solver that this estimator's fit may use, if any."""
    if why_not_special(estimator):
        return None
    solver = _DECLARED[estimator.formulate.__func__][0]
    return solver if solver.is_default or estimator.solver.lower() == solver.name else None


def why_not_special(estimator: Any) -> str | None:
    formulate = estimator.formulate
    is_own_method = getattr(formulate, "__self__", None) is estimator
    if not is_own_method or formulate.__func__ not in _DECLARED:
        return "its formulate is not a stock method's own"
    solver, found = _DECLARED[formulate.__func__]
    if found != solver.fingerprint:
        return f"the source of its formulate has been edited (its fingerprint is now {found!r})"
    owner = next(cls for cls in type(estimator).__mro__ if "formulate" in vars(cls))
    for name in "gram", "joint", "combination":  # these change what formulate is given, or what its answer means
        own = getattr(estimator, name)
        if getattr(own, "__func__", own) != getattr(owner, name):
            return f"it changes {name}"
    if estimator.knowledge is not None and as_rules(estimator.knowledge):
        return "knowledge changes its model"
    if estimator.solver.lower() not in ("auto", solver.name):
        return f"solver={estimator.solver!r} asks for a general solver"
    return None


def require_special_solver(estimator: Any, operation: str) -> None:
    """Refuse an operation that only the special solver has, once the model is no longer that solver's."""
    if reason := why_not_special(estimator):
        raise ValueError(
            f"{operation} works only on the stock model, and this {type(estimator).__name__} is another: "
            f"{reason}. For an edited model use plain fits, with GridSearchCV to choose among them."
        )


def refuse_displaced_solver(estimator: Any) -> None:
    """`solver` may name a special solver only if that one can run."""
    if any(estimator.solver.lower() == solver.name for solver, _ in _DECLARED.values()):
        reason = why_not_special(estimator) or "these parameters are beyond it"
        raise ValueError(
            f"solver={estimator.solver!r} cannot solve this {type(estimator).__name__}: {reason}. Use solver='auto'."
        )
