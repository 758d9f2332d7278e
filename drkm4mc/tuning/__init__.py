"""Choosing among candidates by cross-validation, and calibrating the winner."""
