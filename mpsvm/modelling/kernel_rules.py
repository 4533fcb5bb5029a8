"""Rules for kernel models."""

from collections.abc import Iterator

from mpsvm.modelling.fit import Fit


def rounds_of(fit: Fit) -> Iterator[Fit]:
    """The fits to solve in turn. The estimator holds the last one's answer when the next is asked for."""
    if fit.kernel_map is not None and fit.knowledge.regions:
        raise ValueError("Rules can be imposed only on a linear classifier: use kernel='linear', or no knowledge.")
    yield fit
