"""Texts: cutting them into words, counting those, searching by meaning, and describing topics."""

from .stop_words import STOP_WORDS

__all__ = ["STOP_WORDS"]
