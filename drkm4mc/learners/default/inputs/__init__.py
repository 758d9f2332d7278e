"""Rows with gaps as the inputs of the kernel."""
