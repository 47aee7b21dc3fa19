"""Manifolds: locally linear embedding."""
