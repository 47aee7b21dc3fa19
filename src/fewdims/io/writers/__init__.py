"""Outputs that appear whole or not at all and never over an input (``drafts``), in which text stays text."""
