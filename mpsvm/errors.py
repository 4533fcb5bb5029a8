"""The errors and warnings that are particular to mpsvm."""

from collections.abc import Sequence


class InfeasibleError(ValueError):
    """No point satisfies the model's constraints and hard rules. `constraints` names those in conflict."""

    def __init__(self, message: str, constraints: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.constraints = tuple(constraints)


class UnboundedError(ValueError):
    """The model's objective can fall without limit."""


class ConstantClassifierWarning(UserWarning):
    """Every weight is zero, so the classifier gives every input the same label."""
