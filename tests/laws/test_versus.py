"""Cases of the fifth law: no model beats itself, by any route into `versus`."""

import numpy as np
import pandas as pd
import pytest
from kinds import CONDITIONS, HORIZON, draw, fitted
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import root_mean_squared_error
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier
from sksurv.linear_model import CoxPHSurvivalAnalysis, IPCRidge

import drkm4mc as km

PLAIN = CONDITIONS["plain"]

pytestmark = pytest.mark.filterwarnings("ignore::drkm4mc.FarValueWarning")


@pytest.fixture(scope="module")
def at_a_site():
    fit, _ = fitted("time", PLAIN)
    site = draw("time", PLAIN, 1000, np.random.default_rng(1))
    return fit, site, fit.evaluate(site.X, site.y, horizon=150)


def test_another_models_score_is_no_risk(at_a_site):
    _, site, result = at_a_site
    _, home = fitted("time", PLAIN)
    other = km.cc(home.X, home.y, cv=2, random_state=1)
    with pytest.warns(km.WithheldWarning, match="may be a risk score.*as_risk=True"):
        assert result.versus(other.predict(site.X)).index.tolist() == ["concordance", "harrell", "auc"]
    assert result.versus(other.predict(site.X), as_risk=True).loc["brier", "high"] < 0
    by_column, by_model = result.versus(other.predict_risk(site.X, 150)), result.versus(other)
    np.testing.assert_allclose(by_column.loc[["auc", "brier"]], by_model.loc[["auc", "brier"]])


def test_a_column_that_runs_backwards_or_is_several_is_refused(at_a_site):
    fit, site, result = at_a_site
    with pytest.raises(ValueError, match="backwards"):
        result.versus(fit.predict_survival(site.X, [150]))
    with pytest.raises(ValueError, match="have 2 columns"):
        result.versus(fit.predict_survival(site.X, [100, 150]))
    fit, home = fitted("two classes", PLAIN)
    with pytest.raises(ValueError, match="backwards"):
        fit.evaluate(home.X, home.y).versus(fit.predict_proba(home.X)[:, 0])


def test_a_model_that_predicts_a_time_is_ranked_by_minus_that(at_a_site):
    _, site, result = at_a_site
    _, home = fitted("time", PLAIN)
    assert abs(result.versus(IPCRidge().fit(home.X, home.y)).loc["concordance", "estimate"]) < 0.02
    assert km.validate(site.X, site.y, IPCRidge(), horizon=HORIZON, random_state=0).error > 0.7


def test_decisions_are_compared_as_decisions():
    fit, home = fitted("two classes", PLAIN)
    table = fit.evaluate(home.X, home.y).versus(1 * (home.X["marker"] > 0.5))
    assert table.index.tolist() == ["error", "sensitivity", "specificity", "ppv", "npv"]


def test_a_column_cannot_follow_the_completed_rows():
    fit, home = fitted("two classes", CONDITIONS["weights, gaps, saved"])
    with pytest.warns(km.WithheldWarning, match="Pass that model itself"):
        table = fit.evaluate(home.X, home.y).versus(fit.predict_proba(home.X)[:, 1].round(3))
    assert table["estimate"].isna().all()


@pytest.mark.parametrize("kind", ["two classes", "count", "time"])
def test_a_validation_does_not_differ_from_its_own_estimator(kind):
    fit, home = fitted(kind, CONDITIONS["weights, groups, gaps"])
    template = type(fit)(**fit.get_params() | {"random_state": None})
    options = {"sensitivity": 0.8} if kind == "two classes" else {}
    result = km.validate(home.X, home.y, template, **home.by_row, cv=2, random_state=0, **options)
    for itself in (template, result.estimator, result.estimator.predict(home.X))[: 2 if options else 3]:
        np.testing.assert_allclose(result.versus(itself), 0, atol=1e-9)
    np.testing.assert_allclose(result.versus(fit), 0, atol=1e-9)  # which has another seed


def test_nor_does_that_of_another_librarys():
    _, home = fitted("two classes", PLAIN)
    result = km.validate(home.X, home.y, LogisticRegression(), random_state=0)
    np.testing.assert_allclose(result.versus(LogisticRegression().fit(home.X, home.y)), 0, atol=1e-9)
    elsewhere = draw("two classes", PLAIN, 600, np.random.default_rng(1))
    other = LogisticRegression().fit(elsewhere.X, elsewhere.y)
    with pytest.raises(ValueError, match="same type and settings.*unseen=True"):
        result.versus(other)
    vouched = result.versus(other, unseen=True)
    np.testing.assert_allclose(vouched, result.versus(other.predict_proba(home.X)))
    assert vouched.loc["brier", "estimate"] != 0


def test_nor_from_its_rounded_predictions_or_another_seeds_fit():
    _, home = fitted("two classes", PLAIN)
    result = km.validate(home.X, home.y, RandomForestClassifier(50), random_state=0)
    refitted = make_pipeline(RandomForestClassifier(50, random_state=1)).fit(home.X, home.y)
    np.testing.assert_allclose(result.versus(result.estimator.predict_proba(home.X).round(2)), 0, atol=1e-9)
    for near in (refitted, refitted.predict_proba(home.X)):
        with pytest.raises(ValueError, match="may have been fitted on these rows"):
            result.versus(near)


def test_a_better_model_from_elsewhere_is_never_taken_for_this_one():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5080, 50))
    y = X.sum(axis=1) + 0.1 * rng.normal(size=len(X))
    result = km.validate(X[:80], y[:80], LinearRegression(), random_state=0)
    better = Ridge().fit(X[80:], y[80:])
    with pytest.raises(ValueError, match="nearly those of this model.*unseen=True"):
        result.versus(better)
    own_rmse, its_rmse = result.metrics.loc["rmse", "estimate"], root_mean_squared_error(y[:80], better.predict(X[:80]))
    assert result.versus(better, unseen=True).loc["rmse", "estimate"] == pytest.approx(own_rmse - its_rmse)


def test_two_results_for_a_time_are_compared_under_one_model_of_the_censoring():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.normal(size=1000), "entry": rng.uniform(0, 10, 1000)})
    time, follow_up = rng.exponential(8 * np.exp(-X["age"])), 10.1 - X["entry"]
    y = km.surv(np.minimum(time, follow_up), time <= follow_up)
    cox = make_pipeline(make_column_transformer(("passthrough", ["age"])), CoxPHSurvivalAnalysis())
    with_entry, without = (km.validate(table, y, cox, horizon=5, random_state=0) for table in (X, X[["age"]]))
    assert with_entry.metrics.loc["brier", "estimate"] != without.metrics.loc["brier", "estimate"]
    np.testing.assert_allclose(with_entry.versus(without), 0, atol=1e-9)


def test_paired_intervals_are_wider_for_a_model_whose_fits_vary(monkeypatch):
    _, home = fitted("two classes", PLAIN)

    def widths():
        tree = DecisionTreeClassifier(max_depth=3, max_features=1)
        result = km.validate(home.X, home.y, LogisticRegression(), random_state=0).versus(tree).loc["error"]
        table = km.compare(home.X, home.y, [LogisticRegression(), tree], strategies=[], n_jobs=1, random_state=0).table
        return np.array([result["high"] - result["low"], (table["excess_high"] - table["excess_low"]).iloc[1]])

    with_the_fits = widths()
    monkeypatch.setattr("drkm4mc.assessment.estimation.intervals.FIT_VARIANCE_FACTOR", 0.0)
    assert (with_the_fits > 1.1 * widths()).all()
