from .autoencoder import LinearAutoencoder as LinearAutoencoder
from .factor_analysis import FactorAnalysis as FactorAnalysis
from .nmf.estimator import NMF as NMF
from .pca import PCA as PCA
from .topics.dirichlet import LatentDirichletAllocation as LatentDirichletAllocation
from .topics.plsa import PLSA as PLSA
from .truncated_svd import TruncatedSVD as TruncatedSVD
