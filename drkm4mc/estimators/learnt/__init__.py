"""Tuning and fitting the default machine, whose kernel is learnt. `fitting.fit` has the steps."""
