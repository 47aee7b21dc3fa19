"""Recommendation from ratings, clicks and counts."""
