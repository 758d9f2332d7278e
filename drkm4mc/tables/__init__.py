"""From a user's table and labels to numbers."""
