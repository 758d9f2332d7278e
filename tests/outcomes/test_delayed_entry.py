"""Delayed entry and landmark rows, against closed forms."""

import numpy as np
import pandas as pd
import pytest
from follow_up import cohort, incidence, late_entry
from sksurv.linear_model import CoxPHSurvivalAnalysis

import drkm4mc as km

pytestmark = pytest.mark.filterwarnings("ignore::drkm4mc.GapsMatterWarning")


def survival_from_50(age, sex):
    return np.exp(-0.04 * np.exp(0.5 * sex) * np.expm1(0.09 * (age - 50)))


def elderly(n, rng, youngest=50):
    """Gompertz's law. Each person is followed for twelve years, from a whole year of age."""
    X = pd.DataFrame({"sex": rng.integers(2, size=n), "height": rng.normal(size=n)})
    death = 50 + np.log1p(rng.exponential(size=n) / (0.04 * np.exp(0.5 * X["sex"].to_numpy()))) / 0.09
    entry = rng.integers(youngest, 90, size=n)
    seen = death > entry
    return X[seen], km.surv(np.minimum(death, entry + 12)[seen], (death < entry + 12)[seen], entry=entry[seen])


@pytest.fixture(scope="module")
def by_age():
    return km.dr(*elderly(30_000, np.random.default_rng(0)), random_state=0)


def test_age_as_the_time_scale(by_age):
    X = pd.DataFrame({"sex": [0, 1], "height": 0.0})
    ages = np.array([60, 70, 80, 90])
    assert by_age.origin_ == 50
    np.testing.assert_allclose(
        by_age.predict_survival(X, ages), survival_from_50(ages, X[["sex"]].to_numpy()), atol=0.025
    )
    now = np.array([60, 75])
    expected = 1 - survival_from_50(now + 10, X["sex"]) / survival_from_50(now, X["sex"])
    np.testing.assert_allclose(by_age.predict_risk(X, now + 10, given=now), expected, atol=0.025)
    assert "risks are given survival until then" in str(by_age.summary())

    with pytest.raises(ValueError, match="entered from 50 on.*not for the time since entry"):
        by_age.predict_risk(X, 10)
    with pytest.warns(km.FarValueWarning, match="given is before 50 in 1 rows"):
        by_age.predict_risk(X, 80, given=[30, 60])


@pytest.mark.parametrize("youngest", [50, 65])
def test_a_site_is_judged_from_the_age_at_which_it_enters(by_age, youngest):
    X, y = elderly(8000, np.random.default_rng(1), youngest)
    result = by_age.evaluate(X, y, horizon=85)
    assert f"followed from time {youngest}." in str(result)
    assert result.metrics.loc["observed_over_expected", "estimate"] == pytest.approx(1, abs=0.05)
    assert result.by("sex").loc[(1, "observed_over_expected"), "estimate"] == pytest.approx(1, abs=0.07)
    with pytest.warns(km.WithheldWarning, match=f"rows that had entered by {youngest}"):
        assert np.isnan(result.by(y["entry"] >= 75).loc[(True, "brier"), "estimate"])
    with pytest.raises(ValueError, match="these rows have no times of entry"):
        by_age.evaluate(X, km.surv(y["time"], y["event"]))


@pytest.mark.filterwarnings("ignore::drkm4mc.FarValueWarning")
@pytest.mark.parametrize("n_causes", [1, 2])
@pytest.mark.parametrize("method", [km.dr, km.wcc, km.cc])
def test_the_fit_is_that_of_a_cohort_without_truncation(method, n_causes):
    rng = np.random.default_rng(0)
    full, y = cohort(6000, rng, n_causes, entry=late_entry)
    fit = method(full.assign(marker=full["marker"].mask(rng.random(len(y)) < 0.3)), y, cv=3, random_state=0)
    assert np.abs(fit.predict_incidence(full, [0.8])[..., 0] - incidence(full, 0.8, n_causes)).mean() < 0.03


@pytest.mark.filterwarnings("ignore::drkm4mc.FarValueWarning")
@pytest.mark.parametrize("n_causes", [1, 2])
@pytest.mark.parametrize("depends", [0, 1])
def test_the_measures_are_those_of_a_cohort_without_truncation(n_causes, depends):
    rng = np.random.default_rng(0)
    fit = km.dr(*cohort(1000, rng, n_causes), cv=2, random_state=0)

    def entry(X, rng):
        return late_entry(X, rng) * np.exp(depends * X["marker"] / 2)

    X, y = cohort(40_000, rng, n_causes)
    would_enter = np.asarray(entry(X, rng) < 0.8)
    everyone, late = (X[would_enter], y[would_enter]), cohort(40_000, rng, n_causes, entry=entry)
    truth, measured = (fit.evaluate(*own, horizon=0.8, threshold=0.3).metrics["estimate"] for own in (everyone, late))
    names = ["concordance", "auc", "brier", "integrated_brier", "observed_over_expected", "sensitivity", "npv"]
    assert measured[names].to_dict() == pytest.approx(truth[names].to_dict(), rel=0.035)


def test_a_lone_first_entrant_does_not_end_the_curve():
    X, y = elderly(3000, np.random.default_rng(0))
    time, event, entry = y["time"].copy(), y["event"].copy(), y["entry"].copy()
    entry[:3], time[:3], event[:3] = [20, 49, 50], [21, 49.5, 50], True  # the last dies on the day of entry
    fit = km.dr(X, km.surv(time, event, entry=entry), cv=2, random_state=0)
    assert fit.origin_ == 50
    assert fit.predict_survival(X, [70]).mean() == pytest.approx(survival_from_50(70, X["sex"]).mean(), abs=0.04)


def test_entries_that_cannot_be_taken_are_refused():
    for entry, words in (([0, 3], "after the time in 1 rows, first in row 1"), ([0, None], "entry is missing.*row 1")):
        with pytest.raises(ValueError, match=words):
            km.surv([1, 2], [0, 1], entry=entry)
    X, y = elderly(1500, np.random.default_rng(0))
    apart = (y["entry"] < 55) | (y["entry"] > 75)
    with pytest.raises(ValueError, match="No row is at risk between 66 and 76"):
        km.dr(X[apart], y[apart])
    with pytest.raises(ValueError, match="'years' gives away the time from entry"):
        km.dr(X.assign(years=y["time"] - y["entry"]), y)
    with pytest.raises(ValueError, match="cannot be given the times of entry"):
        km.validate(X, y, CoxPHSurvivalAnalysis())


def visits(n, rng):
    """The hazard is exp(marker)/4. A marker is measured at visits, and nobody is followed beyond time 6."""
    marker = rng.normal(size=n)
    end = np.minimum(4 * rng.exponential(np.exp(-marker)), 6)
    times = np.cumsum(rng.uniform(0.8, 1.6, (n, 9)), axis=1)
    starts, stops = np.pad(times[:, :-1], [(0, 0), (1, 0)]), np.minimum(times, end[:, None])
    patient, visit = np.nonzero(starts < stops)
    table = pd.DataFrame(
        {"id": patient, "t0": starts[patient, visit], "t1": stops[patient, visit], "marker": marker[patient]}
    )
    return table.assign(dead=1 * ((table["t1"] == end[patient]) & (end[patient] < 6)))


COLUMNS = {"id": "id", "start": "t0", "stop": "t1", "event": "dead"}


def test_a_prediction_runs_from_a_visit():
    table = visits(1200, np.random.default_rng(0)).sample(frac=1, random_state=0)
    X, y, groups = km.landmarks(table, **COLUMNS)
    last = table.sort_values("t0").groupby("id").transform("last").loc[table.index]
    np.testing.assert_array_equal([y["time"], y["event"]], [last["t1"] - table["t0"], last["dead"]])
    fit = km.dr(X, y, groups=groups, cv=3, random_state=0)
    assert fit.summary().groups == 1200
    assert "'t1' less 't0' until 'dead' is '1'" in str(fit.summary())
    assert np.abs(fit.predict_risk(X, 2) + np.expm1(-np.exp(X["marker"]) / 2)).mean() < 0.03


@pytest.mark.parametrize(
    ("column", "value", "words"),
    [
        ("t0", 0.5, "overlaps"),
        ("dead", 1, "event comes before the patient's last"),
        ("t1", 0.5, "stops before it starts"),
        ("id", np.nan, "'id' is missing"),
        ("t0", np.nan, "start is missing"),
    ],
)
def test_intervals_that_do_not_follow_each_other_are_refused_by_their_row(column, value, words):
    table = pd.DataFrame({"id": 1.0, "t0": [0.0, 1, 2], "t1": [1.0, 2, 3], "dead": [0, 0, 1]}, list("abc"))
    table.loc["b", column] = value
    with pytest.raises(ValueError, match=f"{words}.* first in row b"):
        km.landmarks(table, **COLUMNS)


@pytest.mark.parametrize("has_groups", [False, True])
def test_start_stop_rows_are_no_delayed_entry(has_groups):
    table = visits(200, np.random.default_rng(0))
    y = km.surv(table["t1"], table["dead"], entry=table["t0"])
    with pytest.raises(ValueError, match="start–stop intervals.*km.landmarks"):
        km.dr(table[["marker"]], y, groups=table["id"] if has_groups else None)


def test_new_rows_on_another_scale_are_refused(by_age):
    X, y = elderly(500, np.random.default_rng(1))
    for use in (by_age.evaluate, by_age.recalibrate):
        with pytest.raises(ValueError, match="end before 50"):
            use(X, km.surv(y["time"] - y["entry"], y["event"], entry=0 * y["entry"]))


def test_no_model_beats_itself_at_a_site_that_enters_later(by_age):
    X, y = elderly(3000, np.random.default_rng(1), youngest=70)
    with pytest.warns(km.WithheldWarning, match="given survival to 70"):
        differences = by_age.evaluate(X, y, horizon=80).versus(by_age.predict_risk(X, 80), as_risk=True)
    assert "brier" not in differences.index
    assert (differences["low"] * differences["high"] <= 0).all()


def test_a_thin_start_gets_a_warning():
    X, y = elderly(1500, np.random.default_rng(0), youngest=60)
    time, event, entry = y["time"].copy(), y["event"].copy(), y["entry"].copy()
    entry[:10], time[:10], event[:10] = 50, np.arange(53, 63), np.arange(10) < 3
    with pytest.warns(km.TableWarning, match="So few rows are at risk at first.*given="):
        km.dr(X, km.surv(time, event, entry=entry), cv=2)


def test_entries_that_meet_other_rows_days_by_chance_are_taken():
    rng = np.random.default_rng(0)
    entry = np.where(rng.random(5000) < 0.2, np.ceil(rng.exponential(365, 5000)), 0)
    y = km.surv(entry + np.ceil(rng.exponential(500, 5000)), rng.random(5000) < 0.6, entry=entry)
    assert km.dr(rng.normal(size=(5000, 1)), y, cv=2).origin_ == 0


def test_a_landmark_model_refuses_what_belongs_to_the_intervals():
    table = visits(300, np.random.default_rng(0))
    X, y, groups = km.landmarks(table, **COLUMNS)
    with pytest.raises(ValueError, match="'futime' gives away"):
        km.dr(X.assign(futime=table.groupby("id")["t1"].transform("max")), y, groups=groups)
    fit = km.dr(X, y, groups=groups, cv=2)
    with pytest.raises(ValueError, match="start–stop intervals"):
        fit.recalibrate(X, km.surv(table["t1"], table["dead"]), groups=groups)
    with pytest.raises(ValueError, match="already run from each visit"):
        fit.predict_risk(X[:2], 3, given=X["t0"][:2])
