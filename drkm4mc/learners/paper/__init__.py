"""The paper's learner, whose kernel is Gaussian or linear. It takes classes only. `fitting.fit` has the steps."""
