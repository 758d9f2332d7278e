"""Competing risks, against closed forms and the Aalen–Johansen estimate."""

import numpy as np
import pandas as pd
import pytest
from follow_up import cohort, hazards, incidence
from scipy.special import expit
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.nonparametric import cumulative_incidence_competing_risks
from wrong_models import WrongImputer, WrongPropensity

import drkm4mc as km

pytestmark = pytest.mark.filterwarnings("ignore::drkm4mc.GapsMatterWarning", "ignore::drkm4mc.FarValueWarning")


@pytest.fixture(scope="module")
def fit():
    return km.dr(*cohort(2500, np.random.default_rng(0)), random_state=0)


@pytest.fixture(scope="module")
def new():
    return cohort(1000, np.random.default_rng(1))


@pytest.mark.parametrize(
    ("states", "options", "causes"),
    [
        ([0, 1, 2, 3], {"event_value": 2}, [0, 2, 1, 3]),
        ([0, 1, 2, 3], {"event_value": [1, 3]}, [0, 1, 2, 1]),
        ([0, 1, 2, 3], {"event_value": 1, "censored": [0, 3]}, [0, 1, 2, 0]),
        ([1, 2, 1, 2], {"event_value": 1, "censored": 0}, [1, 2, 1, 2]),
        ([1, 2, 3, 2], {"event_value": 1, "censored": 2}, [1, 0, 2, 0]),
        (["censor", "pcm", "death", "pcm"], {"event_value": "pcm"}, [0, 1, 2, 1]),
        (["alive", "relapse", "Death", "death"], {"event_value": "relapse"}, [0, 1, 2, 2]),
        (["alive", "relapse", "dead", "Lost to follow-up"], {"event_value": "relapse"}, [0, 1, 2, 0]),
        (["censored", "ltx", "death", "withdraw"], {"event_value": "ltx"}, [0, 1, 2, 3]),
        (["cancer death", "other death"] * 2, {"event_value": "cancer death"}, [1, 2, 1, 2]),
        (["home", "died", "home", "died"], {"event_value": "home"}, [1, 2, 1, 2]),
    ],
)
def test_which_states_compete(states, options, causes):
    assert km.surv(range(4), states, **options)["cause"].tolist() == causes


def test_cdiscs_reasons_for_censoring_do_not_compete():
    y = km.surv(range(3), pd.Series([0, 1, 2], name="CNSR"), event_value=0)
    assert y.tolist() == [(True, 0), (False, 1), (False, 2)]


def test_a_lone_other_state_of_unknown_meaning_gets_a_warning():
    with pytest.warns(km.TableWarning, match="'ltx' is taken as censored.*censored=0"):
        km.surv([1, 2], ["death", "ltx"], event_value="death")
    assert km.surv([1, 2], ["death", "ltx"], event_value="death", censored=0)["cause"].tolist() == [1, 2]


def test_numbered_causes_have_the_first_as_the_event_and_say_so():
    with pytest.warns(km.TableWarning, match="1 is taken as the event of interest"):
        assert km.surv(range(6), [0, 1, 2] * 2)["cause"].tolist() == [0, 1, 2] * 2


@pytest.mark.parametrize(
    ("states", "options", "words"),
    [
        ([1, 2, 3], {"event_value": 1}, "which states are censored.*censored in km.surv"),
        (["alive", "dead", "withdrew"], {"event_value": "dead"}, "which states are censored"),
        (["censored", "dead", "Alive at last contact"], {"event_value": "dead"}, "which states are censored"),
        (["well", "dead", "ill"], {"event_value": "dead", "censored": "wel"}, "No row's state is 'wel'"),
        ([0, 1, 2], {"event_value": 1, "censored": [0, 1]}, "'1' is named as the event, and as censored"),
        (range(60), {"event_value": 1}, "58 competing states, and the limit is 50"),
    ],
)
def test_unclear_states_are_refused(states, options, words):
    with pytest.raises(ValueError, match=words):
        km.surv(range(len(states)), list(states), **options)


def test_incidences_are_right_never_fall_and_sum_to_one_with_the_survival(fit, new):
    X = new[0].copy()
    assert fit.causes_.tolist() == [1, 2]
    assert np.abs(fit.predict_incidence(X, [0.7])[..., 0] - incidence(X, 0.7)).mean() < 0.025
    X.loc[::3, "marker"] = np.nan
    times = np.linspace(0, fit.follow_up_, 300)
    curves, survival = fit.predict_incidence(X, times), fit.predict_survival(X, times)
    assert curves.shape == (1000, 2, 300)
    assert (np.diff(curves) >= 0).all()
    assert (np.diff(survival) <= 0).all()
    np.testing.assert_allclose(curves.sum(axis=1) + survival, 1, atol=1e-12)
    np.testing.assert_array_equal(fit.predict_risk(X, times[50]), curves[:, 0, 50])
    np.testing.assert_array_equal(fit.predict_incidence(X, times[[9, 2, 9]]), curves[..., [9, 2, 9]])


def test_a_gap_is_averaged_over_on_the_scale_of_the_incidence(fit):
    markers = np.random.default_rng(0).normal(size=5000)
    completed = fit.predict_incidence(pd.DataFrame({"age": 0.0, "marker": markers, "frailty": 0.0}), [0.3, 1])
    blank = fit.predict_incidence(pd.DataFrame({"age": [0.0], "marker": np.nan, "frailty": 0.0}), [0.3, 1])
    np.testing.assert_allclose(blank[0], completed.mean(axis=0), atol=0.015)


@pytest.mark.parametrize("step", [1e-6, 0.25])
def test_without_a_useful_column_the_curves_are_the_aalen_johansen_estimate(step):
    """One cause comes early and the other late. The larger step makes many ties, and times of zero."""
    rng = np.random.default_rng(0)
    times = np.array([3 * rng.exponential(size=1500), 2 * rng.weibull(0.5, 1500), 1.5 * rng.weibull(4, 1500)])
    time, state = step * np.round(times.min(axis=0) / step), times.argmin(axis=0)
    at, expected = cumulative_incidence_competing_risks(state, time)
    X = np.ones((1500, 1))
    curves = km.dr(X, km.surv(time, state, event_value=1), random_state=0).predict_incidence(X[:1], at[at < 1.8])
    np.testing.assert_allclose(curves[0], expected[1:, at < 1.8], atol=0.01)


def test_risks_given_survival_so_far_the_median_and_the_restricted_mean(fit, new):
    X = new[0][:200]
    given = np.linspace(0, 0.5, 200)
    assert np.abs(fit.predict_risk(X, given + 0.4, given=given) - incidence(X, 0.4)[:, 0]).mean() < 0.03
    risks, survival = fit.predict_incidence(X, [0.3, 1])[:, 0], fit.predict_survival(X, [0.3])[:, 0]
    np.testing.assert_allclose(fit.predict_risk(X, 1, given=0.3), np.diff(risks)[:, 0] / survival)

    for start in (0, 0.3):
        times = np.linspace(start, 1.2, 3000)
        area = np.trapezoid(fit.predict_survival(X, times, given=start), times)
        np.testing.assert_allclose(fit.predict_restricted_mean(X, 1.2, given=start), area, atol=1e-5)
        median = fit.predict_median(X, given=start)
        np.testing.assert_allclose(fit.predict_survival(X, median, given=start).diagonal(), 0.5)
    assert np.median(np.abs(np.log(fit.predict_median(X) * hazards(X).sum(axis=1) / np.log(2)))) < 0.1


def test_a_median_that_is_not_reached_is_infinite():
    X, y = cohort(500, np.random.default_rng(0), n_causes=1)
    fit = km.dr(X, km.surv(np.minimum(y["time"], 1), y["event"] & (y["time"] < 1)), cv=2, random_state=0)
    is_reached = fit.predict_survival(X, [1])[:, 0] <= 0.5
    assert 0 < is_reached.mean() < 1
    np.testing.assert_array_equal(np.isfinite(fit.predict_median(X)), is_reached)


@pytest.mark.parametrize(
    ("horizon", "given", "words"),
    [
        (0.5, [0.1, 0.9], "before the one that is given in 1 rows, first in row 1"),
        (0.5, [0.1, np.nan], "given is missing or negative in 1 rows, first in row 1"),
        ([0.5, 1, 2], None, "one for each of the 2 rows"),
        ([0.5, 99], None, "beyond the follow-up"),
    ],
)
def test_times_that_cannot_be_answered_are_refused(fit, new, horizon, given, words):
    with pytest.raises(ValueError, match=words):
        fit.predict_risk(new[0][:2], horizon, given=given)


def test_double_robustness_where_gaps_depend_on_the_cause():
    rng = np.random.default_rng(0)
    full, y = cohort(6000, rng)
    is_seen = rng.random(6000) < expit(np.array([0.5, -1.2, 1.5])[y["cause"]])
    X = full.assign(marker=full["marker"].where(is_seen))

    def error(method, **options):
        fit = method(X, y, kernel="learnt", cv=3, random_state=0, **options)
        return np.abs(fit.predict_incidence(full, [0.7])[..., 0] - incidence(full, 0.7)).mean()

    assert error(km.cc) > 0.07
    assert error(km.wcc) < 0.025
    assert error(km.dr, imputer=WrongImputer()) < 0.03
    assert error(km.dr, propensity=WrongPropensity(), future_gaps="random") < 0.03


@pytest.mark.parametrize(
    ("rows_by_state", "causes", "note"),
    [
        ({"heart": 60, "stroke": 25, "fall": 24}, ["relapse", "fall", "heart", "stroke"], ""),
        ({"heart": 60, "stroke": 24, "fall": 10}, ["relapse", "heart", "other"], "as the cause 'other': fall, stroke"),
        ({"heart": 60, "stroke": 30, "fall": 2}, ["relapse", "heart", "other"], "'other': stroke, (rarer states)"),
        ({"fall": 2}, ["relapse", "other"], "the columns do not move its hazard"),
    ],
)
def test_rare_causes_are_pooled_and_the_summary_says_so(rows_by_state, causes, note, tmp_path):
    rng = np.random.default_rng(0)
    state = np.repeat(["censored", "relapse", *rows_by_state], [100, 100, *rows_by_state.values()])
    X = rng.normal(size=(len(state), 2))
    y = km.surv(rng.exponential(size=len(state)), state, event_value="relapse")
    result = km.validate(X, y, km.DoublyRobustSurvival(cv=2), cv=2, random_state=0)
    km.dr(X, y, cv=2, random_state=0).save(tmp_path / "model.npz")
    for fit in (result.estimator, km.load(tmp_path / "model.npz")):
        assert fit.causes_.tolist() == causes
        assert note in str(fit.summary())
        assert ("fall" in str(fit.summary()) + str(result)) == (rows_by_state["fall"] > 2)
        assert fit.evaluate(X, y).rows == len(state)


def test_new_rows_are_read_by_the_models_causes(fit, new):
    X, y = new
    ended = y["cause"] > 0
    as_stated = fit.score(X[ended], y[ended])
    assert fit.score(X[ended], km.surv(y["time"][ended], y["cause"][ended])) == as_stated  # alone, 2 would be the event
    assert fit.score(X[ended], km.surv(y["time"][ended], y["cause"][ended], event_value=1)) == as_stated
    assert fit.score(X, np.concatenate([y[:500], y[500:]])) == fit.score(X, y)
    for options in ({"event_value": 2}, {"event_value": 1, "censored": [0, 2]}):
        with pytest.raises(ValueError, match="But the model's were .*'2' competes"):
            fit.evaluate(X, km.surv(y["time"], y["cause"], **options))
    with pytest.raises(ValueError, match="no cause '4'"):
        fit.evaluate(X, km.surv(y["time"], y["cause"] ** 2, event_value=1))
    with pytest.warns(km.TableWarning, match="None of these rows has a competing event"):
        fit.evaluate(X, km.surv(y["time"], y["event"]))


@pytest.mark.parametrize("censoring", [lambda X: 1.0, lambda X: 1.5 * np.exp(-0.8 * X["marker"])])
def test_the_measures_stand_for_a_cohort_without_censoring(fit, censoring):
    X, y = cohort(20_000, np.random.default_rng(2), censoring=censoring)
    risk, truth = fit.predict_risk(X, 0.7), incidence(X, 0.7)[:, 0]
    expected = {
        "brier": np.mean((risk - truth) ** 2 + truth * (1 - truth)),
        "observed_over_expected": truth.mean() / risk.mean(),
        "sensitivity": np.average(risk >= 0.3, weights=truth),
        "specificity": np.average(risk < 0.3, weights=1 - truth),
        "ppv": truth[risk >= 0.3].mean(),
        "npv": 1 - truth[risk < 0.3].mean(),
    }
    measured = fit.evaluate(X, y, horizon=0.7, threshold=0.3).metrics["estimate"]
    assert measured[list(expected)].to_dict() == pytest.approx(expected, rel=0.03)


def test_recalibration_moves_each_cause_on_its_own(fit):
    rng = np.random.default_rng(3)
    X = pd.DataFrame(rng.normal(size=(3000, 3)), columns=["age", "marker", "frailty"])
    times = rng.exponential(1 / (hazards(X) * [2, 0.5]))
    y = km.surv(times.min(axis=1), 1 + times.argmin(axis=1), event_value=1, censored=0)
    observed = [np.mean((y["time"] <= 0.7) & (y["cause"] == cause)) for cause in (1, 2)]
    np.testing.assert_allclose(
        fit.recalibrate(X, y).predict_incidence(X, [0.7]).mean(axis=0)[:, 0], observed, atol=0.015
    )


def test_several_horizons_from_one_set_of_fits(new, tmp_path):
    X, y = new[0][:400].assign(marker=new[0]["marker"].mask(new[0].index % 4 == 0)), new[1][:400]
    options = {"estimator": km.DoublyRobustSurvival(cv=2), "cv": 3, "threshold": 0.2, "random_state": 0}
    both, second = (km.validate(X, y, horizon=horizon, **options) for horizon in ([0.3, 1], 1))
    assert (both.horizons, both.horizon) == ([0.3, 1], 0.3)
    pd.testing.assert_frame_equal(both.by_horizon.loc[1], second.metrics, check_names=False)
    assert "At the horizon 0.3" in str(both)
    np.testing.assert_allclose(both.at(1).versus(second), 0, atol=1e-12)
    evaluations = [both.estimator.evaluate(*new, horizon=horizon) for horizon in ([0.3, 1], 1)]
    pd.testing.assert_frame_equal(evaluations[0].at(1).metrics, evaluations[1].metrics)

    both.report(tmp_path / "report.html", by=X["age"] > 0)
    page = (tmp_path / "report.html").read_text()
    for words in ("Performance at the horizon 1", "Numbers at risk", "Competing events so far", "reverse Kaplan–Meier"):
        assert words in page
    assert f"<td>{np.sum(y['time'] >= 0.3)}</td>" in page


def test_a_peer_that_censors_the_competing_events_is_shown_to_overstate(new):
    with pytest.warns(UserWarning, match="fitted with them as censored"):
        result = km.validate(*new, CoxPHSurvivalAnalysis(), horizon=1, random_state=0)
    assert result.metrics.loc["observed_over_expected", "high"] < 0.9


@pytest.mark.parametrize("leak", [lambda cause: cause, lambda cause: cause == 2, lambda cause: cause > 0])
def test_a_column_that_tells_the_cause_is_refused(new, leak):
    with pytest.raises(ValueError, match="'copy' gives away who had the event"):
        km.dr(new[0].assign(copy=leak(new[1]["cause"])), new[1])
