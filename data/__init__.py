"""The bundled data sets and published figures. README.md gives their sources."""
