"""Boosted trees, on scores that keep their gaps."""
