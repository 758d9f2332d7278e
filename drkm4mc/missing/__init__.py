"""From a table with gaps to a weighted sample of complete points. Nothing here knows of kernels."""
