"""Showing a fit: the text summary, plots and the HTML page."""
