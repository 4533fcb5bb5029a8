"""Support vector machines as short optimisation models: editable, fast and certified optimal."""

import lazy_loader

# The public names are listed in __init__.pyi. Each is imported when it is first used, so that a program pays
# only for the solvers that it needs.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
