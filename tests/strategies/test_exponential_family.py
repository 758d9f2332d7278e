import numpy as np
import pytest
from scipy.integrate import quad
from scipy.optimize import minimize
from scipy.special import expit, log_expit, logsumexp
from scipy.stats import norm
from sklearn.preprocessing import scale

import drkm4mc as km
from drkm4mc.strategies import ExponentialFamilyClassifier
from drkm4mc.strategies.exponential_family import _Nodes


def table(n=150):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, 2)) @ [[1, 0.5], [0, 1]]
    y = np.where(rng.random(n) < expit(X[:, 0] + 2 * X[:, 1] - X[:, 1] ** 2), 1, -1)
    return X, np.where((np.arange(n) % 3 == 0)[:, None] & [False, True], np.nan, X), y


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_without_gaps_it_is_the_ordinary_machine(kernel):
    X, _, y = table()
    ours = ExponentialFamilyClassifier(0.003, 0.5, kernel=kernel, n_components=150, tol=1e-14).fit(X, y)
    plain = km.KernelMachine(0.003, 0.5, kernel=kernel, loss="logistic", tol=1e-14).fit(scale(X), y)
    np.testing.assert_allclose(ours.decision_function(X), plain.decision_function(scale(X)), atol=1e-4)


def test_the_marginal_agrees_with_numerical_integration():
    _, X, y = table(600)
    fit = ExponentialFamilyClassifier(0.001, 0.3).fit(X, y)
    complete = X[~np.isnan(X[:, 1])]
    slope, intercept = np.polyfit(*complete.T, 1)
    spread = np.std(complete[:, 1] - slope * complete[:, 0])

    def mean(function, x):
        base = norm(intercept + slope * x, spread)
        return quad(
            lambda v: function(fit.decision_function([[x, v]])[0]) * base.pdf(v), *base.interval(1 - 1e-6), epsabs=1e-5
        )[0]

    for x in (-1.5, -0.5, 1.0):
        ours = fit.decision_function([[x, np.nan]])[0]
        marginal = np.log(mean(lambda f: np.exp(f / 2), x) / mean(lambda f: np.exp(-f / 2), x))
        assert ours == pytest.approx(marginal, abs=0.03)


def test_it_minimises_its_objective():
    _, X, y = table()
    fit = ExponentialFamilyClassifier(0.01, kernel="linear", tol=1e-14).fit(X, y)
    nodes = _Nodes.of(fit.model_.rule.path.base, X)

    def log_odds(coef):
        f = nodes.points @ coef[:2] + coef[2]
        return np.array(
            [logsumexp(f[nodes.row == row] / 2) - logsumexp(-f[nodes.row == row] / 2) for row in range(150)]
        )

    best = minimize(lambda coef: 0.01 * coef @ coef - log_expit(y * log_odds(coef)).mean(), np.zeros(3), tol=1e-7).x
    np.testing.assert_allclose(fit.decision_function(X), log_odds(best), atol=1e-4)
