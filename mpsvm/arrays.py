"""Names for the kinds of array that pass between the modules."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Matrix: TypeAlias = Any  # a two-dimensional NumPy array or a SciPy sparse array
