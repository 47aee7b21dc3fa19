from .estimator import EmbeddingReducer as EmbeddingReducer
