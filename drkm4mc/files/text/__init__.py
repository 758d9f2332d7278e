"""Cells of text, and the delimited files that are made of them."""
