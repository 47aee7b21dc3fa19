"""Steps that prepare a table for a method. They can be saved, keep sparse data sparse, and stream."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
