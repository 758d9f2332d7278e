"""Judging a fitted model on labelled rows that may have gaps."""
