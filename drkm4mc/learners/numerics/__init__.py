"""Arithmetic that both learners use."""
