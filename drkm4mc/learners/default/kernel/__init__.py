"""The kernel and its solver, on complete weighted points. Nothing here knows of missing values."""
