import numpy as np
import pytest
from scipy.special import expit

import drkm4mc as km
from drkm4mc.learners.paper.calibration import calibrated_probabilities, fit_slopes


def miscalibration(chance, truth):
    """The mean distance, over ten bins, between the stated probability and the true one."""
    return np.abs(np.bincount(np.minimum(chance * 10, 9).astype(int), chance - truth)).sum() / len(chance)


@pytest.mark.parametrize("options", [{}, {"min_propensity": 0.1}, {"loss": "hinge", "lam": 0.001, "sigma": 1}])
def test_calibration_on_model_1(options):
    """Where any row might be complete, the signed weights calibrate although the imputer is wrong."""
    d, test = km.gen_data(1, 1500, random_state=0), km.gen_data(1, 20_000, random_state=1)
    X = km.make_gaps(d.X_full, [1], 0.5, "mar", y=d.y, strength=1, random_state=0)
    chance = km.dr(X, d.y, imputer="regression", random_state=0, **options).predict_proba(test.X_full)[:, 1]
    assert miscalibration(chance, test.probability) < 0.05


def test_calibration_helps_under_the_papers_gaps():
    """Here much of each class is never complete, so the imputer's errors remain."""
    d, test = km.gen_data(1, 1000, random_state=0), km.gen_data(1, 20_000, random_state=1)
    fit = km.dr(d.X, d.y, kernel="rbf", random_state=0)
    raw = np.clip((1 + fit.decision_function(test.X_full)) / 2, 0, 1)  # what the quadratic loss itself estimates
    assert miscalibration(fit.predict_proba(test.X_full)[:, 1], test.probability) < miscalibration(
        raw, test.probability
    )


def test_slopes_are_recovered_under_signed_weights():
    rng = np.random.default_rng(0)
    f = rng.normal(size=(40_000, 1))
    y = (rng.random(40_000) < expit(np.where(f < 0, 1, 3) * f)[:, 0]).astype(int)
    # Each point is joined by a mislabelled pair whose weights cancel.
    values, labels, shares = np.tile(f, (3, 1)), np.concatenate([y, 1 - y, 1 - y]), np.repeat([1.0, 2, -2], 40_000)
    np.testing.assert_allclose(fit_slopes(values, labels, shares, 40_000), [1, 3], rtol=0.1)


def test_probabilities_agree_with_predictions(fit, data):
    chances = fit.predict_proba(data.X)
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    assert np.array_equal(fit.classes_[chances.argmax(axis=1)], fit.predict(data.X))
    assert calibrated_probabilities(np.array([[-1e-300], [0], [1e-300]]), np.ones(2)).argmax(axis=1).tolist() == [
        0,
        1,
        1,
    ]
    assert not hasattr(km.DoublyRobustClassifier(cv=None), "predict_proba")


def sample(n, seed):
    rng = np.random.default_rng(seed)
    full = rng.normal(size=(n, 2))
    y = np.where(rng.random(n) < expit(full[:, 0] + 2 * full[:, 1] ** 2 - 2), 1, -1)
    return np.where((rng.random(n) > expit(0.3 + full[:, 0] * y))[:, None] & [False, True], np.nan, full), y, full


def test_the_error_estimates_interval_covers_the_truth():
    fit = km.dr(*sample(200, 0)[:2], random_state=0)
    _, y, full = sample(200_000, 1)
    truth = 1 - fit.score(full, y)
    estimates = [fit.evaluate(*sample(400, seed)[:2], random_state=seed) for seed in range(2, 202)]
    errors = np.array([e.error for e in estimates])
    assert 0.9 <= np.mean([low < truth < high for low, high in (e.interval() for e in estimates)]) <= 0.995
    assert abs(errors.mean() - truth) < 3 * errors.std() / np.sqrt(200)
    # It also allows for the nuisance models' uncertainty, and errs on the wide side in doing so.
    assert 0.9 < np.mean([e.standard_error for e in estimates]) / errors.std() < 1.4


def test_a_corrected_fit_has_probabilities_that_follow_the_truth(corrected_fit):
    test = km.gen_data(1, 5000, random_state=1)
    chance = corrected_fit.predict_proba(test.X_full)[:, 1]
    assert np.mean((chance - test.probability) ** 2) < np.var(test.probability) / 2


def test_without_gaps_the_estimate_is_the_error_rate(fit, data):
    estimate, error = fit.evaluate(data.X_full, data.y), 1 - fit.score(data.X_full, data.y)
    assert (estimate.error, estimate.observed_error) == pytest.approx((error, error))
    assert estimate.standard_error == pytest.approx(np.sqrt(error * (1 - error) / 199))
    with pytest.raises(ValueError, match="not one of the model's classes"):
        fit.evaluate(data.X, 2 * data.y)
