"""The parts of the learnt machine, each against a plain version."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime, minimize
from scipy.spatial.distance import cdist
from scipy.special import expit, log_expit
from scipy.stats import multivariate_normal
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from drkm4mc.learners.default.kernel import solver as solving
from drkm4mc.learners.default.kernel.ard import (
    ArdWeights,
    Examples,
    LogWeights,
    _draw_block,
    _gradient,
)
from drkm4mc.learners.default.kernel.arithmetic import matern
from drkm4mc.learners.default.kernel.basis import make_basis
from drkm4mc.learners.default.kernel.feature_matrix import FeatureMatrix
from drkm4mc.learners.default.kernel.solver import Solver
from drkm4mc.learners.default.kernel.terms import Lines, Steps, Terms
from drkm4mc.learners.numerics.factorising import inverse_of_lower, lower_factor
from drkm4mc.outcomes.classes import Classes
from drkm4mc.outcomes.log_odds import class_probabilities, recalibrate_log_odds
from drkm4mc.tables.warping import Warping


def plain_matern(A, B):
    s = np.sqrt(3) * cdist(A, B)
    return (1 + s) * np.exp(-s)


def plain_kernel(terms, weights, A, B):
    steps = terms.steps

    def additive(X):
        stairs = steps.height * np.tanh(steps.sharpness * (X[:, steps.source] - steps.position)) - steps.mean
        return np.hstack([X, stairs, X[:, :3] / 2]) * weights.additive_scales(terms)

    scales = np.sqrt(weights.by_group[0, terms.group])
    return weights.amplitude * plain_matern(A * scales, B * scales) + additive(A) @ additive(B).T


def problem(n_classes=2, n=300, n_columns=3):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, n_columns)).astype(np.float32)
    y = np.digitize(X[:, 0] * X[:, 1] + X[:, 2] + rng.normal(size=n), np.linspace(-1, 1, n_classes + 1)[1:-1])
    group = np.maximum(np.arange(n_columns) - 1, 0)
    knots = np.tile([-9.0, 0, 9], (3, 1))
    halves = Lines(np.arange(3), Warping(knots, knots / 2))
    terms = Terms(group, np.full(n_columns - 1, 1 / n_columns), Steps.fit(X, np.arange(n_columns) < 3), halves)
    weights = ArdWeights(rng.uniform(0.2, 1, (4, n_columns - 1)) / n_columns, 2.0)
    rows = Examples(X, y, np.ones(n), np.arange(n), Classes.of(np.arange(n_classes)))
    return terms, weights, rows, make_basis(terms, weights, rows, np.ones(n), 150, rng)


@pytest.mark.parametrize(("dtype", "atol"), [(np.float32, 1e-5), (np.float64, 1e-12)])
def test_the_matern_kernel(dtype, atol):
    A, B = np.random.default_rng(0).normal(size=(2, 40, 5)).astype(dtype)
    np.testing.assert_allclose(matern(A, B), plain_matern(A, B), atol=atol)


def test_the_gradient_is_that_of_the_marginal_likelihood():
    terms, _, rows, _ = problem(n=60)
    targets = (2.0 * rows.y - 1).astype(np.float32)[:, None]

    def unpack(vector):
        return LogWeights(vector[:8].reshape(4, 2), vector[8:12], vector[12], vector[13])

    def log_likelihood(vector):
        logs = unpack(vector)
        X = rows.inputs.astype(float)
        covariance = plain_kernel(terms, logs.weights(terms), X, X)
        covariance += (logs.free_noise + rows.outcome.loss.least_noise) * np.eye(60)
        return multivariate_normal(cov=covariance).logpdf(targets[:, 0])

    at = np.random.default_rng(1).normal(size=14) / 2
    gradient, _ = _gradient(unpack(at), terms, rows.inputs, terms.additive(rows.inputs), targets, rows.outcome)
    np.testing.assert_allclose(np.concatenate(gradient, axis=None), approx_fprime(at, log_likelihood, 1e-6), atol=2e-3)


@pytest.mark.parametrize(("n", "n_columns"), [(300, 3), (40, 200)])
def test_the_basis_stands_for_the_kernel(n, n_columns):
    terms, weights, rows, (basis, prior) = problem(n=n, n_columns=n_columns)
    assert (prior.axes is None) == (n > n_columns)
    features = prior.whitened(basis(rows.inputs))[:, :-1]
    exact = plain_kernel(terms, weights, rows.inputs, rows.inputs)
    additive = exact - weights.amplitude * plain_matern(*[rows.inputs * basis.scales] * 2)
    of_additive = features[:, len(basis.centres) :]
    np.testing.assert_allclose(of_additive @ of_additive.T, additive, atol=1e-3)
    assert np.linalg.norm(features @ features.T - exact) < 0.1 * np.linalg.norm(exact)


def test_no_centre_is_a_row():
    _, _, rows, (basis, _) = problem(n_columns=8)
    assert cdist(basis.centres / basis.scales, rows.inputs).min() > 0.3


def test_a_block_takes_one_row_of_a_cluster():
    cluster = np.arange(200) // 5
    assert len(set(cluster[_draw_block(np.full(200, 0.005), cluster, 30, np.random.default_rng(0))])) == 30


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("memory", [1e9, 0])
def test_the_solver_agrees_with_scikit_learn(n_classes, memory, monkeypatch):
    monkeypatch.setattr(solving, "TOL_PER_ROW", 0)
    _, _, rows, (basis, prior) = problem(n_classes)
    weight = np.random.default_rng(1).uniform(0.5, 2, 300)
    solver = Solver(
        FeatureMatrix(basis, prior, rows.inputs, memory),
        rows.outcome,
        rows.y,
        prior.of_constant(rows.outcome.loss.baseline(rows.y, weight)),
        tol=1e-5,
    )
    solver.solve(weight, ridge=0.5)
    features = prior.whitened(basis(rows.inputs)).astype(float)
    peer = LogisticRegression(C=2, fit_intercept=False, tol=1e-10, max_iter=5000).fit(features, rows.y, weight)
    np.testing.assert_allclose(class_probabilities(solver.values), peer.predict_proba(features), atol=2e-3)


def nearly_separable_solver():
    """Six classes that one column all but decides, which the first Hessians describe badly."""
    _, _, rows, (basis, prior) = problem()
    y = np.digitize(rows.inputs[:, 0], np.linspace(-1.2, 1.2, 5))
    classes = Classes.of(np.arange(6))
    start = prior.of_constant(classes.loss.baseline(y, np.ones(300)))
    solver = Solver(FeatureMatrix(basis, prior, rows.inputs, 1e9), classes, y, start, tol=1e-3)
    return solver, prior.whitened(basis(rows.inputs))


def test_nearly_separable_classes_converge_in_few_steps_and_a_solver_that_does_not_says_so(monkeypatch):
    monkeypatch.setattr(solving, "_MAX_STEPS", 50)
    solver, features = nearly_separable_solver()
    solver.solve(np.ones(300), ridge=1e-3)
    peer = LogisticRegression(C=1e3, fit_intercept=False, solver="newton-cg", tol=1e-9)
    expected = peer.fit(features.astype(float), solver.y).predict_proba(features)
    np.testing.assert_allclose(class_probabilities(solver.values), expected, atol=0.03)

    monkeypatch.setattr(solving, "HESSIAN_STEPS", 100)
    with pytest.warns(ConvergenceWarning, match="stopped after 50 steps"):
        nearly_separable_solver()[0].solve(np.ones(300), ridge=1e-3)


def test_a_failed_factorisation_is_raised():
    with pytest.raises(np.linalg.LinAlgError):
        lower_factor(np.array([[1, 2], [2, 1]], np.float32))
    with pytest.raises(np.linalg.LinAlgError):
        inverse_of_lower(np.array([[1.0, 0], [2, 0]]))


def test_negative_weights_keep_their_sign(monkeypatch):
    monkeypatch.setattr(solving, "TOL_PER_ROW", 0)
    _, _, rows, (basis, prior) = problem()
    weight = np.where(np.arange(300) % 10, 1.0, -0.3)
    solver = Solver(
        FeatureMatrix(basis, prior, rows.inputs, 1e9), rows.outcome, rows.y, np.zeros((prior.size, 1)), tol=1e-5
    )
    solver.solve(np.maximum(weight, 0), ridge=2.0)
    uncorrected = solver.values
    solver.trust_this_solution()
    solver.solve(weight, ridge=2.0)

    features = prior.whitened(basis(rows.inputs)).astype(float) * (2 * rows.y - 1)[:, None]

    def objective(coef):
        margin = features @ coef
        step = coef - solver.centre[:, 0]
        return step @ step - weight @ log_expit(margin), 2 * step - (weight * expit(-margin)) @ features

    best = minimize(objective, np.zeros(prior.size), jac=True, method="L-BFGS-B", tol=1e-13).x
    np.testing.assert_allclose(solver.values[:, 0] * (2 * rows.y - 1), features @ best, atol=0.01)
    assert np.abs(solver.values - uncorrected).max() > 0.1


def test_a_large_negative_weight_cannot_run_away():
    _, _, rows, (basis, prior) = problem()
    weight = np.where(np.arange(300) == 0, -30.0, 1.0)
    solver = Solver(
        FeatureMatrix(basis, prior, rows.inputs, 1e9), rows.outcome, rows.y, np.zeros((prior.size, 1)), tol=1e-5
    )
    solver.solve(np.maximum(weight, 0), ridge=0.01)
    uncorrected = solver.values
    solver.trust_this_solution()
    solver.solve(weight, ridge=0.01)
    assert np.abs(solver.values - uncorrected).max() < 20  # the plain signed loss moves it by hundreds


def test_recalibration_finds_the_slope_and_offset_under_signed_weights():
    rng = np.random.default_rng(0)
    f = rng.normal(size=(40_000, 1))
    y = (rng.random(40_000) < expit(2 * f[:, 0] - 1.5)).astype(int)
    # Each point is joined by a mislabelled pair whose weights cancel.
    shares = np.repeat([1.0, 2, -2], 40_000)
    found = recalibrate_log_odds(np.tile(f, (3, 1)), np.concatenate([y, 1 - y, 1 - y]), shares, 40_000)
    assert (found.slope, found.offset[0]) == pytest.approx((2, -1.5), abs=0.06)
