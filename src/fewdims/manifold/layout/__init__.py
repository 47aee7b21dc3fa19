"""From a neighbour graph to a map: the weights of the edges, the forces, and the two optimisers."""
