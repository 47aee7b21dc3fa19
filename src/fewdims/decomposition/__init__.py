"""Principal components and their close relatives."""
