"""Public benchmark data and generated data, ready for `fit`."""

from mpsvm.datasets.generators import make_checkerboard, make_ndc, make_spirals, ndc_blocks
from mpsvm.datasets.loading import load, names

__all__ = ["load", "make_checkerboard", "make_ndc", "make_spirals", "names", "ndc_blocks"]
