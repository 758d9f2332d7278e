"""The regression models, each as its score equations under signed weights."""
