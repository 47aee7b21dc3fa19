"""Files that hold a bare matrix. Each format gives a `matrix.Matrix`, to which the options apply alike."""
