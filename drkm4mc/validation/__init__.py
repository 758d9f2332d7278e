"""Judging a way of fitting, by refitting it in folds."""
