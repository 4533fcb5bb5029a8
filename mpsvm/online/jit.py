"""How the online learners are compiled.

Numba notices a change only in the file of the function that it cached. After editing one that others inline, delete
this folder's ``__pycache__``.
"""

from typing import Any

from numba import njit

# No compiled function allocates, and without `_nrt` no time goes on counting references.
_OPTIONS: dict[str, Any] = {
    "cache": True,
    "nogil": True,
    "fastmath": {"contract", "reassoc"},
    "error_model": "numpy",
    "_nrt": False,
}
compiled, inlined = njit(**_OPTIONS), njit(**_OPTIONS, forceinline=True)
