"""Clustering: k-means and trees."""
