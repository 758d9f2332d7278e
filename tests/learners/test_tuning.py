from itertools import product

import numpy as np
import pytest
from plain import FixedImputer
from scipy.special import expit
from sklearn.model_selection import KFold

import drkm4mc as km


@pytest.mark.parametrize("loss", ["quadratic", "hinge"])
def test_any_number_of_workers_gives_the_same_fit(loss, data):
    one, *others = (km.dr(data.X, data.y, loss=loss, n_jobs=jobs, random_state=0) for jobs in (1, 2, 5))
    for other in others:
        np.testing.assert_array_equal(other.cv_results_["criterion"], one.cv_results_["criterion"])
        np.testing.assert_array_equal(other.decision_function(data.X), one.decision_function(data.X))


def test_the_default_beats_complete_cases_on_model_1(fit, data):
    test = km.gen_data(1, 5000, random_state=1)
    assert fit.score(test.X_full, test.y) > km.cc(data.X, data.y, random_state=0).score(test.X_full, test.y) + 0.1
    assert fit.score(test.X, test.y) > 0.65


def test_a_list_is_a_grid_and_a_number_is_fixed(data):
    fit = km.dr(data.X, data.y, lam=[0.001, 10], sigma=0.5, min_propensity=(0.1, 1), random_state=0)
    results = fit.cv_results_
    assert set(zip(results["lam"], results["min_propensity"], strict=True)) == {
        (10, 1),
        (10, 0.1),
        (0.001, 1),
        (0.001, 0.1),
    }
    assert not results["penalty"].any()
    assert (fit.lam_, fit.sigma_) == (0.001, 0.5)
    assert fit.min_propensity_ == results["min_propensity"][results["criterion"].argmin()]


def test_cross_validated_error_equals_a_plain_loop(data):
    """Known propensities must follow their rows, and scaling must come from the training part alone."""
    options = {"lam": 0.01, "sigma": 0.7, "min_propensity": 0.05, "imputer": FixedImputer(), "solver": "dense"}
    splits, total = list(KFold(4, shuffle=True, random_state=0).split(data.X)), 0
    for train, held in splits:
        fit = km.dr(data.X[train], data.y[train], propensity=data.propensity[train], cv=None, **options)
        s = km.augment(
            data.X[held], data.y[held], propensity=data.propensity[held], imputer=FixedImputer(), min_propensity=0.2
        )
        total += s.signed_weight @ (fit.predict(s.X) != s.subject_y)
    tuned = km.dr(data.X, data.y, propensity=data.propensity, cv=splits, **options)
    assert tuned.cv_results_["error"] == pytest.approx([total / 200])


@pytest.mark.parametrize("criterion", ["brier", "error", "hinge"])
def test_each_criterion_chooses_as_a_plain_loop_does(criterion, data):
    lams, sigmas, splits = [1, 0.01, 1e-4], [0.03, 1, 30], list(KFold(4).split(data.X))
    common = {"min_propensity": 0.1, "imputer": FixedImputer(), "solver": "dense", "loss": "quadratic"}
    losses = {
        "brier": lambda w, margin: np.array([w @ expit(-slope * margin) ** 2 for slope in (3, 6, 12)]),
        "error": lambda w, margin: w @ (margin < 0),
        "hinge": lambda w, margin: np.abs(w) @ np.maximum(0, 1 - np.sign(w) * margin),
    }
    expected = {}
    for sigma, lam in product(sigmas, lams):
        total = 0
        for train, held in splits:
            known = data.propensity
            fit = km.dr(data.X[train], data.y[train], propensity=known[train], lam=lam, sigma=sigma, cv=None, **common)
            s = km.augment(
                data.X[held], data.y[held], propensity=known[held], imputer=FixedImputer(), min_propensity=0.2
            )
            total += losses[criterion](s.signed_weight, s.subject_y * fit.decision_function(s.X))
        expected[lam, sigma] = np.min(total) / 200
    fit = km.dr(
        data.X, data.y, propensity=data.propensity, lam=lams, sigma=sigmas, cv=splits, criterion=criterion, **common
    )
    np.testing.assert_allclose(fit.cv_results_["criterion"], list(expected.values()), atol=2e-3)
    assert (fit.lam_, fit.sigma_) == min(expected, key=expected.get)


def test_the_corrected_fixture_has_negative_weights(corrected_fit, fit, data):
    sample = km.augment(data.X, data.y, min_propensity=corrected_fit.min_propensity_, random_state=0)
    assert (sample.signed_weight < 0).sum() > 200
    assert corrected_fit.summary().points == len(sample.X)


def test_the_imputer_sees_each_training_part_once(data):
    sizes = []

    class Counting(FixedImputer):
        def fit(self, X, y):
            sizes.append(len(X))

    km.dr(data.X, data.y, imputer=Counting(), random_state=0)
    assert sorted(sizes) == [160] * 5 + [200]


def test_summary(data):
    fit = km.dr(data.X, data.y, propensity=data.propensity, min_propensity=0.1, random_state=0)
    summary, complete = fit.summary(), ~np.isnan(data.X[:, 1])
    weight = 1 / np.maximum(data.propensity[complete], 0.1)
    assert (summary.rows, summary.complete_rows) == (200, complete.sum())
    assert summary.patterns == [(["1"], 200 - complete.sum())]
    low, high = summary.propensity_range
    assert 0.9 * data.propensity.min() < low <= data.propensity.min() < data.propensity.max() <= high <= 1
    assert summary.floored_range == pytest.approx((0.1, high))
    assert summary.rows_floored == (data.propensity < 0.1).sum()
    assert summary.effective_size == pytest.approx(weight.sum() ** 2 / (weight**2).sum())
    assert f"{summary.cv_error:.1%}" in str(summary)
    assert f"lam = {fit.lam_:.3g}" in str(summary)
