"""The strategies of Stewart, Zeng & Wu."""

import numpy as np
import pytest
from plain import kernel
from scipy.optimize import minimize
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold
from sklearn.preprocessing import scale
from sklearn.svm import SVC

import drkm4mc as km
from drkm4mc import strategies
from drkm4mc.strategies.expected_kernel import expected_kernel
from drkm4mc.strategies.moments import Moments
from drkm4mc.strategies.probability_constraint import solve_cone_program

COVARIANCE = np.array([[1, 0.5, 0.2], [0.5, 1, -0.3], [0.2, -0.3, 1]])
ALL = [
    strategies.ExpectedKernelClassifier,
    strategies.ExponentialFamilyClassifier,
    strategies.GeometricMarginClassifier,
    strategies.PatternMixtureClassifier,
    strategies.ProbabilityConstraintClassifier,
]


def table(n, rate=0.3, seed=0):
    rng = np.random.default_rng(seed)
    full = scale(rng.multivariate_normal(np.zeros(3), COVARIANCE, n))
    y = np.where(full @ [1, 1, -1] + rng.normal(0, 0.5, n) > 0, 1, -1)
    return np.where(rng.random((n, 3)) < rate, np.nan, full), y, full


@pytest.mark.parametrize(
    ("strategy", "machine"),
    [
        (strategies.ExpectedKernelClassifier(0.01, 0.5, tol=1e-12), km.KernelMachine(0.01, 0.5, tol=1e-12)),
        (
            strategies.ExpectedKernelClassifier(0.01, kernel="linear", tol=1e-12),
            km.KernelMachine(kernel="linear", tol=1e-12),
        ),
        (strategies.GeometricMarginClassifier(0.01, tol=1e-12), km.KernelMachine(kernel="linear", tol=1e-12)),
        (strategies.PatternMixtureClassifier(SVC()), SVC()),
        (strategies.ProbabilityConstraintClassifier(0.01), SVC(kernel="linear", C=1 / (2 * 100 * 0.01), tol=1e-9)),
    ],
)
def test_without_gaps_it_is_the_ordinary_machine(strategy, machine):
    _, y, X = table(100)
    np.testing.assert_allclose(
        strategy.fit(X, y).decision_function(X), machine.fit(X, y).decision_function(X), atol=1e-4
    )


def conditional_draws(X, count, rng):
    out = np.repeat(X[:, None], count, axis=1)
    for row, own in zip(X, out, strict=True):
        m, o = np.isnan(row), ~np.isnan(row)
        if m.any():
            slopes = COVARIANCE[np.ix_(m, o)] @ np.linalg.inv(COVARIANCE[np.ix_(o, o)])
            own[:, m] = rng.multivariate_normal(
                slopes @ row[o], COVARIANCE[np.ix_(m, m)] - slopes @ COVARIANCE[np.ix_(o, m)], count
            )
    return out


@pytest.mark.parametrize("sigma", [None, 0.4])
def test_the_expected_kernel_agrees_with_monte_carlo(sigma):
    X, rng = table(12, 0.45)[0], np.random.default_rng(0)
    first, second = conditional_draws(X, 40_000, rng)[:, None], conditional_draws(X, 40_000, rng)[None]
    values = (first * second).sum(axis=3) if sigma is None else np.exp(-sigma * ((first - second) ** 2).sum(axis=3))
    moments = Moments.of(X, np.zeros(3), np.linalg.inv(COVARIANCE))
    assert (
        np.abs(expected_kernel(moments, moments, sigma) - values.mean(axis=2)) <= 4.5 * values.std(axis=2) / 200 + 1e-10
    ).all()
    complete = ~np.isnan(X).any(axis=1)
    plain = kernel("rbf" if sigma else "linear", X[complete], X[complete], sigma)
    np.testing.assert_allclose(expected_kernel(moments, moments, sigma)[np.ix_(complete, complete)], plain)


@pytest.mark.parametrize("nu", [0.1, 0.5])
def test_the_chance_constraint_holds(nu):
    X, y, _ = table(150, 0.15)
    moments, kappa = Moments.of(X, np.zeros(3), np.linalg.inv(COVARIANCE)), np.sqrt((1 - nu) / nu)

    def slack(rule):
        spread = np.sqrt(np.maximum(rule[:3] @ moments.covariance @ rule[:3], 0))[moments.pattern]
        return np.maximum(0, 1 - y * (moments.mean @ rule[:3] + rule[3]) + kappa * spread)

    (rule,) = solve_cone_program(moments, y, [1.0], kappa)
    best = minimize(lambda r: r[:3] @ r[:3] / 2 + slack(r).sum(), rule + 0.1, method="Nelder-Mead", tol=1e-9)
    assert rule[:3] @ rule[:3] / 2 + slack(rule).sum() <= best.fun + 1e-5
    margins = y[:, None] * (conditional_draws(X, 4000, np.random.default_rng(0)) @ rule[:3] + rule[3])
    violated = (margins < 1 - slack(rule)[:, None] - 1e-9).mean(axis=1)
    assert 0 < violated.max() <= nu


def test_the_geometric_margin_against_a_plain_loop():
    X, y, _ = table(100)
    Z, scales = (X - np.nanmean(X, axis=0)) / np.nanstd(X, axis=0), np.ones((100, 1))
    for _ in range(3):
        machine = km.KernelMachine(kernel="linear", solver="quadprog").fit(np.nan_to_num(Z) / scales, y)
        w = machine.function_.coef[:, 0]
        scales = np.array([[max(0.05, np.linalg.norm(w[~np.isnan(z)]) / np.linalg.norm(w))] for z in Z])
    ours = strategies.GeometricMarginClassifier(0.01, tol=1e-12).fit(X, y)
    np.testing.assert_allclose(
        ours.decision_function(X), machine.decision_function(np.nan_to_num(Z) / scales), atol=1e-4
    )


def test_a_strategy_searches_the_estimators_grid_and_makes_their_choice():
    _, y, X = table(120)
    folds = KFold(4)
    strategy = strategies.ExpectedKernelClassifier(cv=folds).fit(X, y)
    estimator = km.cc(X, y, kernel="rbf", loss="hinge", unskew=False, cv=folds)
    assert (strategy.lam_, strategy.sigma_) == pytest.approx((estimator.lam_, estimator.sigma_))


def test_which_rows_each_pattern_trains_on():
    _, y, X = table(200)
    X[:80, 2] = X[80:85, 1] = np.nan
    fit = strategies.PatternMixtureClassifier(SVC()).fit(X, y)
    for columns, rows in (
        ([0, 1], np.r_[:80]),
        ([0, 2], np.r_[80:200]),
        ([0, 1, 2], np.r_[85:200]),
        ([1], np.r_[:80, 85:200]),
    ):
        new = np.where(np.isin(range(3), columns), X[100:], np.nan)
        expected = SVC().fit(X[np.ix_(rows, columns)], y[rows]).decision_function(new[:, columns])
        np.testing.assert_allclose(fit.decision_function(new), expected)


def test_a_pattern_mixture_copes_when_each_row_has_its_own_pattern():
    rng = np.random.default_rng(0)
    y = rng.choice([-1, 1], 400)
    X = rng.normal(size=(400, 50)) + 0.15 * y[:, None]
    X[rng.random(X.shape) < 0.1] = np.nan
    peer = LogisticRegression().fit(np.nan_to_num(X[:150]), y[:150]).score(np.nan_to_num(X[150:]), y[150:])
    assert (
        strategies.PatternMixtureClassifier(random_state=0).fit(X[:150], y[:150]).score(X[150:], y[150:])
        > peer - 0.03
        > 0.65
    )


@pytest.mark.parametrize("strategy", ALL)
def test_each_predicts_rows_with_gaps(strategy, patients):
    X, y = patients
    fit = strategy(random_state=0).fit(X[:160], y[:160])
    assert fit.score(X[160:], y[160:]) > 0.72
    assert np.isfinite(fit.decision_function(X[:2].mask(np.ones((2, 4), bool)))).all()
    np.testing.assert_allclose(fit.decision_function(X[165:170]), fit.decision_function(X[160:180])[5:10], atol=1e-10)


@pytest.mark.parametrize("strategy", ALL)
def test_three_classes(strategy):
    X, y = load_iris(return_X_y=True)
    X = km.make_gaps(X, [0, 2], together=False, random_state=0)
    assert strategy(random_state=0).fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.8
