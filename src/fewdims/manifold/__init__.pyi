from .classical_mds import ClassicalMDS as ClassicalMDS
from .locally_linear.estimator import LocallyLinearEmbedding as LocallyLinearEmbedding
from .neighbor_graph import kneighbors_graph as kneighbors_graph
from .quality import map_quality as map_quality
from .tsne import TSNE as TSNE
from .umap import UMAP as UMAP
