"""How new rows differ from the training rows, and updating a model for them."""
