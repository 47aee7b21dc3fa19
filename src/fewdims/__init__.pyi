from . import linalg as linalg
from . import plot as plot
from .base.model_file import load as load
from .components.pca import PCA as PCA
from .components.truncated_svd import TruncatedSVD as TruncatedSVD
from .io import read as read
from .linalg import eig as eig
from .linalg import eigh as eigh
from .linalg import polar as polar
from .linalg import sqrtm as sqrtm
from .linalg import svd as svd
from .supervised.discriminant import LinearDiscriminantAnalysis as LinearDiscriminantAnalysis

__version__: str
