"""One file for each family of methods. Each has a list named ``CASES``."""
