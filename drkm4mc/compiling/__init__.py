"""Compiling the inner loops with numba."""
