import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.stats import multivariate_normal, norm, skew, yeojohnson
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

import drkm4mc as km
from drkm4mc.missing.imputation import dense_normals as gaussian
from drkm4mc.missing.imputation.normal import fit_normals
from drkm4mc.missing.weighting.binary_regression import binary_regression
from drkm4mc.tables.scaling import Scaling


def test_logit_and_probit_maximise_their_likelihoods():
    rng = np.random.default_rng(0)
    X, w = rng.normal(size=(300, 3)), rng.uniform(0.5, 2, 300)
    R = X @ [1, -1, 0] + rng.normal(size=300) > 0.3
    peer = LogisticRegression(C=1 / 2, tol=1e-10).fit(X, R, w)
    np.testing.assert_allclose(
        binary_regression(X, R, w, "logit", 2), np.append(peer.intercept_, peer.coef_), atol=1e-5
    )
    best = minimize(lambda b: b[1:] @ b[1:] - w @ norm.logcdf((2 * R - 1) * (b[0] + X @ b[1:])), np.zeros(4))
    np.testing.assert_allclose(binary_regression(X, R, w, "probit", 2), best.x, atol=1e-5)


@pytest.mark.parametrize("model", ["logit", "probit", LogisticRegression()])
def test_propensities_approach_the_truth(model):
    d = km.gen_data(1, 4000, random_state=0)
    fit = km.wcc(d.X, d.y, propensity=model, lam=0.1, sigma=1, min_propensity=0, cv=None)
    assert np.abs(fit.propensity_ - d.propensity).mean() < 0.02


def test_a_propensity_model_is_handed_the_columns_and_the_class_apart(data):
    calls = []

    class ByClass:
        def fit(self, Z, signs, observed, weight):
            calls.append((Z, signs, observed))

        def predict_propensity(self, Z, signs):
            return np.where(signs[:, 0] > 0, 0.5, 0.25)

    s = km.augment(data.X, data.y, method="wcc", propensity=ByClass(), min_propensity=0)
    [(Z, signs, observed)] = calls
    column = data.X[:, :1]
    np.testing.assert_allclose(Z, (column - column.mean()) / column.std())
    np.testing.assert_array_equal(signs, data.y[:, None])
    np.testing.assert_array_equal(observed, ~np.isnan(data.X[:, 1]))
    np.testing.assert_allclose(s.weight, np.where(s.y > 0, 2, 4))


def test_a_classifier_sees_the_columns_then_the_class_then_their_products(data):
    designs = []

    class Recording(LogisticRegression):
        def fit(self, X, y):
            designs.append(X)
            return super().fit(X, y)

    km.augment(data.X, data.y, propensity=Recording())
    z = (data.X[:, 0] - data.X[:, 0].mean()) / data.X[:, 0].std()
    np.testing.assert_allclose(designs[0], np.column_stack([z, data.y, z * data.y]))


def test_a_random_propensity_model_follows_random_state(data):
    forest = RandomForestClassifier(10)
    first, second = (km.augment(data.X, data.y, propensity=forest, random_state=1).weight for _ in range(2))
    np.testing.assert_array_equal(first, second)
    assert not hasattr(forest, "estimators_")


def test_one_block_gives_the_weights_of_the_paper(data):
    s = km.augment(data.X, data.y, propensity=data.propensity, min_propensity=0, n_imputations=3)
    R, pi = ~np.isnan(data.X[s.subject, 1]), data.propensity[s.subject]
    np.testing.assert_allclose(s.signed_weight, np.where(s.imputed, (1 - R / pi) / 3, 1 / pi), rtol=1e-9, atol=1e-15)
    assert np.array_equal(np.bincount(s.subject), 3 + ~np.isnan(data.X[:, 1]))
    assert np.array_equal(s.X[:, 0], data.X[s.subject, 0])
    assert np.array_equal(s.y, np.sign(s.signed_weight) * data.y[s.subject])


def test_a_floor_of_one_is_multiple_imputation(data):
    s = km.augment(data.X, data.y, min_propensity=1)
    assert np.array_equal(s.imputed, np.isnan(data.X[s.subject, 1]))
    assert np.array_equal(s.weight, np.where(s.imputed, 1 / 5, 1))


def test_conditioning_matches_the_textbook_formula():
    rng = np.random.default_rng(0)
    A, mean, Z = rng.normal(size=(5, 5)), rng.normal(size=5), rng.normal(size=(40, 5))
    covariance = A @ A.T + np.eye(5)
    Z[:, 1:][rng.random((40, 4)) < 0.5] = np.nan
    filled, _, spread = gaussian.expectations(Z, mean, np.linalg.inv(covariance), np.ones(40))
    normals = gaussian.DenseNormals(
        Scaling.linear(np.zeros(5), np.ones(5)),
        np.array([0.3, 0.7]),
        np.stack([mean, 0 * mean]),
        np.stack([np.linalg.inv(covariance), np.eye(5)]),
    )
    total = np.zeros((5, 5))
    for z, row, posterior in zip(Z, filled, normals.posterior(Z), strict=True):
        m, o = np.isnan(z), ~np.isnan(z)
        slopes = covariance[np.ix_(m, o)] @ np.linalg.inv(covariance[np.ix_(o, o)])
        np.testing.assert_allclose(row[m], mean[m] + slopes @ (z - mean)[o])
        total[np.ix_(m, m)] += covariance[np.ix_(m, m)] - slopes @ covariance[np.ix_(o, m)]
        joint = (0.3 * multivariate_normal(mean[o], covariance[np.ix_(o, o)]).pdf(z[o]), 0.7 * norm.pdf(z[o]).prod())
        np.testing.assert_allclose(posterior, np.divide(joint, sum(joint)))
    np.testing.assert_allclose(spread, total)


def test_the_regression_imputer_is_least_squares():
    d = km.gen_data(2, 150, random_state=0)
    R, y = ~np.isnan(d.X[:, -1]), (d.y > 0).astype(int)
    design = np.column_stack([np.ones(150), d.X[:, :8], d.y])
    slopes = np.linalg.lstsq(design[R], d.X[R, 8:])[0]
    residuals = d.X[R, 8:] - design[R] @ slopes
    drawn = km.RegressionImputer().fit(d.X, y).draw(d.X[~R][:3], y[~R][:3], 40_000, np.random.default_rng(0))[..., 8:]
    np.testing.assert_allclose(drawn.mean(axis=1), design[~R][:3] @ slopes, atol=1e-3)
    np.testing.assert_allclose(np.cov(drawn[0].T), residuals.T @ residuals / R.sum(), atol=0.02)


def test_the_normal_imputer_recovers_each_class_without_any_complete_row():
    rng = np.random.default_rng(0)
    covariances = [np.array([[1, r, 0.2], [r, 1, 0.1], [0.2, 0.1, v]]) for r, v in ((0.7, 1), (-0.4, 3))]
    y = np.arange(30_000) % 2
    X = np.where(y[:, None], *(rng.multivariate_normal([c, 0, -c], covariances[c], len(y)) for c in (1, 0)))
    X[np.arange(len(y)), rng.integers(3, size=len(y))] = np.nan
    normals = fit_normals(X, y, 2)
    for c in (0, 1):
        spread = normals.scaling.spread
        np.testing.assert_allclose(normals.scaling.undo(normals.mean[c]), [c, 0, -c], atol=0.06)
        np.testing.assert_allclose(
            np.linalg.inv(normals.precision[c]) * np.outer(spread, spread), covariances[c], atol=0.12
        )


def test_only_skewed_columns_are_power_transformed():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=900), rng.gamma(1, size=900), -rng.gamma(1, size=900), rng.random(900) < 0.05])
    scaling = Scaling.fit(X, unskew=True)
    Z = scaling(X)
    assert list(scaling.power != 1) == [False, True, True, False]
    assert (np.abs(skew(Z[:, 1:3])) < np.abs(skew(X[:, 1:3])) / 2).all()
    expected = yeojohnson((X[:, 1] - X[:, 1].mean()) / X[:, 1].std(), scaling.power[1])
    np.testing.assert_allclose(Z[:, 1], (expected - expected.mean()) / expected.std())
    np.testing.assert_allclose(scaling.undo(Z), X, atol=1e-9)


@pytest.mark.parametrize(
    ("draw", "message"), [(lambda X, m: X, "shape"), (lambda X, m: np.repeat(X[:, None], m, axis=1), "fill every gap")]
)
def test_a_faulty_imputer_is_named(draw, message, data):
    class Mine:
        def fit(self, X, y):
            pass

        def draw(self, X, y, m, rng):
            return draw(X, m)

    with pytest.raises(ValueError, match=f"Mine.draw.*{message}"):
        km.augment(data.X, data.y, imputer=Mine())
