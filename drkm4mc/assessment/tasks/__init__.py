"""What is asked of a model, for each kind of outcome."""
