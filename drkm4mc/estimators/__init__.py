"""The classifiers, and the steps of a fit."""
