import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import drkm4mc as km
from drkm4mc import stability
from drkm4mc.options import random_streams


def sample(n, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 3))
    return X, np.where(X @ [1.5, 1, 0] + rng.logistic(size=n) > 0.3, 1, -1)


def linear(kind=km.CompleteCaseClassifier, **options):
    return kind(**{"lam": 0.002, "kernel": "linear", "loss": "lum", "n_jobs": 1, **options})


def test_lum_runs_from_a_smooth_loss_to_the_hinge():
    X, y = sample(150, 0)
    hinge, near, exact = (
        km.KernelMachine(sigma=0.3, loss=loss, lum_gamma=gamma, tol=1e-12).fit(X, y).decision_function(X)
        for loss, gamma in (("hinge", 0), ("lum", 0.9999), ("lum", 1))
    )
    np.testing.assert_array_equal(exact, hinge)
    np.testing.assert_allclose(near, hinge, atol=0.02)


def test_a_refit_is_the_fit_with_those_weights():
    X, y = sample(200, 0)
    result = stability.perturb(linear(loss="logistic", fit_intercept=False, tol=1e-14), X, y, 3)
    G = random_streams(result.seed)[1].exponential(size=200)
    peer = LogisticRegression(C=1 / (2 * 200 * 0.002), fit_intercept=False, tol=1e-10).fit(
        (X - X.mean(axis=0)) / X.std(axis=0), y, G
    )
    np.testing.assert_allclose(result.refits[0, 1:], peer.coef_[0], atol=1e-5)


@pytest.mark.parametrize("p", [1, 2, 6])
def test_dbi_is_the_same_with_and_without_the_rotation(p):
    rng = np.random.default_rng(p)
    theta, X = rng.normal(size=p + 1), 5 + rng.normal(size=(50, p))
    refits = theta + rng.normal(size=(40, p + 1)) @ rng.normal(size=(p + 1, p + 1)) / 10
    assert stability.dbi(theta, refits, X) == pytest.approx(stability.dbi(theta, refits, X, rotate=True))


def boundary_variance(n, gaps):
    """The variance, over fresh samples, of the distance from points on the true boundary to the fitted one."""
    X, w = sample(500, 0)[0], np.array([1.5, 1, 0])
    on_boundary, distances, estimates = X - np.outer(X @ w - 0.3, w) / (w @ w), [], []
    for seed in range(1, 101):
        X, y = sample(n, seed)
        X = km.make_gaps(X, [2], 0.4, "mar", strength=0.5, random_state=seed) if gaps else X
        estimator = linear(km.DoublyRobustClassifier, min_propensity=0.1, lum_gamma=0.3, cv=2, random_state=seed)
        if seed <= 12:
            estimates.append(stability.perturb(estimator, X, y, 60).dbi)
        fit = estimator.set_params(cv=None).fit(X, y)
        rule = fit.model_.rule
        distances.append(
            fit.decision_function(on_boundary) / np.linalg.norm(rule.function.coef[:, 0] / rule.scaling.spread)
        )
    return np.var(distances, axis=0).mean(), np.mean(estimates)


@pytest.mark.parametrize("gaps", [False, True])
def test_dbi_tracks_the_true_variance_and_falls_as_one_over_n(gaps):
    (true_small, small), (true_large, large) = (boundary_variance(n, gaps) for n in (400, 1600))
    assert (small, large) == pytest.approx((true_small, true_large), rel=0.3)
    assert small / large == pytest.approx(4, rel=0.25)


def test_the_interval_covers_the_true_difference():
    def skewed(n, seed):
        X, y = sample(n, seed)
        X[:, 0] = np.exp(X[:, 0])  # the losses now disagree about the best line
        return X, y

    covered, test = [], skewed(20_000, 0)
    for seed in range(1, 101):
        X, y = skewed(300, seed)
        pair = [
            stability.perturb(linear(**options), X, y, 60, seed)
            for options in ({"loss": "quadratic"}, {"lum_gamma": 0.3})
        ]
        low, high = stability.difference_interval(*pair, alpha=0.1)
        covered.append(low <= pair[0].estimator.score(*test) - pair[1].estimator.score(*test) <= high)
    assert 0.81 <= np.mean(covered) <= 0.99  # three standard errors either side of 0.9


@pytest.mark.parametrize("method", ["dr", "wcc", "cc"])
def test_selection(method):
    X, y = sample(200, 0)
    X = km.make_gaps(X, [1], 0.4, "mar", y=y, strength=1, random_state=0)
    chosen = stability.select_stable(X, y, [0, 0.5, 1], method=method, n_perturbations=30, random_state=0)
    table = chosen.table
    assert table.loc[table["cv_error"].idxmin(), "kept"]
    assert table.loc[chosen.lum_gamma, "dbi"] == table.loc[table["kept"], "dbi"].min()
    assert chosen.estimator.score(*sample(2000, 1)) > 0.72
    for own in chosen.candidates.values():
        assert np.abs(np.median(own.refits, axis=0) - own.theta).max() < own.refits.std(axis=0).max()


def test_mistakes():
    X, y = sample(60, 0)
    with pytest.raises(ValueError, match="kernel='linear'"):
        stability.perturb(km.DoublyRobustClassifier(), X, y)
    with pytest.raises(ValueError, match="two classes"):
        stability.select_stable(X, np.arange(60) % 3)
    with pytest.raises(ValueError, match="same random_state"):
        stability.difference_interval(*(stability.perturb(linear(), X, y, 5, seed) for seed in (0, 1)))
