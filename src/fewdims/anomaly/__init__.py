"""Anomaly detection: how far a row lies from the plane of normal rows, and how far out within it."""
