"""Continuous outcomes, counts and ordered levels."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn import metrics
from sklearn.linear_model import LinearRegression
from wrong_models import WrongImputer, WrongPropensity

import drkm4mc as km

pytestmark = pytest.mark.filterwarnings("ignore::drkm4mc.GapsMatterWarning", "ignore::drkm4mc.FarValueWarning")


def covered(interval, y):
    return (interval[:, 0] <= y) & (y <= interval[:, 1])


def uneven_noise(n, rng):
    """The first column sets the mean and is often missing. The second sets the noise."""
    full = rng.normal(size=(n, 3))
    y = 100 + 20 * full[:, 0] + np.where(full[:, 1] > 0, 12, 3) * rng.normal(size=n)
    return np.where(rng.random((n, 1)) < [0.2, 0, 0], np.nan, full), y


@pytest.mark.parametrize("future_gaps", ["same", "random"])
def test_intervals_hold_their_level_and_follow_the_noise_and_the_gaps(future_gaps):
    rng = np.random.default_rng(0)
    fit = km.dr(*uneven_noise(2000, rng), future_gaps=future_gaps, random_state=0)
    X, y = uneven_noise(6000, rng)
    interval = fit.predict_interval(X)
    has_gap = np.isnan(X[:, 0])
    kinds = [~has_gap & (X[:, 1] < -0.5), ~has_gap & (X[:, 1] > 0.5), has_gap]
    quiet, noisy, lacking = (np.diff(interval[own]).mean() for own in kinds)
    assert 2 * quiet < noisy < lacking
    assert covered(interval, y).mean() == pytest.approx(0.9, abs=0.03)
    assert covered(interval, y)[has_gap].mean() == pytest.approx(0.9, abs=0.05)
    quantiles = fit.predict_quantiles(X, [0.05, 0.25, 0.5, 0.95])
    np.testing.assert_allclose((y[:, None] < quantiles).mean(axis=0), [0.05, 0.25, 0.5, 0.95], atol=0.03)
    np.testing.assert_allclose(quantiles[:, [0, -1]], interval)


SHAPES = {  # of the noise, each with a mean of 1
    "skewed": lambda rng, n: rng.lognormal(-0.5, 1, n),
    "a heap at zero": lambda rng, n: (rng.random(n) < 0.4) * rng.exponential(2.5, n),
    "heavy tails": lambda rng, n: 1 + rng.standard_t(2.5, n) / 2,
}


@pytest.mark.parametrize("shape", SHAPES)
def test_the_prediction_stays_a_mean(shape):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 3))
    mean = 50 * np.exp(0.6 * X[:, 0])
    y = mean * SHAPES[shape](rng, 6000)
    fit = km.dr(X[:3000], y[:3000], random_state=0)
    predicted = fit.predict(X[3000:])
    assert predicted.mean() == pytest.approx(mean.mean(), rel=0.08)
    assert np.mean((predicted - mean[3000:]) ** 2) < 0.15 * mean.var()
    assert covered(fit.predict_interval(X[3000:]), y[3000:]).mean() == pytest.approx(0.9, abs=0.03)


def test_one_mistyped_outcome_is_refused_and_otherwise_counts_in_full():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 3))
    mean = 120 + 10 * X[:, 0]
    y = mean + 5 * rng.normal(size=400)
    y[7] *= 1000
    with pytest.raises(ValueError, match="Row 7: .*typing error.*keep_extremes=True"):
        km.dr(X, y, random_state=0)
    assert km.dr(X, y, keep_extremes=True, random_state=0).predict(X).mean() == pytest.approx(y.mean(), rel=0.05)


def test_a_count_has_a_positive_mean_and_whole_intervals():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 3))
    mean = 1.2 * np.exp(0.8 * X[:, 0])
    y = rng.poisson(mean * rng.gamma(2, 0.5, 4000))
    fit = km.dr(X[:2000], y[:2000], outcome="count", random_state=0)
    interval = fit.predict_interval(X[2000:])
    assert fit.predict(X[2000:]).mean() == pytest.approx(mean.mean(), rel=0.08)
    assert fit.predict([[-50, 0, 0]]) > 0
    assert (interval % 1 == 0).all()
    assert interval.min() == 0
    assert covered(interval, y[2000:]).mean() == pytest.approx(0.9, abs=0.03)
    with pytest.raises(ValueError, match="whole number from 0"):
        km.dr(X, y - 1, outcome="count")


def test_ordered_levels_share_strength():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4300, 6))
    rank = np.digitize(X[:, :3].sum(axis=1) + rng.logistic(size=4300), [-2.5, -1, 0, 1, 2.5])
    y = pd.Series(pd.Categorical.from_codes(rank, ["none", "trace", "mild", "fair", "bad", "worst"], ordered=True))

    def ranked_probability_score(fit):
        probabilities = pd.DataFrame(fit.predict_proba(X[1200:]), columns=fit.classes_)[y.cat.categories]
        return np.mean((probabilities.cumsum(axis=1).to_numpy()[:, :-1] - (rank[1200:, None] <= np.arange(5))) ** 2)

    def fits(kind):
        return [km.dr(X[part], y[part], outcome=kind, random_state=0) for part in np.split(np.arange(1200), 4)]

    in_order, unordered = fits("auto"), fits("classes")
    assert sum(map(ranked_probability_score, in_order)) < sum(map(ranked_probability_score, unordered))
    ordinal = in_order[0]
    measured = ordinal.evaluate(X[1200:], y[1200:]).metrics.loc["ranked_probability_score", "estimate"]
    assert measured == pytest.approx(ranked_probability_score(ordinal))


def lost_by_outcome(n, rng):
    full = rng.normal(size=(n, 2))
    y = full[:, 0] + 1.5 * full[:, 1] + 1.5 * rng.normal(size=n)
    return np.where((rng.random(n) < expit(0.5 + 0.7 * y))[:, None] | [True, False], full, np.nan), y, full


def test_double_robustness():
    X, y, full = lost_by_outcome(6000, np.random.default_rng(0))

    def error(**models):
        fit = km.dr(X, y, min_propensity=0.02, future_gaps="random", kernel="learnt", cv=3, random_state=0, **models)
        return np.mean((fit.predict(full) - full @ [1, 1.5]) ** 2)

    both_wrong = error(imputer=WrongImputer(), propensity=WrongPropensity())
    assert both_wrong > 0.1
    assert max(error(imputer=WrongImputer()), error(propensity=WrongPropensity())) < both_wrong / 4


def curved_relation(n, rng):
    """A linear imputer is far off here, and plain signed least squares explodes."""
    first, second = rng.normal(size=(2, n))
    y = 2 * second + rng.normal(size=n)
    full = np.column_stack([first, first**2 - 1 + second / 2])
    is_seen = rng.random(n) < expit(0.3 + 0.5 * y + 0.3 * first)
    return np.where(is_seen[:, None] | [True, False], full, np.nan), y, full


@pytest.mark.parametrize("seed", range(6))
def test_no_seed_explodes(seed):
    rng = np.random.default_rng(seed)
    (X, y, _), (_, y_new, new) = curved_relation(500, rng), curved_relation(3000, rng)
    fit = km.dr(X, y, imputer="regression", future_gaps="random", random_state=seed)
    assert np.mean((fit.predict(new) - y_new) ** 2) < 2  # the noise is 1, and the mean's error 5


def test_the_measures_equal_scikit_learns():
    rng = np.random.default_rng(0)
    fit = km.dr(*uneven_noise(300, rng), random_state=0)
    X, y = uneven_noise(300, rng)
    weight = rng.uniform(1, 3, 300)
    predicted = fit.predict(X)
    expected = {
        "rmse": metrics.root_mean_squared_error(y, predicted, sample_weight=weight),
        "mae": metrics.mean_absolute_error(y, predicted, sample_weight=weight),
        "r2": metrics.r2_score(y, predicted, sample_weight=weight),
        "calibration_slope": LinearRegression().fit(predicted[:, None], y, weight).coef_[0],
        "coverage": np.average(covered(fit.predict_interval(X), y), weights=weight),
    }
    observed = fit.evaluate(X, y, sample_weight=weight).metrics["observed"]
    assert observed[list(expected)].to_dict() == pytest.approx(expected)


def test_the_figures_for_complete_rows_are_those_of_the_complete_rows():
    rng = np.random.default_rng(0)
    fit = km.dr(*lost_by_outcome(1000, rng)[:2], random_state=0)
    X, y, full = lost_by_outcome(4000, rng)
    rmse = fit.evaluate(X, y).metrics.loc["rmse"]
    truth = metrics.root_mean_squared_error(y, fit.predict(full))
    assert rmse["low"] < truth < rmse["high"] < rmse["observed_low"]


@pytest.mark.parametrize(
    ("misuse", "words"),
    [
        (lambda X, y: km.dr(X, y, kernel="rbf"), "kernel='rbf' is for classes alone"),
        (lambda X, y: km.dr(X, y, class_weight="balanced"), "class_weight='balanced' is for classes alone"),
        (lambda X, y: km.validate(X, y, threshold=0.3), "threshold is for classes or a time"),
        (lambda X, y: km.validate(X, y, horizon=3), "horizon is for a time to an event"),
        (lambda X, y: km.dr(X, y).predict_proba(X), "predict_proba is for classes alone"),
        (lambda X, y: km.dr(X, y).predict_interval(X, 90), "between 0 and 1"),
        (lambda X, y: km.dr(X, np.append(y[1:], np.inf)), "finite"),
    ],
)
def test_what_does_not_apply_is_named(misuse, words):
    with pytest.raises((ValueError, AttributeError), match=words):
        misuse(*uneven_noise(80, np.random.default_rng(0)))


def test_few_rows_still_show_which_columns_matter():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 5))
    relevance = km.dr(X, 2 * X[:, 0] + X[:, 1] + rng.normal(size=100), random_state=0).relevance_
    np.testing.assert_allclose(relevance, [0.8, 0.2, 0, 0, 0], atol=0.12)
