import numpy as np
import pytest
from plain import PAPER, FixedImputer, appendix_a, box_qp, kernel, loss_slope
from sklearn.exceptions import ConvergenceWarning

import drkm4mc as km
from drkm4mc.learners.paper.machine import arithmetic
from drkm4mc.learners.paper.machine.kernels import GaussianKernel
from drkm4mc.learners.paper.machine.losses import make_loss
from drkm4mc.learners.paper.machine.paths import fit_paths
from drkm4mc.learners.paper.machine.settings import Settings
from drkm4mc.learners.paper.solvers import newton, working_set

GRID = np.random.default_rng(1).normal(size=(50, 2))


@pytest.mark.parametrize(("dtype", "rtol"), [(np.float32, 2e-5), (np.float64, 1e-13)])
@pytest.mark.parametrize("p", [1, 4, 7, 40])
def test_rbf_values(dtype, rtol, p):
    A, B = np.random.default_rng(p).normal(size=(2, 300, p))
    ours = arithmetic.rbf(A, arithmetic.as_columns(B, dtype), 2 / p)
    np.testing.assert_allclose(ours, kernel("rbf", A, B, 2 / p), rtol=rtol, atol=1e-20)


def test_rbf_keeps_tiny_values_and_large_features():
    A = 1e9 + np.arange(27.0)[:, None]
    np.testing.assert_allclose(GaussianKernel(1.0).gram(A), kernel("rbf", A, A, 1.0), rtol=1e-12)


@pytest.mark.parametrize("solver", ["auto", "quadprog"])
@pytest.mark.parametrize(("name", "sigma"), [("rbf", 0.1), ("rbf", 1), ("rbf", 10), ("linear", 1)])
@pytest.mark.parametrize("lam", [0.001, 0.03, 1])
def test_dr_solves_the_program_of_appendix_a(solver, name, sigma, lam):
    n, m = 24, 2
    d = km.gen_data(1, n, random_state=3)
    R, pi = ~np.isnan(d.X[:, 1]), d.propensity
    Z = np.vstack([np.nan_to_num(d.X), FixedImputer().draw(d.X, d.y, m, None).reshape(-1, 2)])
    y, Rm, pim = (np.repeat(v, m) for v in (d.y, R, pi))
    mu, nu = (
        np.concatenate(
            [(m + 1) * R / pi * (d.y == s), (m + 1) / m * (Rm * (1 - pim) / pim * (y == -s) + ~Rm * (y == s))]
        )
        for s in (1, -1)
    )
    expected = kernel(name, GRID, Z, sigma) @ appendix_a(kernel(name, Z, Z, sigma), mu, nu, lam)
    fit = km.dr(
        d.X,
        d.y,
        lam=lam,
        sigma=sigma,
        kernel=name,
        propensity=pi,
        imputer=FixedImputer(),
        n_imputations=m,
        solver=solver,
        min_propensity=0,
        **PAPER,
    )
    np.testing.assert_allclose(fit.decision_function(GRID), expected, atol=1e-5, rtol=0)


@pytest.mark.parametrize("method", ["cc", "wcc"])
def test_complete_case_methods_solve_their_programs(method, data):
    R = ~np.isnan(data.X[:, 1])
    Z, y = data.X[R], data.y[R]
    weight = 1 / data.propensity[R] if method == "wcc" else np.full(len(y), 200 / len(y))
    a = box_qp(kernel("rbf", Z, Z, 0.5) * np.outer(y, y), weight / (2 * 200 * 0.01))
    known = {"propensity": data.propensity, "min_propensity": 0} if method == "wcc" else {}
    fit = getattr(km, method)(data.X, data.y, lam=0.01, sigma=0.5, **known, **PAPER)
    np.testing.assert_allclose(fit.decision_function(GRID), kernel("rbf", GRID, Z, 0.5) @ (a * y), atol=1e-5)


@pytest.mark.parametrize("loss", ["quadratic", "logistic", "exponential", "lum"])
@pytest.mark.parametrize(("name", "solver"), [("rbf", "dense"), ("rbf", "cached"), ("linear", "auto")])
@pytest.mark.parametrize("n", [40, 150])
def test_smooth_losses_are_stationary(loss, name, solver, n):
    d = km.gen_data(1, n, random_state=1)
    s = km.augment(d.X, d.y, random_state=0)
    machine = km.KernelMachine(0.003, 1.0, kernel=name, loss=loss, solver=solver, tol=1e-16)
    f = machine.fit(s.X, s.y, s.weight).decision_function(s.X)
    # The gradient vanishes where 2·lam·f = -Σ w φ'(y f) y k(·, z) / Σ w.
    multiplier = -s.weight / s.weight.sum() * loss_slope(loss, s.y * f) * s.y
    np.testing.assert_allclose((kernel(name, s.X, s.X, 1.0) + 1) @ multiplier / (2 * 0.003), f, atol=1e-5)


@pytest.mark.parametrize("tol", [1e-2, 1e-4])
def test_each_step_of_a_path_is_within_its_gap(tol, data):
    s = km.augment(data.X, data.y, random_state=0)
    w, lams = s.weight / 200, [10, 1, 0.1, 0.01, 0.001]

    def objectives(tol):
        f = fit_paths(
            s.X, s.y[None] * 1.0, w[None], lams, 1.0, Settings(GaussianKernel(), make_loss("hinge"), False, tol=tol)
        )
        centres, coef = f.functions.centres, f.functions.coef
        norms = np.sum(coef * (kernel("rbf", centres, centres, 1.0) @ coef), axis=0)
        return lams * norms + w @ np.maximum(0, 1 - s.y[:, None] * (kernel("rbf", s.X, centres, 1.0) @ coef))

    excess = objectives(tol) / objectives(1e-12) - 1
    assert (excess > -1e-10).all()
    assert excess.max() <= tol


def test_lam_differs_from_the_estimators_by_the_total_weight(data):
    s = km.augment(data.X, data.y, min_propensity=0.1, random_state=4)
    options = {"sigma": 1.0, "loss": "hinge", "tol": 1e-12}
    fit = km.dr(data.X, data.y, lam=0.01, min_propensity=0.1, standardize=False, cv=None, random_state=4, **options)
    machine = km.KernelMachine(lam=0.01 * 200 / s.weight.sum(), **options).fit(s.X, s.y, sample_weight=s.weight)
    np.testing.assert_allclose(machine.decision_function(GRID), fit.decision_function(GRID), atol=1e-6)


@pytest.mark.parametrize("loss", ["hinge", "logistic"])
def test_stopping_short_warns(loss, data, monkeypatch):
    monkeypatch.setattr(working_set, "MAX_SWEEPS", 0)
    monkeypatch.setattr(newton, "MAX_STEPS", 2)
    with pytest.warns(ConvergenceWarning, match="duality gap"):
        km.KernelMachine(1e-7, 1.0, loss=loss, tol=1e-12).fit(data.X_full, data.y)


def test_zero_is_the_positive_class():
    machine = km.KernelMachine(kernel="linear", fit_intercept=False).fit([[-1.0], [1.0]], ["a", "b"])
    assert machine.decision_function([[0.0]]) == 0
    assert machine.predict([[0.0]]) == "b"
