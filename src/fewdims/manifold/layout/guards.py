"""What keeps the forces finite, in both of their backends. s is a squared distance."""

# UMAP's guards against the pole of its repulsion.
SOFTENING, MOST_FORCE = 1e-3, 4.0
# It keeps sᵇ⁻¹ finite for points that coincide.
LEAST_SQUARE = 1e-12
