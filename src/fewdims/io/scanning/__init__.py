"""The rows of a file as ``parts`` that are read a block at a time, and the passes (``scan``) over them."""
