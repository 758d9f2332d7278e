"""Subgroups, paired comparisons, Shapley values, recalibration, repeats and chosen thresholds."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, roc_auc_score

import drkm4mc as km
from drkm4mc.assessment.explaining import contributions
from drkm4mc.assessment.explaining.background import background_rows
from drkm4mc.assessment.tasks.choosing import make_task
from drkm4mc.reporting.calibration import smooth_calibration


@pytest.fixture(scope="module")
def new(wards):
    X, gappy, y = wards
    return X[1500:], gappy[1500:], y[1500:]


def test_a_subgroups_figures_are_those_of_its_rows(wards_fit, new):
    _, X, y = new
    centre = pd.Series(np.repeat(["large", "small", "tiny"], [1300, 194, 6]), X.index)
    with pytest.warns(km.WithheldWarning, match="tiny: It has under 10 rows"):
        table = wards_fit.evaluate(X, y).by(centre)
    risk, outcome = wards_fit.predict_proba(X)[1300:-6, 1], y[1300:-6]
    expected = {
        "auc": roc_auc_score(outcome, risk),
        "average_precision": average_precision_score(outcome, risk),
        "observed_over_expected": outcome.mean() / risk.mean(),
    }
    assert table.loc["small", "observed"][list(expected)].to_dict() == pytest.approx(expected)
    assert table.loc["tiny"].isna().all(axis=None)


def test_rows_without_a_subgroup_make_up_another(wards_fit, new):
    _, X, y = new
    rows = wards_fit.evaluate(X[:400], y[:400]).by("ward").attrs["rows"]
    assert rows == X["ward"][:400].fillna("(missing)").value_counts().to_dict()


def delong(y, first, second):
    """The difference of two AUCs, and its standard error."""
    wins = [(own[y == 1, None] > own[y == 0]) + (own[y == 1, None] == own[y == 0]) / 2 for own in (first, second)]
    difference = wins[0] - wins[1]
    variance = sum(own.var(ddof=1) / len(own) for own in (difference.mean(axis=0), difference.mean(axis=1)))
    return difference.mean(), variance**0.5


def test_the_difference_of_aucs_is_delongs(wards_fit, new):
    X, _, y = new
    other = LogisticRegression().fit(X[["strong"]], y)
    published = other.predict_proba(X[["strong"]])[:, 1]
    result = wards_fit.evaluate(X, y)
    difference, standard_error = delong(y.to_numpy(), wards_fit.predict_proba(X)[:, 1], published)
    expected = difference + np.array([0, -1.96, 1.96]) * standard_error
    np.testing.assert_allclose(result.versus(published).loc["auc"][:3], expected, atol=0.01 * standard_error)
    pd.testing.assert_frame_equal(result.versus(other), result.versus(published))
    with pytest.raises(ValueError, match="divide them by 100"):
        result.versus(100 * published)
    with pytest.raises(ValueError, match="same rows"):
        result.versus(wards_fit.evaluate(X[1:], y[1:]))


@pytest.mark.parametrize(("exact_columns", "tolerance"), [(6, 1e-9), (0, 0.01)])
def test_contributions_are_shapley_values(wards_fit, new, exact_columns, tolerance, monkeypatch):
    """By every order of the columns. A wide table's way is tried on this one too."""
    monkeypatch.setattr(contributions, "EXACT_COLUMNS", exact_columns)
    X = new[1][new[1]["strong"].isna() | new[1]["ward"].isna()][:3]
    model = wards_fit.model_
    background = model.schema.decode(background_rows(model, make_task(model.outcome)))
    table = wards_fit.contributions(X)
    for label, row in X.iterrows():
        expected = pd.Series(0.0, X.columns)
        for order in permutations(X):
            worth = [wards_fit.predict_proba(background.assign(**row[list(order[:n])]))[:, 1].mean() for n in range(5)]
            expected[list(order)] += np.diff(worth) / 24
        np.testing.assert_allclose(table.loc[label, X.columns], expected, atol=tolerance)
    np.testing.assert_allclose(table.sum(axis=1), wards_fit.predict_proba(X)[:, 1])


@pytest.mark.parametrize(("slope", "n_rows", "words"), [(0.5, 1500, "slope by 0."), (0.5, 30, "do not support")])
def test_recalibration_is_logistic_regression_on_the_log_odds(wards_fit, new, slope, n_rows, words):
    X = new[1][:n_rows]
    log_odds = wards_fit.decision_function(X)
    y = (np.random.default_rng(0).random(n_rows) < expit(slope * log_odds - 0.7)).astype(int)
    updated = wards_fit.recalibrate(X, y)
    risk = updated.predict_proba(X)[:, 1]
    assert risk.mean() == pytest.approx(y.mean())
    assert words in str(updated.summary())
    expected = LogisticRegression(C=1e12, tol=1e-10).fit(log_odds[:, None], y).coef_.item() if n_rows > 30 else 1
    assert np.polyfit(log_odds, logit(risk), 1)[0] == pytest.approx(expected, abs=1e-3)


def test_only_the_columns_that_have_shifted_are_named(wards_fit, new):
    _, X, y = new
    assert not wards_fit.evaluate(X, y).case_mix().filter(like="shifted").any(axis=None)
    moved = X.assign(weak=X["weak"] + 0.5, noise=X["noise"].mask(X.index % 2 == 0))
    mix = wards_fit.evaluate(moved, y).case_mix()
    assert mix.index[mix["values_shifted"]].tolist() == ["weak"]
    assert mix.index[mix["gaps_shifted"]].tolist() == ["noise"]


def test_the_smooth_curve_follows_a_miscalibration_within_its_band(wards_fit, new):
    X = new[0]
    risk = wards_fit.predict_proba(X)[:, 1]
    y = (np.random.default_rng(0).random(len(X)) < 0.6 * risk).astype(int)
    result = wards_fit.evaluate(X, y)
    places, curve, half_width = smooth_calibration(risk, y, result.predictions.as_given, result.runs[0].cohort.units)
    assert np.mean(np.abs(curve - 0.6 * places) < half_width) > 0.8
    assert half_width.max() < 0.1


def test_repeats_steady_a_figure_and_narrow_no_interval(wards):
    X, y = wards[0].iloc[:100, :3], wards[2][:100]

    def aucs(repeats):
        results = (km.validate(X, y, LogisticRegression(), repeats=repeats, random_state=seed) for seed in range(8))
        return pd.DataFrame([result.metrics.loc["auc"] for result in results])

    once, repeated = aucs(1), aucs(6)
    assert repeated["estimate"].std() < once["estimate"].std()
    assert (repeated["high"] - repeated["low"]).mean() > 0.95 * (once["high"] - once["low"]).mean()


def test_a_threshold_is_chosen_without_the_rows_that_it_is_judged_on(wards):
    X, y = wards[0].iloc[:, :3], wards[2]
    sensitive = km.validate(X, y, LogisticRegression(), sensitivity=0.9, random_state=0)
    assert sensitive.metrics.loc["sensitivity", "estimate"] == pytest.approx(0.9, abs=0.01)
    assert len(set(sensitive.task.row_thresholds)) > 1
    cheapest = km.validate(X, y, LogisticRegression(), cost_ratio=4, random_state=0)
    assert cheapest.threshold == pytest.approx(1 / (1 + 4), abs=0.06)


def test_the_average_precision_of_complete_rows_has_an_interval_like_the_others():
    """Signed weights may all but cancel among the highest risks."""
    X, y = km.load_vertebral()
    X = km.make_gaps(X, ["pelvic_radius", "spondylolisthesis_grade"], rate=0.25, together=False, random_state=0)
    fit = km.dr(X[::2], y[::2], random_state=0)
    for seed in range(10):
        row = fit.evaluate(X[1::2], y[1::2], random_state=seed).metrics.loc["average_precision"]
        assert row["high"] - row["low"] < 2 * (row["observed_high"] - row["observed_low"])
