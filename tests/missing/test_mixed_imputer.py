"""The default imputer, its warping and its factor model."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from scipy.stats import multivariate_normal, skew

import drkm4mc as km
from drkm4mc.missing.imputation.factors import FactorNormals
from drkm4mc.tables.warping import Warping


def imputed(table, y, imputer):
    sample = km.augment(table, y, imputer=imputer, min_propensity=1, random_state=0)
    return pd.DataFrame(sample.X[sample.imputed], columns=sample.columns)


def test_warping_tames_skew_and_outliers_and_can_be_undone():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.lognormal(0, 2, 1000), rng.normal(size=1000), rng.random(1000) < 0.1, np.ones(1000)])
    X[0, 1] = 1e9
    X[1] = np.nan
    warping = Warping.fit(X)
    Z = warping(X)
    assert np.isnan(Z[1]).all()
    assert abs(skew(Z[2:, 0])) < 1 < skew(X[2:, 0]) / 10
    assert np.corrcoef(Z[2:, 1], X[2:, 1])[0, 1] > 0.99
    assert (np.ptp(Z[2:, 2]), np.ptp(Z[2:, 3])) == pytest.approx((2, 0))
    low, high = np.nanquantile(X[:, :2], [0.01, 0.99], axis=0)
    central = ((low < X[:, :2]) & (X[:, :2] < high)).all(axis=1)
    np.testing.assert_allclose(warping.undo(Z)[central], X[central], atol=1e-9)


def test_a_rare_01_column_keeps_its_rate_and_its_slope():
    rng = np.random.default_rng(0)
    x = rng.normal(size=6000)
    chance = expit(-3 + 1.5 * x)
    table = pd.DataFrame({"x": x, "flag": np.where(np.arange(6000) % 2, rng.random(6000) < chance, np.nan)})
    drawn = imputed(table, rng.integers(2, size=6000), "mixed")
    assert set(drawn["flag"]) == {0, 1}
    assert drawn["flag"].mean() == pytest.approx(chance.mean(), abs=0.015)
    assert drawn["flag"][drawn["x"] > 1].mean() == pytest.approx(chance[x > 1].mean(), abs=0.05)


@pytest.mark.parametrize("n_levels", [5, 40])
def test_levels_keep_their_frequencies_and_their_relation(n_levels):
    rng = np.random.default_rng(0)
    frequency = softmax(-np.linspace(0, 3, n_levels))
    level = rng.choice(n_levels, 8000, p=frequency)
    level_mean = rng.permutation(np.linspace(-2, 2, n_levels))
    x = level_mean[level] + rng.normal(size=8000)
    table = pd.DataFrame(
        {
            "x": x,
            "site": pd.Categorical.from_codes(np.where(np.arange(8000) % 2, level, -1), range(100, 100 + n_levels)),
        }
    )
    drawn = imputed(table, rng.integers(2, size=8000), "mixed").to_numpy()
    assert np.abs(drawn[:, 1:].mean(axis=0) - frequency).sum() / 2 < 0.06
    true_correlation = np.corrcoef(x, level_mean[level])[0, 1]
    assert np.corrcoef(drawn[:, 0], drawn[:, 1:] @ level_mean)[0, 1] == pytest.approx(true_correlation, abs=0.05)


def test_a_curved_relation_is_followed():
    rng = np.random.default_rng(0)
    x = rng.normal(size=2000)
    table = pd.DataFrame({"x": x, "v": np.where(np.arange(2000) % 2, x**2 + rng.normal(size=2000) / 2, np.nan)})
    y = rng.integers(2, size=2000)
    curved, straight = (imputed(table, y, imputer) for imputer in ("mixed", "normal"))
    assert np.corrcoef(curved["x"] ** 2, curved["v"])[0, 1] > 0.8
    assert np.corrcoef(straight["x"] ** 2, straight["v"])[0, 1] < 0.2


def test_the_factor_model_conditions_like_its_full_covariance():
    rng = np.random.default_rng(0)
    model = FactorNormals(
        np.array([0.3, 0.7]), rng.normal(size=(2, 7)), rng.normal(size=(7, 2)), rng.uniform(0.5, 2, 7)
    )
    covariance = model.loadings @ model.loadings.T + np.diag(model.uniqueness)
    row = rng.normal(size=7)
    gaps = np.arange(7) < 3
    slopes = np.linalg.solve(covariance[3:, 3:], covariance[3:, :3]).T
    Z = np.where(gaps, np.nan, row)[None]

    mean = model.fill(Z, 1)[0]
    np.testing.assert_allclose(mean[gaps], model.mean[1, :3] + slopes @ (row - model.mean[1])[3:])
    root = (model.complete(Z, 1, np.eye(3))[0] - mean)[:, gaps]
    np.testing.assert_allclose(root.T @ root, covariance[:3, :3] - slopes @ covariance[3:, :3])
    density = model.prior * [multivariate_normal(centre[3:], covariance[3:, 3:]).pdf(row[3:]) for centre in model.mean]
    np.testing.assert_allclose(model.posterior(Z)[0], density / density.sum())
    np.testing.assert_allclose(model.times_precision(row, 0), np.linalg.solve(covariance, row))
    precision_block, covariance_block = model.blocks(np.array([[0, 1]]), 0)
    np.testing.assert_allclose(precision_block[0], np.linalg.inv(covariance)[:2, :2])
    np.testing.assert_allclose(covariance_block[0], covariance[:2, :2])


def test_a_dense_imputer_refuses_a_wide_table():
    X = np.random.default_rng(0).normal(size=(20, 1001))
    X[0, 0] = np.nan
    with pytest.raises(ValueError, match="at most 1,000 columns.*'mixed'"):
        km.dr(X, np.arange(20) % 2, imputer="normal")
