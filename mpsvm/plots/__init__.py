"""Pictures of classifiers and of their fits. Each function takes `ax` and returns the axes that it drew on."""

from importlib.util import find_spec
from typing import Any

import lazy_loader

# The names are listed in __init__.pyi, and loaded on first use, so that `from mpsvm import *` needs no Matplotlib.
_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    if name in __all__ and find_spec("matplotlib") is None:
        raise ImportError("mpsvm.plots needs Matplotlib: pip install matplotlib, or install mpsvm's extra 'plot'.")
    return _load(name)
