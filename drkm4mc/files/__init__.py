"""Reading and writing tables in the formats that people keep them in."""
