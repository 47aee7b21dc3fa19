"""PCA, SVD and the methods around them. Every public name loads on first use."""

import lazy_loader

__version__ = "0.2.0"

# The names are listed once, in __init__.pyi, where type checkers and editors read them too.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
