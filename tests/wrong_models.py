"""Models of the gaps that are wrong, and a table whose true propensities are known."""

import numpy as np
from scipy.special import expit
from sklearn.dummy import DummyClassifier

N = 150_000


class WrongImputer:
    def fit(self, X, y):
        return self

    def draw(self, X, y, m, rng):
        return np.where(np.isnan(X)[:, None], rng.normal(-1, 1, (len(X), m, X.shape[1])), X[:, None])


class WrongPropensity(DummyClassifier):
    """It gives every row the same."""


def one_block(rng):
    y = rng.choice([-1, 1], N)
    x0 = rng.normal(0.3 * y, 1)
    full = np.column_stack([x0, 0.5 * x0 + 0.5 * y + rng.normal(size=N)])
    X = full.copy()
    X[rng.random(N) > expit(0.2 + 0.9 * x0 * y), 1] = np.nan
    return X, y, full
