from .estimator import Estimator as Estimator
from .estimator import as_seed as as_seed
from .estimator import check_choice as check_choice
from .estimator import check_count as check_count
from .labels import column_labels as column_labels
from .projector import Projector as Projector
from .scaler import Scaler as Scaler
from .summary import format_table as format_table
