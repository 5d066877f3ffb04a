"""Honest p-values for clustered data: PCARand null models and the jackstraw."""

import lazy_loader

# The names are listed in __init__.pyi and load on first use, which keeps the import quick.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
