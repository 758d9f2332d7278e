"""A model's file, and the migrations that keep every released format open."""
