"""Locally linear embedding: the graph, the weights, the null space, and the estimator."""
