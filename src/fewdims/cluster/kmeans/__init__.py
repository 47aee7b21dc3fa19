"""k-means. ``fitting`` tells the whole story, and ``lloyd`` is its one iteration."""
