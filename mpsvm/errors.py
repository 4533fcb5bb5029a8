"""The errors and warnings that are particular to mpsvm."""


class InfeasibleError(ValueError):
    """No point satisfies the model's constraints and hard rules."""


class UnboundedError(ValueError):
    """The model's objective can fall without limit."""


class ConstantClassifierWarning(UserWarning):
    """Every weight is zero, so the classifier gives every input the same label."""
