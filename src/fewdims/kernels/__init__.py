"""Compiled code: how it is built and cached, and the one switch between it and portable code."""
