"""A small change in a table makes a small change in its model. Each threshold is tried from both sides."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import skew

import drkm4mc as km
from drkm4mc.learners.default import problem

pytestmark = pytest.mark.filterwarnings("ignore::drkm4mc.GapsMatterWarning", "ignore::drkm4mc.TableWarning")


def coded_effects(n, seed):
    """Fifty integer codes have effects of their own, which only trees can follow."""
    rng = np.random.default_rng(seed)
    code, dose = rng.integers(50, size=n), rng.normal(size=n)
    truth = expit(2 * np.random.default_rng(0).normal(size=50)[code] + dose)
    return pd.DataFrame({"code": code, "dose": dose}), rng.random(n) < truth, truth


def with_doses_seen(X, y, in_controls):
    return X.assign(dose=X["dose"].where(np.random.default_rng(9).random(len(y)) < np.where(y, 0.85, in_controls)))


@pytest.mark.parametrize("in_controls", [0.7, 0.55, 0.3])
def test_the_papers_estimand_keeps_the_trees_however_far_gaps_depend_on_the_label(in_controls):
    (X, y, _), (new, _, truth) = coded_effects(4000, 1), coded_effects(4000, 2)
    fit = km.dr(with_doses_seen(X, y, in_controls), y, future_gaps="random", random_state=0)
    errors = fit.predict_proba(new)[:, 1] - truth
    assert np.abs(errors).mean() < 0.1  # the kernel alone has 0.14
    assert abs(errors.mean()) < 0.02
    assert fit.summary().tree_share > 0.5 < fit.model_.rule.if_complete.forest_weight


def test_the_seed_does_not_choose_the_estimand():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(1000, 2)), columns=["age", "dose"])
    y = rng.random(1000) < expit(X["age"] + X["dose"])
    taken = set()
    for in_controls in (0.7, 0.6, 0.5, 0.4):
        fits = [km.dr(with_doses_seen(X, y, in_controls), y, cv=2, random_state=seed) for seed in range(3)]
        assert len({(fit.future_gaps_, fit.summary().questions.distance) for fit in fits}) == 1
        taken.add(fits[0].future_gaps_)
    assert taken == {"same", "random"}


def root_mean_squared_error(fit, X, y):
    return np.sqrt(np.mean((fit.predict(X) - y) ** 2))


def test_one_more_level_than_can_have_indicators_costs_little():
    def error(n_levels):
        rng = np.random.default_rng(0)
        level, dose = np.arange(9000) % n_levels, rng.normal(size=9000)
        X = pd.DataFrame({"site": [f"site {number}" for number in level], "dose": dose})
        y = rng.normal(size=201)[level] + 3 * dose + 0.5 * rng.normal(size=9000)
        fit = km.dr(X[:4000], y[:4000], random_state=0)
        assert bool(fit.model_.schema.level_means) == (n_levels == 201)
        return root_mean_squared_error(fit, X[4000:], y[4000:])

    assert error(201) < 1.03 * error(200) < 0.56


def test_two_large_categories_are_each_adjusted_for_the_other():
    rng = np.random.default_rng(0)
    rater, item = rng.integers(300, size=(2, 12_000))
    X = pd.DataFrame({"rater": [f"r {number}" for number in rater], "item": [f"i {number}" for number in item]})
    y = 3 * rng.normal(size=300)[rater] + rng.normal(size=300)[item] + 0.5 * rng.normal(size=12_000)
    assert root_mean_squared_error(km.dr(X[:8000], y[:8000], random_state=0), X[8000:], y[8000:]) < 0.58


def test_a_straight_line_is_straight_to_the_ends_of_its_range():
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 10, size=(1000, 2))
    fit = km.dr(X, 2 * X[:, 0] + np.sin(X[:, 1]) + rng.normal(size=1000), random_state=0)
    along = np.linspace(0, 10, 11)
    effect = np.array([fit.predict(np.column_stack([np.full(1000, x), X[:, 1]])).mean() for x in along])
    assert effect[-1] - effect[0] == pytest.approx(20, rel=0.03)
    np.testing.assert_allclose(effect - effect.mean(), 2 * along - 10, atol=0.35)


def test_beyond_its_range_a_model_follows_the_trend_or_warns():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"year": rng.integers(2015, 2021, 1200), "age": rng.normal(size=1200)})
    fit = km.dr(
        X, 100 + 5 * (X["year"] - 2015) + X["age"] + rng.normal(size=1200), outcome="continuous", random_state=0
    )
    warned = []
    for year in range(2005, 2031):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            (predicted,) = fit.predict(pd.DataFrame({"year": [year], "age": [0.0]}))
        if any(warning.category is km.FarValueWarning for warning in caught):
            warned.append(year)
        else:
            assert predicted == pytest.approx(100 + 5 * (year - 2015), abs=2)
    assert not set(range(2015, 2022)) & set(warned)


def test_collinear_channels_get_the_line():
    rng = np.random.default_rng(0)
    shapes = np.cos(np.outer(np.arange(6), np.linspace(0, np.pi, 60)))
    amounts = rng.normal(size=(1150, 6))
    X = np.exp(amounts[:, :1]) + amounts @ (shapes * 0.2 ** np.arange(1, 7)[:, None])
    y = 3 * amounts[:, 3] + 0.3 * rng.normal(size=1150)
    stacked, alone = (km.dr(X[:150], y[:150], kernel=kernel, random_state=0) for kernel in ("auto", "learnt"))
    assert stacked.summary().line_share > 0.5
    assert f"linear model {stacked.summary().line_share:.0%}" in str(stacked.summary())
    errors = [np.median(np.abs(fit.predict(X[150:]) - y[150:])) for fit in (stacked, alone)]
    assert errors[0] < errors[1] / 2


def brier_score(n_rows, n_columns=4):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(8000, n_columns))
    y = rng.random(8000) < expit(X[:, 0] + X[:, 1] * X[:, 2])
    fit = km.dr(X[:n_rows], y[:n_rows], random_state=0)
    return np.mean((fit.predict_proba(X[3000:])[:, 1] - y[3000:]) ** 2)


def test_one_row_more_than_the_folds_take_costs_little(monkeypatch):
    monkeypatch.setattr(problem, "LEARNT_SEARCH_ROWS", 2000)
    assert brier_score(2001) == pytest.approx(brier_score(2000), rel=0.03)


def test_one_row_fewer_than_there_are_columns_costs_little():
    assert brier_score(59, n_columns=60) == pytest.approx(brier_score(60, n_columns=60), rel=0.03)


def error_of_a_number(n_rows=600, n_columns=4, n_gaps=0, n_patterned=0):
    """`n_gaps` training rows lack the second column, and the next `n_patterned` the third. Some new rows lack each."""
    errors = []
    for seed in range(3):
        rng = np.random.default_rng(seed)
        X = (rng.normal(size=(3000, 110)) + rng.normal(size=(3000, 1)))[:, :n_columns]
        y = X[:, 0] + np.sin(X[:, 1]) + X[:, 2] / 2 + np.random.default_rng(seed + 9).normal(size=3000)
        X[:n_gaps, 1] = X[n_gaps : n_gaps + n_patterned, 2] = X[1000::4, 1] = X[1001::4, 2] = np.nan
        fit = km.dr(X[:n_rows], y[:n_rows], future_gaps="random" if n_gaps > 5 else "auto", cv=3, random_state=seed)
        errors.append(np.mean((fit.predict(X[1000:]) - y[1000:]) ** 2))
    return np.mean(errors)


@pytest.mark.filterwarnings("ignore::drkm4mc.FarValueWarning")
@pytest.mark.parametrize(
    ("size", "last", "others"),
    [
        pytest.param("n_rows", 799, {"n_gaps": 500}, id="fewer copies in a fold"),
        pytest.param("n_columns", 80, {}, id="no steps"),
        pytest.param("n_columns", 99, {"n_gaps": 100}, id="factors in the imputer"),
        pytest.param("n_gaps", 4, {}, id="a flag"),
        pytest.param("n_patterned", 24, {"n_gaps": 150}, id="a pattern's own propensity model"),
    ],
)
def test_one_more_costs_little(size, last, others):
    before, after = (error_of_a_number(**{size: value}, **others) for value in (last, last + 1))
    assert after == pytest.approx(before, rel=0.03)


@pytest.mark.filterwarnings("ignore::drkm4mc.FarValueWarning")
def test_the_weights_start_to_count_at_little_cost(monkeypatch):
    """Five rows are complete, which is just enough for a propensity model."""
    weighted = error_of_a_number(n_gaps=595)
    monkeypatch.setattr("drkm4mc.learners.default.fitting.HANDFUL", 6)
    assert error_of_a_number(n_gaps=595) == pytest.approx(weighted, rel=0.03)


def test_the_log_link_takes_over_at_little_cost(monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5000, 3))
    y = np.exp(X[:, 0] / 3 + X[:, 1] / 4) * rng.gamma(4, size=5000)
    errors = {}
    for beyond in (-0.01, 0.01):
        monkeypatch.setattr("drkm4mc.outcomes.numbers.LOG_LINK_SKEW", skew(y[:1000]) + beyond)
        fit = km.dr(X[:1000], y[:1000], random_state=0)
        errors[fit.summary().loss] = np.mean((fit.predict(X[1000:]) - y[1000:]) ** 2)
    assert errors["Poisson"] == pytest.approx(errors["quadratic"], rel=0.03)


def test_a_wrong_imputer_loses_its_say_and_a_right_one_keeps_it():
    rng = np.random.default_rng(0)
    first, second = rng.normal(size=(2, 8000))
    y = 2 * second + rng.normal(size=8000)
    is_seen = rng.logistic(size=8000) < 0.3 + 0.5 * y + 0.3 * first

    def fitted(bend):
        full = np.column_stack([first, bend * (first**2 - 1) + second / 2])
        gappy = np.where(is_seen[:, None] | [True, False], full, np.nan)
        fit = km.dr(gappy[:3000], y[:3000], imputer="regression", future_gaps="random", random_state=0)
        assert root_mean_squared_error(fit, full[3000:], y[3000:]) < 1.1
        return fit.summary()

    wrong, right = fitted(bend=1), fitted(bend=0)
    assert wrong.imputed_share < 0.2
    assert "a right propensity model" in wrong.assumption
    assert right.imputed_share == 1


@pytest.mark.parametrize("n_parents", [450, 225, 150], ids=["a name", "nested", "nested in indicators"])
def test_overlapping_large_categories_do_not_leak_the_outcome(n_parents):
    rng = np.random.default_rng(0)
    level = rng.integers(450, size=8000)
    X = pd.DataFrame({"code": [f"c {number}" for number in level], "age": rng.normal(size=8000)})
    X["parent"] = [f"p {number}" for number in level % n_parents]
    y = 0.7 * rng.normal(size=450)[level] + X["age"] + rng.normal(size=8000)
    fit = km.dr(X[:3000], y[:3000], random_state=0)
    assert fit.summary().scores.rmse == pytest.approx(root_mean_squared_error(fit, X[3000:], y[3000:]), rel=0.05)


@pytest.mark.filterwarnings("ignore::drkm4mc.FarValueWarning")
def test_a_count_does_not_explode_in_a_columns_long_tail():
    for seed in range(10):
        rng = np.random.default_rng(seed)
        X = rng.lognormal(0, 1.3, size=(3150, 2))
        fit = km.dr(X[:150], rng.poisson(1 + X[:150, 0]), outcome="count", random_state=0)
        assert (fit.predict(X[150:]) / (1 + X[150:, 0])).max() < 5


def test_a_code_at_one_end_of_a_column_does_not_silence_the_warning_at_the_other():
    rng = np.random.default_rng(0)
    X = np.where(rng.random((1000, 1)) < 0.02, -999, rng.normal(size=(1000, 1)))
    fit = km.dr(X, X[:, 0].clip(-3) + rng.normal(size=1000), cv=2, random_state=0)
    with pytest.warns(km.FarValueWarning):
        fit.predict([[10.0]])


def test_the_trees_do_not_flatter_the_summary_of_noise():
    def auc(seed):
        X = np.random.default_rng(seed).normal(size=(80, 30))
        return km.dr(X, np.arange(80) % 2, random_state=seed).summary().scores.auc

    assert np.mean(list(map(auc, range(30)))) < 0.54  # its standard error is 0.017


def test_a_number_under_strong_selection_gets_the_papers_estimand():
    rng = np.random.default_rng(0)
    full = rng.normal(size=(2000, 3))
    y = full.sum(axis=1) + 1.5 * rng.normal(size=2000)
    is_seen = rng.random(2000) < expit(4 * (pd.Series(y).rank(pct=True).to_numpy() - 0.5))
    fit = km.dr(np.where(is_seen[:, None] | [True, True, False], full, np.nan), y, random_state=0)
    assert fit.future_gaps_ == "random"
    assert abs(fit.predict(full).mean() - y.mean()) < 0.05 * y.std()


@pytest.mark.parametrize("is_count", [False, True])
def test_in_a_long_tail_a_model_with_a_link_follows_the_trend_or_warns(is_count):
    rng = np.random.default_rng(0)
    X = rng.lognormal(size=(3000, 1))
    y = rng.poisson(np.exp(0.1 * X[:, 0])) if is_count else rng.random(3000) < expit(0.12 * X[:, 0] - 3)
    fit = km.dr(X, y, outcome="count" if is_count else "classes", random_state=0)
    unwarned = []
    for x in range(15, 60, 3):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            (predicted,) = fit.predict([[x]]) if is_count else fit.predict_proba([[x]])[:, 1]
        unwarned += [] if caught else [predicted]
    assert len(unwarned) > 2
    assert (np.divide(unwarned[1:], unwarned[:-1]) > 1.05).all()


@pytest.mark.parametrize(("n_levels", "n_rows"), [(200, 6), (201, 6), (400, 5)])
def test_levels_of_a_handful_of_rows_are_learnt_and_rightly_judged(n_levels, n_rows):
    rng = np.random.default_rng(0)
    level, dose = np.arange(n_levels * n_rows) % n_levels, rng.normal(size=n_levels * n_rows)
    X = pd.DataFrame({"site": [f"site {number}" for number in level], "dose": dose})
    y, again = rng.normal(size=n_levels)[level] + dose + 0.5 * rng.normal(size=(2, len(X)))
    fit = km.dr(X, y, random_state=0)
    assert max(root_mean_squared_error(fit, X, again), fit.summary().scores.rmse) < 0.6  # ridge regression has 0.54


def test_a_large_category_does_not_flatter_the_summary_of_noise():
    def auc(seed):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame({"code": [f"c {number}" for number in rng.integers(250, size=2400)]})
        return (
            km.dr(X.assign(age=rng.normal(size=2400)), rng.integers(2, size=2400), random_state=0).summary().scores.auc
        )

    assert np.mean(list(map(auc, range(10)))) < 0.515  # its standard error is 0.005


@pytest.mark.filterwarnings("ignore::drkm4mc.FarValueWarning")
def test_a_column_that_few_rows_observe_does_no_harm():
    def brier_score(n_observed):
        scores = []
        for seed in range(8):
            rng = np.random.default_rng(seed)
            X = 0.8 * rng.normal(size=(2600, 6)) + 0.6 * rng.normal(size=(2600, 1))
            risk = expit(X[:, 0] + 0.7 * (X[:, 1] - X[:, 2]))
            X[n_observed:600, 1] = np.nan
            fit = km.dr(X[:600], rng.random(600) < risk[:600], cv=3, random_state=0)
            scores.append(np.mean((fit.predict_proba(X[600:])[:, 1] - risk[600:]) ** 2 + (risk * (1 - risk))[600:]))
        return np.mean(scores)

    assert brier_score(7) < 1.03 * brier_score(4)  # with four, the column is left out
    assert brier_score(20) == pytest.approx(brier_score(19), rel=0.03)
