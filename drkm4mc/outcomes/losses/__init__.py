"""The loss and link of each kind of outcome."""
