"""Compiled code: how it is built and cached, the one switch to it, and the threads that it runs on."""
