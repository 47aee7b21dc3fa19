from .pcr import PCClassifier as PCClassifier
from .pcr import PCRegressor as PCRegressor
from .pls import PLSRegression as PLSRegression
