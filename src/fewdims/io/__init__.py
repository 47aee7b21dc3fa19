"""Files to arrays and frames, and back. Knows no model. Every name loads on first use.

All reading takes one route, in ``opening``. A ``source`` gives the bytes, and ``formats`` tells their kind.
``tabular`` or ``arrays`` makes a scan of their rows (``scanning``), to which ``annotations`` joins columns
from other files. ``reading`` collects that into a ``dataset``. ``corpus`` and ``ratings`` stand on the same
readers. ``writers`` holds the outputs, and ``archive`` the container of model files.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
