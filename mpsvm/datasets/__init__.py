"""Public benchmark data, ready for `fit`."""

from mpsvm.datasets.loading import load, names

__all__ = ["load", "names"]
