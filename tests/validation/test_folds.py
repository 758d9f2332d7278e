"""Measures over folds whose base rates differ, over few groups, and over classes of very different sizes."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import LeaveOneOut

import drkm4mc as km
from drkm4mc.assessment.measures.class_measures import MEASURES


def sites(seed, slope=0.0):
    """Five sites whose rates run from about 10% to 60%."""
    rng = np.random.default_rng(seed)
    site = np.arange(1500) % 5
    X = rng.normal(size=(1500, 3))
    return X, rng.random(1500) < expit(np.linspace(-2.2, 0.4, 5)[site] + slope * X[:, 0]), site


def pooled_auc(result):
    points = result.predictions.as_given
    return roc_auc_score(points.y, points.probabilities[:, 1])


def test_noise_has_an_auc_of_a_half_with_sites_as_groups():
    X, y, site = sites(0)
    result = km.validate(X, y, groups=site, random_state=0)
    assert pooled_auc(result) < 0.35
    auc = result.metrics.loc["auc"]
    assert auc["low"] < 0.5 < auc["high"] < auc["low"] + 0.25
    assert result.estimator.summary().scores.auc == pytest.approx(0.5, abs=0.04)
    false_positives, sensitivity = km.plot_roc(result).lines[1].get_data()
    assert np.trapezoid(sensitivity, false_positives) == pytest.approx(auc["estimate"], abs=0.003)


def test_the_calibration_slope_is_that_within_sites():
    results = [km.validate(X, y, LogisticRegression(), site) for X, y, site in (sites(k, 0.4) for k in range(6))]
    slopes = [result.metrics.loc["calibration_slope", "estimate"] for result in results]
    assert np.mean(slopes) == pytest.approx(1.1, abs=0.2)  # the fits are flatter than within a site, by a tenth
    pooled = [replace(result.predictions.as_given, scorers=None) for result in results]
    assert np.mean([MEASURES["calibration_slope"].of(points).value for points in pooled]) < 0.5


def test_leave_one_out_has_an_auc_of_a_half_for_noise():
    tables = (np.random.default_rng(seed).normal(size=(24, 2)) for seed in range(20))
    options = {"estimator": LogisticRegression(C=0.01), "cv": LeaveOneOut(), "random_state": 0}
    results = [km.validate(X, np.arange(24) % 2, **options) for X in tables]
    assert np.mean(list(map(pooled_auc, results))) < 0.2
    aucs = [result.metrics.loc["auc", "estimate"] for result in results]
    assert np.mean(aucs) == pytest.approx(0.5, abs=2 * np.std(aucs) / np.sqrt(20))


def test_a_summary_gives_no_auc_from_leave_one_out():
    X = np.random.default_rng(0).normal(size=(20, 2))
    assert km.cc(X, np.arange(20) % 2, kernel="linear", cv=LeaveOneOut()).summary().scores.auc is None


def test_ten_groups_have_a_brier_interval_near_their_own_scores():
    rng = np.random.default_rng(0)
    site = np.arange(2200) % 10
    X = rng.normal(size=(2200, 2))
    y = rng.random(2200) < expit(-2 + 1.5 * X[:, 0] + 0.5 * rng.normal(size=10)[site])
    result = km.validate(X, y, LogisticRegression(), site, random_state=0)
    by_site = np.bincount(site, result.predictions.as_given.squared_misses) / 220
    _, low, high = result.metrics.loc["brier"][:3]
    assert by_site.min() < low < by_site.mean() < high < by_site.max()


def test_classes_of_one_row_do_not_swamp_the_mean():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(305, 2))
    y = np.append(np.digitize(X[:300, 0] + rng.normal(size=300), [-0.6, 0.6]), np.arange(3, 8))
    result = km.validate(X, y, LogisticRegression(), random_state=0)
    without = km.validate(X[:300], y[:300], LogisticRegression(), random_state=0)
    measures = ["auc", "sensitivity"]
    np.testing.assert_allclose(result.metrics.loc[measures], without.metrics.loc[measures], atol=0.03)
    assert "leave out [3, 4, 5, 6, 7]" in str(result)


@pytest.mark.parametrize("method", [km.cc, km.wcc])
def test_scarce_complete_rows_are_all_searched(method, monkeypatch):
    monkeypatch.setattr("drkm4mc.learners.default.problem.LEARNT_SEARCH_ROWS", 2000)
    rng = np.random.default_rng(0)
    full = rng.normal(size=(20_000, 6))
    y = rng.random(20_000) < expit(4 * full[:, 0] * full[:, 1])
    X = np.where((np.arange(20_000) >= 400)[:, None] & (np.arange(6) == 5), np.nan, full)
    alone = km.cc(full[:400], y[:400], random_state=0).score(full[400:], y[400:])
    assert method(X, y, random_state=0).score(full[400:], y[400:]) == pytest.approx(alone, abs=0.015)
