"""Charts. Each function returns an Altair chart, which a notebook shows and `save` writes to a file.

Users' text enters a chart only as data or as the title of an axis, a legend or the chart. It is never a
field's name or title, since Vega-Lite pastes those into expressions.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
