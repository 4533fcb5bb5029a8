"""Kernel functions. A kernel is anything that maps two sets of points, X and Z, to the matrix k(x, z)."""

from mpsvm.kernels.functions import KERNELS, RBF, Kernel, Linear, Polynomial, Tanh, evaluate

__all__ = ["KERNELS", "RBF", "Kernel", "Linear", "Polynomial", "Tanh", "evaluate"]
