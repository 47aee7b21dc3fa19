from .imputation import Imputer as Imputer
from .scaler import Scaler as Scaler
