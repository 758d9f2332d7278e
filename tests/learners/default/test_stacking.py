"""Stacking and the linear component, each against a closed form or scikit-learn."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from drkm4mc.learners.default.kernel.ard import Examples
from drkm4mc.learners.default.line import fit_glm
from drkm4mc.learners.default.stacking import fit_stack
from drkm4mc.outcomes.classes import Classes

TWO_CLASSES = Classes.of(np.arange(2))
PRIOR = np.array([0.5, 0.3, 0.2])


@pytest.fixture(scope="module")
def points():
    """The first two components are right with weights of 1.5 and 0.5, and the third points the wrong way."""
    rng = np.random.default_rng(0)
    components = rng.normal(size=(3, 40_000, 1))
    log_odds = np.tensordot([1.5, 0.5, 0.0], components, 1)[:, 0] - 1
    components[2] = 3 * components[2] - components[0]
    return components, (rng.random(40_000) < expit(log_odds)).astype(int)


def test_many_rows_find_the_true_weights_under_signed_point_weights(points):
    components, y = points
    # Each point is joined by a mislabelled pair whose weights cancel.
    counts = np.repeat([1.0, 2, -2], len(y))
    stack = fit_stack(TWO_CLASSES, np.tile(components, (1, 3, 1)), np.concatenate([y, 1 - y, 1 - y]), counts, PRIOR)
    np.testing.assert_allclose([*stack.weights, *stack.offset], [1.5, 0.5, 0, -1], atol=0.06)
    assert stack.weights.min() >= 0


def test_the_weights_leave_the_prior_smoothly_as_the_rows_grow(points):
    components, y = points
    first_weights = [
        fit_stack(TWO_CLASSES, components, y, np.full(len(y), n_rows / len(y)), PRIOR).weights[0]
        for n_rows in (0.1, 10, 100, 1000)
    ]
    assert first_weights[0] == pytest.approx(PRIOR[0], abs=0.01)
    assert (np.diff(first_weights) > 0).all()


@pytest.mark.parametrize("n_inputs", [5, 400])
def test_the_line_is_ridge_logistic_regression(n_inputs):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, n_inputs)).astype(np.float32)
    y = (rng.random(200) < expit(X[:, 0] - 1)).astype(int)
    coef = fit_glm(Examples(X, y, np.ones(200), np.arange(200), TWO_CLASSES), ridge=50.0)
    # The intercept's prior is as that of a column of tens.
    design = np.column_stack([X, np.full(200, 10)])
    peer = LogisticRegression(C=1 / 50, fit_intercept=False, tol=1e-9).fit(design, y)
    np.testing.assert_allclose(expit(X @ coef[:-1, 0] + coef[-1]), peer.predict_proba(design)[:, 1], atol=0.02)
