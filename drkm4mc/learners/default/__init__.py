"""The default learner: a kernel with a learnt weight for each column. `fitting.fit` has the steps."""
