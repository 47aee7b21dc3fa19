from .autoencoder import LinearAutoencoder as LinearAutoencoder
from .factor_analysis import FactorAnalysis as FactorAnalysis
from .nmf.estimator import NMF as NMF
from .pca import PCA as PCA
from .truncated_svd import TruncatedSVD as TruncatedSVD
