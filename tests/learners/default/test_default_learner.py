"""Plain dr() on tables where a classifier can fail in silence."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

import drkm4mc as km


def labelled(X, log_odds, rng):
    return pd.DataFrame(X).add_prefix("x"), (rng.random(len(X)) < expit(log_odds)).astype(int), expit(log_odds)


def risk(fit, X):
    return fit.predict_proba(X)[:, 1]


def linear(n, seed, intercept=0.0, n_columns=4):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, n_columns))
    return labelled(X, intercept + 1.5 * X[:, 0] + X[:, 1], rng)


def with_gaps(X, rate=0.1):
    return X.mask(np.random.default_rng(5).random(X.shape) < rate)


def test_useless_columns_get_little_weight():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2600, 42))
    X, y, _ = labelled(X, 4 * (X[:, 0] ** 2 - X[:, 1] ** 2) + 1, rng)
    fit = km.dr(with_gaps(X[:600], 0.05), y[:600], random_state=0)
    assert fit.score(X[600:], y[600:]) > 0.82
    assert fit.relevance_[["x0", "x1"]].min() > 10 * fit.relevance_.drop(["x0", "x1"]).median()
    assert fit.relevance_.sum() == pytest.approx(1)


def test_one_typing_error_changes_little():
    X, y, truth = linear(500, 0)
    mistyped = X.copy()
    mistyped.loc[0, "x0"] = 1e6
    assert np.abs(risk(km.dr(mistyped, y, random_state=0), X) - truth).mean() < 0.06


def test_a_rare_outcome_is_calibrated():
    X, y, truth = linear(8000, 0, intercept=-4.4)
    predicted = risk(km.dr(with_gaps(X[:2500]), y[:2500], random_state=0), X)
    assert 0.8 < np.polyfit(logit(predicted), logit(truth), 1)[0] < 1.25
    assert predicted[truth < np.quantile(truth, 0.2)].mean() < 0.005


def test_noise_is_not_mistaken_for_signal_out_of_fold():
    """Weights learnt from all the rows would pick out the columns that match the held-out labels by chance."""
    rng = np.random.default_rng(0)
    tables = [(rng.normal(size=(120, 60)), np.arange(120) % 2) for _ in range(4)]
    assert np.mean([km.dr(X, y, random_state=0).summary().cv_error for X, y in tables]) > 0.44


def test_gaps_that_say_nothing_raise_no_warning():
    X, y, _ = linear(800, 0)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert not km.dr(with_gaps(X), y, random_state=0).summary().questions.differ


@pytest.mark.parametrize("method", [km.cc, km.wcc])
def test_cc_and_wcc_learn_their_function_from_complete_rows_alone(method):
    X, y, _ = linear(400, 0)
    gappy = X.assign(x3=X["x3"].mask(np.arange(400) % 3 == 0))
    altered = gappy.copy()
    altered.loc[gappy["x3"].isna(), "x0"] *= -3
    known = {"propensity": np.full(400, 2 / 3), "lam": 0.003} if method is km.wcc else {}
    first, second = (risk(method(table, y, random_state=0, **known), X) for table in (gappy, altered))
    np.testing.assert_allclose(first, second, atol=1e-9)


@pytest.mark.filterwarnings("ignore::drkm4mc.GapsMatterWarning")
def test_the_correction_mends_a_wrong_imputer():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(13_000, 2))
    y = np.where(rng.random(13_000) < expit(4 * x[:, 1]), 1, -1)
    full = np.column_stack([x[:, 0], x[:, 0] ** 2 - 1 + x[:, 1] / 2])
    gappy = full.copy()
    gappy[rng.random(13_000) > expit(-0.3 + 0.9 * x[:, 0] * y + 0.4 * y), 1] = np.nan

    def error(X, **options):
        return 1 - km.dr(X[:3000], y[:3000], random_state=0, **options).score(full[3000:], y[3000:])

    best = error(full)
    assert error(gappy) < best + 0.02
    assert error(gappy, imputer="regression") < best + 0.02 < error(gappy, imputer="regression", min_propensity=1)


@pytest.mark.parametrize("kernel", ["auto", "rbf"])
@pytest.mark.parametrize(("n_columns", "rate"), [(4, 0), (4, 0.1), (2, 0.25)])
def test_class_weights_apply_to_rows_with_gaps(kernel, n_columns, rate):
    X, y, _ = linear(2000, 0, intercept=-4, n_columns=n_columns)
    fit = km.dr(with_gaps(X, rate), y, kernel=kernel, class_weight="balanced", random_state=0)
    assert risk(fit, X[:1] * np.nan)[0] == pytest.approx(0.5, abs=0.15)


def test_a_far_value_does_not_erase_the_rest_of_the_row():
    X, y, truth = linear(600, 0)
    fit = km.dr(X.assign(constant=1.0), y, random_state=0)
    for column, new in (("x3", X.assign(x3=999.0, constant=1.0)), ("constant", X.assign(constant=50.0))):
        with pytest.warns(km.FarValueWarning, match=f"'{column}'"):
            assert np.corrcoef(risk(fit, new), truth)[0, 1] > 0.95


def test_an_ordered_category_keeps_its_order():
    """With five rows for each of 40 levels, only the order can reveal the trend."""
    rng = np.random.default_rng(0)
    rank = rng.integers(40, size=200)
    y = rng.random(200) < expit((rank - 20) / 5)
    names = rng.permutation([f"grade {chr(65 + k % 26)}{'+' * (k // 26)}" for k in range(40)])

    def miss(ordered):
        X = pd.DataFrame({"grade": pd.Categorical.from_codes(rank, names, ordered)})
        return np.abs(risk(km.dr(X, y, random_state=0), X.astype(str)) - expit((rank - 20) / 5)).mean()

    assert miss(ordered=True) < 0.06 < miss(ordered=False)


@pytest.mark.parametrize("options", [{}, {"kernel": "linear"}, {"kernel": "rbf"}])
def test_a_wide_table(options):
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(300, 3))
    X, y, _ = labelled(factors @ rng.normal(size=(3, 1200)) / 2 + rng.normal(size=(300, 1200)), 4 * factors[:, 0], rng)
    gappy = with_gaps(X)
    peer = LogisticRegression(C=0.01).fit(X[:100], y[:100]).score(X[100:], y[100:])
    assert km.dr(gappy[:100], y[:100], random_state=0, **options).score(gappy[100:], y[100:]) > peer - 0.05


def test_the_options_that_select_the_papers_machine(data):
    for options in ({"sigma": 1.0}, {"kernel": "rbf"}, {"loss": "hinge"}, {"standardize": False}):
        assert km.dr(data.X, data.y, lam=0.01, cv=2, **options).summary().kernel == "rbf"
    with pytest.raises(ValueError, match="learnt kernel does not take sigma=1"):
        km.dr(data.X, data.y, kernel="learnt", sigma=1)
    with pytest.raises(ValueError, match="future_gaps='same' needs the learnt kernel, and loss='hinge'"):
        km.dr(data.X, data.y, loss="hinge", future_gaps="same")


def test_the_paper_switch(data):
    fit = km.dr(data.X, data.y, random_state=0, **km.PAPER)
    assert sorted(set(fit.cv_results_["lam"])) == [0.001, 0.01, 0.1, 1, 10]
    assert sorted(set(fit.cv_results_["sigma"])) == [0.01, 0.1, 1, 10]
    spelled_out = km.dr(
        data.X,
        data.y,
        lam=fit.lam_,
        sigma=fit.sigma_,
        loss="hinge",
        imputer="regression",
        min_propensity=0,
        standardize=False,
        fit_intercept=False,
        random_state=0,
    )
    np.testing.assert_array_equal(fit.decision_function(data.X), spelled_out.decision_function(data.X))


def test_a_row_is_predicted_alike_alone_and_in_a_batch(patients):
    X, y = patients
    fit = km.dr(X, y, random_state=0)
    X = pd.concat([X, X[:5].assign(age=np.nan, dose=np.nan, ward=None)], ignore_index=True)
    alone = np.vstack([fit.predict_proba(X[row : row + 1]) for row in range(len(X))])
    np.testing.assert_allclose(alone, fit.predict_proba(X), atol=1e-10)
