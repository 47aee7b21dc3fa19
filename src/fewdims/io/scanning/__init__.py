"""Files that are read a block at a time, in any number of shards.

``scan`` fixes the columns and their roles from the head of the first shard. ``npy``, ``parquet`` and ``text``
each cut their shards into ``parts``, which can be read alone; ``chunks`` finds where text may be cut.
"""
