"""Each kind of outcome's predictions at some points, and their measures."""
