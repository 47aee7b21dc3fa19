"""What estimators share: validation, the linear projector, printed summaries and model files."""

from .estimator import Estimator, as_seed, check_choice, check_count, column_labels
from .projector import Projector
from .scaler import Scaler
from .summary import format_table

__all__ = [
    "Estimator",
    "Projector",
    "Scaler",
    "as_seed",
    "check_choice",
    "check_count",
    "column_labels",
    "format_table",
]
