"""Times to an event, against scikit-survival and against simulated truth."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sksurv import metrics
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.nonparametric import kaplan_meier_estimator
from sksurv.util import Surv
from wrong_models import WrongImputer, WrongPropensity

import drkm4mc as km

pytestmark = pytest.mark.filterwarnings("ignore::drkm4mc.GapsMatterWarning", "ignore::drkm4mc.FarValueWarning")


def cohort(n, rng, censoring=lambda X: 2.0):
    """The hazard is exp(x₀/2 + x₁). Also the times of the events, seen or not."""
    X = rng.normal(size=(n, 2))
    time, end = rng.exponential(np.exp(-X @ [0.5, 1])), censoring(X) * rng.exponential(size=n)
    return X, km.surv(np.minimum(time, end), time <= end), time


@pytest.fixture(scope="module")
def survival_fit():
    return km.dr(*cohort(800, np.random.default_rng(0))[:2], random_state=0)


@pytest.mark.parametrize(
    "event",
    [
        [0, 1, 1, 0],
        [False, True, True, False],
        [1, 2, 2, 1],
        [1.0, 2.0, 2.0, 1.0],
        ["alive", "Dead", "dead", "alive"],
        ["FALSE", "TRUE", "TRUE", "FALSE"],
        pd.Categorical(["no", "yes", "yes", "no"]),
    ],
)
def test_the_codings_of_an_event(event):
    assert km.surv([0, 1, 1, 2], event)["event"].tolist() == [False, True, True, False]


@pytest.mark.parametrize(
    ("time", "event", "words"),
    [
        (range(6), [1, 2, 3] * 2, "3 states.*event_value.*competing risks"),
        (range(5), [0, 1, 11, 1, 0], "row 2 is '11'"),
        ([1, 2, 3], ["a", "b", "a"], "not clear which.*'a' .2 rows., 'b' .1 row.*event_value"),
        ([1, -2, 3], [0, 1, 1], "negative in 1 rows, first in row 1"),
        ([1, 2, None], [0, 1, 1], "time is missing"),
        ([1, 2, 3], [0, None, 1], "event is missing"),
        ([True, False, True], [1, 2, 3], "the time first"),
    ],
)
def test_what_is_unclear_is_refused(time, event, words):
    with pytest.raises(ValueError, match=words):
        km.surv(time, event)


def test_one_of_several_states_can_be_named():
    assert km.surv([1, 2, 3], [0, 1, 2], event_value=2)["event"].tolist() == [False, False, True]


@pytest.mark.parametrize("step", [1e-6, 0.5])
def test_without_a_useful_column_the_curve_is_kaplan_and_meiers(step):
    """The larger step makes many ties, and times of zero."""
    rng = np.random.default_rng(0)
    _, y, _ = cohort(1500, rng)
    y["time"] = step * np.round(y["time"] / step)
    noise = rng.normal(size=(1500, 3))
    times, expected = kaplan_meier_estimator(y["event"], y["time"])
    curves = km.dr(noise, y, random_state=0).predict_survival(noise, times[times < 3])
    np.testing.assert_allclose(curves.mean(axis=0), expected[times < 3], atol=0.01)
    assert np.abs(curves - expected[times < 3]).mean() < 0.02


def test_curves_are_right_and_never_rise(survival_fit):
    X = np.random.default_rng(1).normal(size=(500, 2))
    assert np.abs(survival_fit.predict_risk(X, 0.7) - 1 + np.exp(-0.7 * np.exp(X @ [0.5, 1]))).mean() < 0.04
    X[::3, 1] = np.nan
    curves = survival_fit.predict_survival(X, np.linspace(0, survival_fit.follow_up_, 200))
    assert (curves[:, 0] == 1).all()
    assert (np.diff(curves) <= 0).all()
    with pytest.raises(ValueError, match="beyond the follow-up"):
        survival_fit.predict_survival(X, [100])


def test_curves_may_cross():
    rng = np.random.default_rng(0)
    X = np.column_stack([np.arange(2000) % 2, rng.normal(size=2000)])
    fit = km.dr(X, km.surv(rng.weibull(np.where(X[:, 0], 2, 0.7)), np.ones(2000)), random_state=0)
    expected = np.exp(-(np.array([0.3, 1.6]) ** np.array([[0.7], [2]])))
    np.testing.assert_allclose(fit.predict_survival([[0, 0], [1, 0]], [0.3, 1.6]), expected, atol=0.06)


def test_double_robustness():
    rng = np.random.default_rng(0)
    full, y, _ = cohort(6000, rng)
    is_seen = rng.random(6000) < expit(1.5 - 2.5 * y["event"] + np.minimum(y["time"], 2))
    X = np.where(is_seen[:, None] | [True, False], full, np.nan)

    def error(**models):
        fit = km.dr(X, y, min_propensity=0.02, future_gaps="random", kernel="learnt", cv=3, random_state=0, **models)
        return np.abs(fit.predict_risk(full, 0.7) - 1 + np.exp(-0.7 * np.exp(full @ [0.5, 1]))).mean()

    both_wrong = error(imputer=WrongImputer(), propensity=WrongPropensity())
    assert both_wrong > 0.08
    assert max(error(imputer=WrongImputer()), error(propensity=WrongPropensity())) < both_wrong / 3


def test_the_measures_equal_scikit_survivals(survival_fit):
    X, y, _ = cohort(600, np.random.default_rng(1))
    times = np.linspace(0, 1, 21)[1:]
    risk, curves = survival_fit.predict(X), survival_fit.predict_survival(X, times)
    censoring_times, staying = kaplan_meier_estimator(y["event"], y["time"], reverse=True)
    expected = {
        "harrell": metrics.concordance_index_censored(y["event"], y["time"], risk)[0],
        "concordance": metrics.concordance_index_ipcw(y, y, risk, tau=censoring_times[staying < 0.1][0])[0],
        "auc": metrics.cumulative_dynamic_auc(y, y, 1 - curves[:, -1], 1.0)[1],
        "brier": metrics.brier_score(y, y, curves[:, -1], 1.0)[1][0],
        "integrated_brier": metrics.integrated_brier_score(y, y, curves, times),
    }
    measured = survival_fit.evaluate(X, y, horizon=1).metrics["estimate"]
    assert measured[list(expected)].to_dict() == pytest.approx(expected, abs=1e-9)
    assert survival_fit.score(X, y) == pytest.approx(expected["harrell"])


def test_censoring_that_depends_on_the_columns_is_allowed_for(survival_fit):
    X, y, time = cohort(20_000, np.random.default_rng(1), lambda X: 1.5 * np.exp(-0.8 * X[:, 1]))
    risk = survival_fit.predict_risk(X, 0.7)
    truth = np.mean(time <= 0.7) / risk.mean()
    measured = survival_fit.evaluate(X, y, horizon=0.7).metrics.loc["observed_over_expected"]
    times, survival = kaplan_meier_estimator(y["event"], y["time"])
    assert (1 - survival[times <= 0.7][-1]) / risk.mean() < measured["low"] < truth < measured["high"]


def test_pipelines_searches_and_peers():
    X, y, _ = cohort(200, np.random.default_rng(0))
    y = Surv.from_arrays(y["event"], y["time"], "status", "days")
    pipeline = make_pipeline(StandardScaler(), km.DoublyRobustSurvival(random_state=0))
    search = GridSearchCV(pipeline, {"doublyrobustsurvival__lam": [0.01, 0.1]}, cv=2).fit(X, y)
    table = km.compare(X, y, {"cox": CoxPHSurvivalAnalysis()}, strategies=["dr"], cv=3, n_jobs=1, random_state=0).table
    assert search.best_score_ > 0.7
    assert table.loc["dr", "integrated_brier"] == pytest.approx(table.loc["cox", "integrated_brier"], rel=0.1)
