"""Models of what the gaps hold: given the outcome in training, and without it in prediction."""
