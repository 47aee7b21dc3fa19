from .hierarchy import linkage as linkage
from .hierarchy.estimator import AgglomerativeClustering as AgglomerativeClustering
from .kmeans.estimator import KMeans as KMeans
