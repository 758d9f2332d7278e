"""The six laws, each for every kind of outcome, with and without weights, groups and gaps, and after saving."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from kinds import CONDITIONS, HORIZON, KINDS, VISITS, at_horizon, censored_at, draw, fit_to, fitted, saved_and_loaded

import drkm4mc as km

pytestmark = [
    pytest.mark.parametrize("condition", CONDITIONS.values(), ids=CONDITIONS),
    pytest.mark.parametrize("kind", KINDS),
    pytest.mark.filterwarnings("ignore::UserWarning"),
]


def test_the_data_are_never_altered_and_totals_are_kept(kind, condition):
    fit, home = fitted(kind, condition)
    amount, expected = KINDS[kind].amount, KINDS[kind].expected
    # A mean keeps its total exactly, as in a GLM. A risk keeps it to well within its standard error.
    noise = 0.0 if KINDS[kind].loss == "rmse" else amount(home.y).std() / np.sqrt(fit.summary().effective_rows)
    assert home.mean(expected(fit, home.X)) == pytest.approx(home.mean(amount(home.y)), rel=0.01, abs=noise)
    if KINDS[kind].loss == "rmse":
        exposure = home.X.get("years", np.ones(len(home.X)))
        null_model = exposure * home.mean(amount(home.y)) / home.mean(exposure)
        deviation = np.sqrt(home.mean((amount(home.y) - null_model) ** 2))
        assert fit.summary().baseline_error == pytest.approx(deviation)

    site = draw(kind, condition, 150, np.random.default_rng(1), shift=0.7)
    mix = fit.evaluate(site.X, site.y, **site.by_row).case_mix().loc["age"]
    assert [mix["training_mean"], mix["mean"]] == pytest.approx([own.mean(own.X["age"]) for own in (home, site)])
    # The site has a quarter of the rows, so twice the noise is one of its standard errors.
    updated = saved_and_loaded(fit.recalibrate(site.X, site.y, **site.by_row))
    assert site.mean(expected(updated, site.X)) == pytest.approx(site.mean(amount(site.y)), rel=0.01, abs=2 * noise)


def test_weights_stand_for_everyone(kind, condition):
    """The marker is seldom measured for the young, and a registry closes before late entrants reach the horizon."""
    fit, _ = fitted(kind, condition)
    rng = np.random.default_rng(2)
    cohort = draw(kind, condition, 1500, rng)
    X = cohort.X.assign(marker=cohort.X["marker"].mask((cohort.X["age"] < 0) & (rng.random(len(cohort.X)) < 0.6)))
    X = X if condition.has_gaps else cohort.full
    y = cohort.y
    if at_horizon(kind):
        closing = 2 * HORIZON * X["height"].rank(pct=True).to_numpy()
        y = censored_at(y, closing)

    measured = fit.evaluate(X, y, **cohort.by_row, **at_horizon(kind)).metrics
    truth = fit.evaluate(cohort.full, cohort.y, **cohort.by_row, **at_horizon(kind)).metrics["estimate"]
    for name in measured.index.intersection([KINDS[kind].loss, "observed_over_expected", "calibration_intercept"]):
        assert measured.loc[name, "low"] < truth[name] < measured.loc[name, "high"]


def stored_numbers(fit, path):
    fit.save(path)
    with np.load(path) as arrays:
        header = arrays["header"].tobytes().decode()
        return header, np.concatenate([arrays[name] for name in arrays if name != "header"], axis=None)


def test_the_unit_is_the_person(kind, condition, tmp_path):
    """Each person's rows are alike in all but the marker, with or without `groups=` to say so."""
    visits = draw(kind, condition._replace(has_groups=True), 200, np.random.default_rng(3))
    first_visit = np.arange(len(visits.X)) // VISITS * VISITS
    y = visits.y[first_visit] if at_horizon(kind) else visits.y.iloc[first_visit].reset_index(drop=True)
    X = visits.X.assign(postcode=[f"code-{person:03}" for person in visits.person])
    X = pd.concat([X, X.assign(marker=X["marker"] + 0.1)], ignore_index=True)
    twice = np.tile(np.arange(len(y)), 2)
    cohort = replace(
        visits,
        X=X,
        y=y[twice] if at_horizon(kind) else y.iloc[twice].reset_index(drop=True),
        weight=visits.weight[twice] if condition.has_weights else None,
        person=visits.person[twice] if condition.has_groups else None,
    )
    fit = fit_to(cohort, kind, condition)
    assert fit.summary().groups == 200

    header, numbers = stored_numbers(fit, tmp_path / "model.npz")
    assert "code-" not in header
    outcomes = y["time"] if at_horizon(kind) else KINDS[kind].amount(y)
    own_values = np.concatenate([outcomes[outcomes % 1 != 0], X["age"]])
    assert not np.isclose(numbers[:, None], np.unique(own_values), rtol=1e-9, atol=0).any()


def test_a_coding_is_stated_and_remembered(kind, condition):
    fit, home = fitted(kind, condition)
    result = fit.evaluate(home.X, home.y, **home.by_row)
    stated = "'outcome' until 'status' is 'dead'" if at_horizon(kind) else "'outcome'"
    assert stated in str(fit.summary())
    assert stated in str(result)

    outcome = home.y["time"] if at_horizon(kind) else home.y
    with pytest.raises(ValueError, match="'copy' gives away"):
        fit_to(replace(home, X=home.X.assign(copy=outcome)), kind, condition)
    with pytest.warns(km.FarValueWarning, match="'age'"):
        KINDS[kind].expected(fit, home.X.assign(age=home.X["age"] / 20 + 3.5))


def test_no_model_beats_itself(kind, condition):
    fit, _ = fitted(kind, condition)
    new = draw(kind, condition, 150, np.random.default_rng(4))
    result = fit.evaluate(new.X, new.y, **new.by_row, **at_horizon(kind))
    columns = [
        fit.predict(new.X),
        fit.predict_proba(new.X) if hasattr(fit, "predict_proba") else KINDS[kind].expected(fit, new.X),
    ]
    for itself in (fit, saved_and_loaded(fit), result, *columns):
        differences = result.versus(itself)
        assert len(differences)
        np.testing.assert_allclose(differences, 0, atol=1e-9)

    # Rounded, a column is no longer known for the model's own, and may differ by that rounding alone.
    smooth = [KINDS[kind].loss, *result.metrics.index.intersection(["auc", "concordance"])]
    rounded = result.versus(columns[1].round(4)).loc[smooth, ["estimate", "observed"]]
    np.testing.assert_allclose(rounded.fillna(0), 0, atol=1e-3)


def test_a_rule_about_size_is_in_the_outcomes_own_terms(kind, condition):
    """A marker that is measured far more often for high outcomes matters for any kind, however long its tail."""
    condition = condition._replace(has_gaps=True)
    n_people = 500 if condition.has_groups else 2000
    by_outcome = draw(kind, condition, n_people, np.random.default_rng(5), seen_by_outcome=5)
    assert fit_to(by_outcome, kind, condition).future_gaps_ == "random"
    assert fitted(kind, condition)[0].future_gaps_ == "same"
