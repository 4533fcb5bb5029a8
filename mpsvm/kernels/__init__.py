"""Kernel functions. A kernel is anything that maps two sets of points, X and Z, to the matrix k(x, z)."""

from mpsvm.kernels.algebra import (
    BaseKernel,
    Custom,
    Kernel,
    diagonal,
    evaluate,
    ignores_centre,
    is_known_definite,
    takes_objects,
)
from mpsvm.kernels.functions import KERNELS, RBF, Linear, Polynomial, Tanh
from mpsvm.kernels.objects import BagOfWords, EmpiricalMap
from mpsvm.kernels.products import kernel_times

__all__ = [
    "KERNELS",
    "RBF",
    "BagOfWords",
    "BaseKernel",
    "Custom",
    "EmpiricalMap",
    "Kernel",
    "Linear",
    "Polynomial",
    "Tanh",
    "diagonal",
    "evaluate",
    "ignores_centre",
    "is_known_definite",
    "kernel_times",
    "takes_objects",
]
