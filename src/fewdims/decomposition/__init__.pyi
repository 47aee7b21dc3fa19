from .autoencoder import LinearAutoencoder as LinearAutoencoder
from .factor.estimator import FactorAnalysis as FactorAnalysis
from .factor.estimator import HeywoodWarning as HeywoodWarning
from .nmf.estimator import NMF as NMF
from .pca.estimator import PCA as PCA
from .pca.truncated_svd import TruncatedSVD as TruncatedSVD
from .topics.dirichlet import LatentDirichletAllocation as LatentDirichletAllocation
from .topics.plsa import PLSA as PLSA
