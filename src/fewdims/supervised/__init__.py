"""Models that predict from a few dimensions: the linear discriminant, and regression on components."""
