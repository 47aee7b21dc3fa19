"""What estimators share: validation, the linear projector, printed summaries and model files.

Every name loads on first use, so that only an estimator waits for scikit-learn.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
