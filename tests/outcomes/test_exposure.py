"""Counts and amounts with an exposure, against closed forms."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import mean_poisson_deviance
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from wrong_models import WrongImputer

import drkm4mc as km

pytestmark = pytest.mark.filterwarnings("ignore::drkm4mc.GapsMatterWarning", "ignore::drkm4mc.FarValueWarning")


def policies(n, rng, factor=1.0, is_amount=False):
    """The old are insured for longer, and exposures span a hundredfold. Also the true means."""
    X = pd.DataFrame(rng.normal(size=(n, 2)), columns=["age", "power"])
    X["years"] = np.exp(X["age"] / 2 + rng.uniform(-1, 2.5, n))
    mean = factor * (X["years"] * np.exp(0.6 * X["power"] - 0.3 * X["age"])).to_numpy()
    claims = rng.poisson(mean)
    return X, rng.gamma(2 * claims, 0.5) if is_amount else claims, mean


@pytest.fixture(scope="module")
def fit():
    rng = np.random.default_rng(0)
    X, y, _ = policies(3000, rng)
    return km.dr(X.assign(power=X["power"].mask(rng.random(3000) < 0.2)), y, exposure="years", random_state=0)


@pytest.fixture(scope="module")
def new():
    return policies(4000, np.random.default_rng(1))


def test_the_mean_is_right_and_proportional_to_the_exposure(fit, new):
    X, _, mean = new
    assert fit.summary().outcome == "count"
    assert np.median(np.abs(fit.predict(X) / mean - 1)) < 0.04
    X = X[:300].assign(power=X["power"].mask(X.index % 3 == 0), age=X["age"].mask(X.index % 5 == 0))
    for future_gaps in ("same", "random"):
        for factor in (2, 1000, 0.01):
            scaled = fit.predict(X.assign(years=factor * X["years"]), future_gaps=future_gaps)
            np.testing.assert_allclose(scaled, factor * fit.predict(X, future_gaps=future_gaps))


@pytest.mark.parametrize("method", [km.dr, km.wcc, km.cc])
def test_without_a_useful_column_the_rate_is_the_total_over_the_exposure(method):
    X, y, _ = policies(500, np.random.default_rng(0))
    fit = method(X[["years"]].to_numpy(), y, exposure=0, random_state=0)
    assert fit.predict([[1.0]])[0] == pytest.approx(y.sum() / X["years"].sum())


@pytest.mark.parametrize("is_amount", [False, True])
def test_intervals_hold_at_short_and_long_exposures(is_amount):
    rng = np.random.default_rng(0)
    (X, y, _), (new, truth, _) = (policies(n, rng, is_amount=is_amount) for n in (3000, 9000))
    low, high = km.dr(X, y, exposure="years", cv=3, random_state=0).predict_interval(new).T
    coverage = pd.Series((low <= truth) & (truth <= high)).groupby(pd.qcut(new["years"], 3), observed=True).mean()
    assert coverage.between(0.88, 0.97).all()  # an interval of whole numbers near 0 cannot hold as few as 90%


@pytest.mark.parametrize("is_amount", [False, True])
def test_the_intervals_of_a_rare_outcome_follow_a_long_exposure(is_amount):
    rng = np.random.default_rng(3)

    def claims(X):
        counts = rng.poisson(0.05 * X["years"] * np.exp(0.3 * X["age"]))
        return rng.gamma(2 * counts, 500) if is_amount else counts

    X = pd.DataFrame({"age": rng.normal(size=2500), "years": rng.lognormal(0, 1.5, 2500)})
    fit = km.dr(X, claims(X), exposure="years", keep_extremes=True, random_state=0)
    for years in (10, 40, 150):
        new = X.assign(years=years)
        (low, high), truth = fit.predict_interval(new).T, claims(new)
        assert 0.8 < np.mean((low <= truth) & (truth <= high)) < 0.98  # the rate itself rests on some 350 claims


def test_an_exposure_in_another_unit_is_noticed(fit, new):
    with pytest.raises(ValueError, match="another unit.*same_unit=True"):
        fit.recalibrate(new[0].assign(years=12 * new[0]["years"]), new[1])


def test_a_squared_error_below_zero_is_withheld():
    rng = np.random.default_rng(0)

    def draw():
        X = pd.DataFrame({"age": rng.normal(size=1500), "years": rng.lognormal(0, 1.3, 1500)})
        return X.assign(age=X["age"].mask(rng.random(1500) < 0.35)), rng.poisson(4 * X["years"] * np.exp(X["age"] / 2))

    fit = km.dr(*draw(), exposure="years", keep_extremes=True, cv=2, random_state=0)
    results = [fit.evaluate(*draw(), keep_extremes=True) for _ in range(20)]
    assert any("squared error negative" in (result.withheld or "") for result in results)
    assert all(result.error > 0 for result in results if not result.withheld)


def test_the_measures_allow_for_it(fit, new, tmp_path):
    X, y, _ = new
    result = fit.evaluate(X, y)
    predicted, one_rate = fit.predict(X), X["years"] * y.sum() / X["years"].sum()
    expected = {
        "poisson_deviance": mean_poisson_deviance(y, predicted),
        "baseline_rmse": np.sqrt(np.mean((y - one_rate) ** 2)),
        "r2": 1 - np.sum((y - predicted) ** 2) / np.sum((y - one_rate) ** 2),
        "calibration_slope": np.polyfit(predicted / X["years"], y / X["years"], 1, w=np.sqrt(X["years"]))[0],
    }
    assert result.metrics["estimate"][list(expected)].to_dict() == pytest.approx(expected)
    assert fit.importance(X, y).index.tolist() == ["power", "age"]
    result.report(tmp_path / "report.html", by=X["age"] > 0)


def test_explanations_are_of_the_rows_own_mean(fit, new):
    X = new[0][:6].assign(power=[np.nan, 0, 1] * 2)
    np.testing.assert_allclose(fit.contributions(X).sum(axis=1), fit.predict(X))
    assert fit.contributions(X)["baseline"].nunique() == 1
    np.testing.assert_allclose(fit.explain_gaps(X)["prediction"], fit.predict(X))
    assert "rate for each unit of 'years'" in km.plot_effect(fit, "age").get_ylabel()


def test_recalibration_keeps_the_sites_total(fit):
    X, y, mean = policies(1000, np.random.default_rng(2), factor=2)
    updated = fit.recalibrate(X, y)
    assert updated.predict(X).sum() == pytest.approx(y.sum())
    assert np.median(np.abs(updated.predict(X) / mean - 1)) < 0.05


def test_double_robustness():
    rng = np.random.default_rng(0)
    full, y, mean = policies(5000, rng)
    X = full.assign(power=full["power"].where(rng.random(5000) < expit(0.5 - np.arcsinh((y - full["years"]) / 3))))

    def bias(method, **options):
        return abs(method(X, y, exposure="years", cv=3, random_state=0, **options).predict(full).sum() / mean.sum() - 1)

    assert bias(km.cc) > 0.1
    assert max(bias(km.dr), bias(km.dr, imputer=WrongImputer(), future_gaps="random")) < 0.05


def test_whatever_refits_carries_it(new, tmp_path):
    X, y = new[0][:300].assign(power=new[0]["power"].mask(new[0].index % 4 == 0)), new[1][:300]
    ours = km.DoublyRobustRegressor(cv=2, outcome="count")
    options = {"cv": 2, "random_state": 0}
    by_option = km.validate(X, y, ours, exposure="years", **options)
    in_pipeline = make_pipeline(FunctionTransformer(), ours.set_params(exposure="years"))
    assert by_option.metrics.loc["r2", "estimate"] > 0.5
    pd.testing.assert_frame_equal(
        km.validate(X, y, in_pipeline, **options).metrics, by_option.metrics, atol=0.1, rtol=0.1
    )
    by_option.report(tmp_path / "report.html")
    assert "never observed" not in (tmp_path / "report.html").read_text()
    assert km.compare(X, y, exposure="years", n_jobs=1, **options).table["observed_r2"].min() > 0.4
    assert km.sensitivity(X, y, "power", [0, 1], estimator=ours, random_state=0)[
        "mean_with_gaps"
    ].is_monotonic_increasing


@pytest.mark.parametrize(("value", "fault"), [(0, "zero"), (-1, "negative"), (np.nan, "missing")])
def test_an_exposure_that_is_not_positive_is_refused_by_its_row(fit, new, value, fault):
    X, y = new[0][100:200].copy(), new[1][100:200]
    X.loc[107, "years"] = value
    for use in (lambda: km.dr(X, y, exposure="years"), lambda: fit.predict(X), lambda: fit.evaluate(X, y)):
        with pytest.raises(ValueError, match=f"'years' is {fault} in 1 rows, first in row 107"):
            use()


def test_other_uses_are_refused(new):
    X, y, _ = new
    for outcome, options, words in (
        (y, {"exposure": X["years"]}, "the name of a column of X, not its values"),
        (y, {"exposure": "yrs"}, "names no column"),
        (y > 0, {"exposure": "years", "outcome": "classes"}, "for a count or an amount alone"),
        (y - 0.5, {"exposure": "years"}, "Row .*is negative"),
    ):
        with pytest.raises(ValueError, match=words):
            km.dr(X, outcome, **options)
