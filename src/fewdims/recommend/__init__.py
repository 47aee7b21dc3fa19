"""Recommending from ratings: a factorisation of the observed cells of a user × item matrix."""
