from . import linalg as linalg
from . import plot as plot
from .base.model_file import load as load
from .cluster.kmeans.estimator import KMeans as KMeans
from .cluster.tree import linkage as linkage
from .cluster.tree.estimator import AgglomerativeClustering as AgglomerativeClustering
from .components.factor_analysis import FactorAnalysis as FactorAnalysis
from .components.pca import PCA as PCA
from .components.truncated_svd import TruncatedSVD as TruncatedSVD
from .io import read as read
from .linalg import eig as eig
from .linalg import eigh as eigh
from .linalg import polar as polar
from .linalg import sqrtm as sqrtm
from .linalg import svd as svd
from .manifold.lle import LocallyLinearEmbedding as LocallyLinearEmbedding
from .nmf.estimator import NMF as NMF
from .text.allocation import LatentDirichletAllocation as LatentDirichletAllocation
from .text.plsa import PLSA as PLSA
from .ratings.recommender import Recommender as Recommender
from .supervised.discriminant import LinearDiscriminantAnalysis as LinearDiscriminantAnalysis
from .supervised.pcr import PCClassifier as PCClassifier
from .supervised.pcr import PCRegressor as PCRegressor
from .text.lsi import LSI as LSI
from .text.vectorizer import TextVectorizer as TextVectorizer

__version__: str
