"""Kernel machines on complete, weighted points. Nothing here knows of missing values."""
