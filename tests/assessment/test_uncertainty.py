"""The interval for a row's true risk or mean."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import drkm4mc as km


def straight(n, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 3))
    return X, X[:, 0] - X[:, 1] / 2, rng


def test_it_covers_true_risks_and_narrows_with_more_rows():
    new, truth, _ = straight(300, 100)
    covered, widths = [], {}
    for seed, n in enumerate([400, 400, 400, 3200]):
        X, signal, rng = straight(n, seed)
        found = km.dr(X, rng.random(n) < expit(signal), random_state=0).uncertainty(new)
        covered.append(pd.Series(expit(truth)).between(found["low"], found["high"]).mean())
        widths[n] = (found["high"] - found["low"]).mean()
    assert np.mean(covered) > 0.9
    assert widths[3200] < 0.6 * widths[400] < 0.2


def test_for_a_number_it_follows_the_unit_and_is_narrower_than_a_prediction_interval():
    X, signal, rng = straight(400, 0)
    y = signal + rng.normal(size=400)
    fit = km.dr(X, y, random_state=0)
    found = fit.uncertainty(X)
    np.testing.assert_allclose(km.dr(X, 1024 * y, random_state=0).uncertainty(X) / 1024, found, atol=1e-3)
    assert (found["high"] - found["low"]).mean() < np.ptp(fit.predict_interval(X, 0.95), axis=1).mean() / 3


def test_repeating_each_persons_row_does_not_narrow_it():
    X, signal, rng = straight(300, 0)
    y, person = signal + rng.normal(size=300), np.repeat(np.arange(300), 6)
    fits = km.dr(X, y, random_state=0), km.dr(X[person], y[person], groups=person, random_state=0)
    once, repeated = (fit.uncertainty(X).eval("high - low").mean() for fit in fits)
    assert repeated > 0.75 * once


def test_a_model_without_it_says_why():
    fixtures = Path(__file__).parents[1] / "fixtures"
    old = km.load(fixtures / "model_format_2.npz")
    with pytest.raises(ValueError, match="nothing on its own uncertainty"):
        old.uncertainty(pd.read_csv(fixtures / "model_format_2.csv")[list(old.feature_names_in_)])
