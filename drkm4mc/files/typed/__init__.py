"""The formats that store each column's type."""
