"""Cases of the second law: the censoring weights stand for everyone, or the figures are withheld."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import drkm4mc as km

CASES = Path(__file__).parents[1] / "fixtures" / "cases"
AT_THE_HORIZON = ["auc", "brier", "integrated_brier", "observed_over_expected", "calibration_intercept"]

pytestmark = pytest.mark.filterwarnings("ignore::drkm4mc.FarValueWarning")


def registry(n, rng, trend=0.0):
    """Entry over ten years, and one closing date. Also the outcome had everyone been followed to the end."""
    entry = rng.uniform(0, 10, n)
    X = pd.DataFrame({"age": rng.normal(size=n), "stage": rng.normal(size=n), "year": 2000 + np.floor(entry)})
    time = rng.exponential(10 * np.exp(trend * (entry - 5) - 0.8 * X["age"] - 0.4 * X["stage"]))
    return X, km.surv(np.minimum(time, 10 - entry), time <= 10 - entry), km.surv(time, np.ones(n, bool))


@pytest.fixture(scope="module")
def fit():
    return km.dr(*registry(2000, np.random.default_rng(0))[:2], random_state=0)


@pytest.mark.parametrize("late", ["entrants", "site"])
def test_rows_that_cannot_reach_the_horizon_are_still_counted(fit, late):
    X, y, uncensored = registry(8000, np.random.default_rng(1))
    if late == "site":
        closing = np.where(X["year"] > 2005, np.random.default_rng(2).uniform(1, 5, len(X)), 12)
        y = km.surv(np.minimum(uncensored["time"], closing), uncensored["time"] <= closing)
    result = fit.evaluate(X, y, horizon=8)
    measured, truth = result.metrics.loc[AT_THE_HORIZON], fit.evaluate(X, uncensored, horizon=8).metrics["estimate"]
    assert truth[AT_THE_HORIZON].between(measured["low"], measured["high"]).all()
    assert "same prognosis" in str(result)

    act_on_all = next(
        line for line in km.plot_decision_curve(result, Figure().subplots()).lines if "all" in line.get_label()
    )
    observed = measured.loc["observed_over_expected", "estimate"] * fit.predict_risk(X, 8).mean()
    threshold, benefit = act_on_all.get_xydata()[0]
    assert benefit * (1 - threshold) + threshold == pytest.approx(observed)


def test_the_figures_are_withheld_where_no_row_of_a_prognosis_reaches_the_horizon(fit, tmp_path):
    X, y, _ = registry(3000, np.random.default_rng(1), trend=0.6)
    result = fit.evaluate(X, y, horizon=5)
    assert result.metrics.index.tolist() == ["concordance", "harrell"]
    assert "an earlier horizon" in result.undefined["brier"]
    result.report(tmp_path / "page.html")
    assert "an earlier horizon" in (tmp_path / "page.html").read_text("utf-8")
    for withheld in (lambda: km.plot_calibration(result), lambda: fit.importance(X, y, horizon=5)):
        with pytest.raises(ValueError, match="an earlier horizon"):
            withheld()
    assert "brier" in fit.evaluate(X, y).metrics.index


def test_the_concordance_stops_where_few_rows_stand_for_the_late_entrants():
    rng = np.random.default_rng(0)
    fit = km.dr(*registry(2000, rng, trend=0.4)[:2], random_state=0)
    errors = []
    for _ in range(20):
        X, y, uncensored = registry(1000, rng, trend=0.4)
        result = fit.evaluate(X, y)
        reach = float(re.search(r"events up to time (\S+)\.\n", str(result))[1].replace(",", ""))
        time, risk = uncensored["time"], fit.predict(X)
        is_pair = (time[:, None] < time) & (time[:, None] <= reach)
        errors.append(result.metrics.loc["concordance", "estimate"] - (risk[:, None] > risk)[is_pair].mean())
    assert abs(np.mean(errors)) < 3 * np.std(errors) / np.sqrt(20)


@pytest.mark.parametrize("seed", range(4))
def test_a_useless_year_beside_a_few_stages_withholds_nothing(fit, seed):
    rng = np.random.default_rng(seed)
    X, _, _ = registry(2000, rng)
    X = X.assign(age=0.0, stage=rng.integers(3, size=2000))
    time, closing = rng.exponential(15 * np.exp(-0.7 * X["stage"])), 2010 - X["year"] - rng.random(2000)
    ratio = fit.evaluate(X, km.surv(np.minimum(time, closing), time <= closing), horizon=8).metrics.loc[
        "observed_over_expected"
    ]
    assert ratio["estimate"] == pytest.approx(np.mean(time <= 8) / fit.predict_risk(X, 8).mean(), rel=0.08)


def test_a_row_that_is_censored_at_the_horizon_is_known_there():
    X = pd.read_csv(CASES / "one_year.csv")
    days, dead = X.pop("days"), X.pop("dead")
    fit = km.dr(X, km.surv(days, dead), random_state=0)
    brier = fit.evaluate(X, km.surv(days, dead), horizon=365).metrics.loc["brier", "observed"]
    assert brier == pytest.approx(np.mean((fit.predict_risk(X, 365) - dead) ** 2))
