"""The weighted risk of a fixed rule: unbiased with either nuisance model wrong, biased with both."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.dummy import DummyClassifier

import drkm4mc as km

N = 150_000


class WrongImputer:
    def fit(self, X, y):
        return self

    def draw(self, X, y, m, rng):
        return np.where(np.isnan(X)[:, None], rng.normal(-1, 1, (len(X), m, X.shape[1])), X[:, None])


def one_block(rng):
    y = rng.choice([-1, 1], N)
    x0 = rng.normal(0.3 * y, 1)
    full = np.column_stack([x0, 0.5 * x0 + 0.5 * y + rng.normal(size=N)])
    X = full.copy()
    X[rng.random(N) > expit(0.2 + 0.9 * x0 * y), 1] = np.nan
    return X, y, full


def errors(points, y):
    return np.where(points.sum(axis=1) >= 0, 1, -1) != y


@pytest.mark.parametrize("table", [one_block])
@pytest.mark.parametrize("right_imputer", [True, False])
@pytest.mark.parametrize("right_propensity", [True, False])
def test_double_robustness(table, right_propensity, right_imputer):
    X, y, full = table(np.random.default_rng(0))
    s = km.augment(
        X, y, propensity="logit" if right_propensity else DummyClassifier(), min_propensity=0,
        imputer="normal" if right_imputer else WrongImputer(), random_state=0,
    )  # fmt: skip
    # Paired with the same rows' errors without gaps, which takes most of the noise out.
    difference = np.bincount(s.subject, s.signed_weight * errors(s.X, s.subject_y)) - errors(full, y)
    z = abs(difference.mean()) / (difference.std() / np.sqrt(N))
    assert z < 4 if right_propensity or right_imputer else z > 10


@pytest.mark.parametrize("table", [one_block])
@pytest.mark.parametrize(("propensity", "unbiased"), [("logit", True), (DummyClassifier(), False)])
def test_wcc_rests_on_the_propensity_alone(table, propensity, unbiased):
    X, y, full = table(np.random.default_rng(1))
    s = km.augment(X, y, "wcc", propensity=propensity, min_propensity=0, random_state=0)
    difference = np.bincount(s.subject, s.weight * errors(s.X, s.y), N) - errors(full, y)
    z = abs(difference.mean()) / (difference.std() / np.sqrt(N))
    assert z < 4 if unbiased else z > 10
