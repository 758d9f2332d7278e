"""Any pattern of gaps, mixed columns, several classes and weights."""

import numpy as np
import pandas as pd
import pytest
from plain import FixedImputer
from scipy.special import expit
from sklearn.datasets import load_iris

import drkm4mc as km

FIXED = {"lam": 0.01, "sigma": 0.3, "min_propensity": 0.1, "random_state": 0}


@pytest.mark.parametrize("method", [km.dr, km.wcc, km.cc])
def test_five_rows_with_gaps_give_five_predictions(method):
    X = np.array([[1, 2], [2, np.nan], [3, 1], [np.nan, 5], [5, 6]])
    fit = method(X, [0, 0, 0, 1, 1], random_state=0)
    assert len(fit.predict(X)) == 5
    assert np.isfinite(fit.predict_proba([[np.nan, np.nan]])).all()


def test_a_gap_is_filled_from_a_column_that_was_complete_in_training():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 40, 200)
    fit = km.dr(np.column_stack([x, 2 * x + rng.normal(0, 0.5, 200)]), x > 25, random_state=0)
    gap, right, mean = fit.decision_function([[33, np.nan], [33, 66], [33, 2 * x.mean()]])
    assert abs(gap - right) < abs(gap - mean) / 20


def test_averaging_over_gaps_agrees_with_monte_carlo():
    d = km.gen_data(2, 300, random_state=0)
    fit, rows = km.dr(d.X, d.y, **FIXED), d.X[np.isnan(d.X[:, -1])][:20].copy()
    rows[:, :3] = np.nan
    rng, expected, mean = np.random.default_rng(0), 0, 0
    for label, chance in enumerate(fit.model_.population.normals.posterior(rows).T):
        drawn = fit.model_.population.draw(rows, np.full(20, label), 1000, rng)
        expected += chance * fit.decision_function(drawn.reshape(-1, 10)).reshape(20, -1).mean(axis=1)
        mean += chance[:, None] * drawn.mean(axis=1)
    ours, plugged_in = (np.abs(fit.decision_function(Z) - expected).mean() for Z in (rows, mean))
    assert ours < plugged_in / 4


@pytest.mark.parametrize("method", [km.dr, km.wcc, km.cc])
def test_zero_weights_are_deleted_rows(method, patients):
    X, y = patients[0].copy(), patients[1]
    X.loc[:9, "ward"] = "attic"
    weighted = method(X, y, sample_weight=np.arange(len(y)) >= 10, random_state=0)
    np.testing.assert_array_equal(weighted.predict_proba(X), method(X[10:], y[10:], random_state=0).predict_proba(X))


def test_whole_weights_are_repeated_rows(data):
    weight = np.random.default_rng(0).integers(1, 4, 200)
    options = {"lam": 0.01, "sigma": 0.3, "cv": None, "tol": 1e-12}
    weighted = km.dr(data.X_full, data.y, sample_weight=weight, **options)
    repeated = km.dr(data.X_full.repeat(weight, axis=0), data.y.repeat(weight), **options)
    np.testing.assert_allclose(
        weighted.decision_function(data.X_full), repeated.decision_function(data.X_full), atol=1e-8
    )


@pytest.mark.parametrize(("method", "options"), [(km.wcc, {}), (km.dr, {"imputer": FixedImputer()})])
def test_whole_weights_are_repeated_rows_with_gaps_too(method, options, data):
    weight = np.random.default_rng(0).integers(1, 5, 200)
    options = options | {"lam": 0.01, "sigma": 0.3, "min_propensity": 0.05, "cv": None, "tol": 1e-12}
    weighted = method(data.X, data.y, sample_weight=weight, propensity=data.propensity, **options)
    X, y, propensity = (np.repeat(array, weight, axis=0) for array in (data.X, data.y, data.propensity))
    repeated = method(X, y, propensity=propensity, **options).decision_function(data.X_full)
    unweighted = method(data.X, data.y, propensity=data.propensity, **options).decision_function(data.X_full)
    np.testing.assert_allclose(weighted.decision_function(data.X_full), repeated, atol=1e-6)
    assert np.abs(unweighted - repeated).max() > 0.05


def test_the_nuisance_models_follow_the_weights():
    """Rows of next to no weight, whose gaps and values obey other laws, must not sway either model."""
    rng, n = np.random.default_rng(0), 8000
    x, heavy = rng.normal(size=n), np.where(np.arange(n) % 2, 1, -1)
    X = np.column_stack([x, np.where(rng.random(n) < expit(heavy * x), heavy * x + rng.normal(0, 0.1, n), np.nan)])
    weight = np.where(heavy > 0, 1, 1e-6)
    s = km.augment(X, rng.integers(2, size=n), sample_weight=weight, min_propensity=0, random_state=0)
    drawn, observed = (heavy[s.subject] > 0) & s.imputed, (heavy[s.subject] > 0) & ~s.imputed
    assert np.abs(s.X[drawn, 1] - s.X[drawn, 0]).mean() < 0.15
    assert np.abs(2 / s.signed_weight[observed] - expit(s.X[observed, 0])).mean() < 0.03


def test_class_weight_raises_the_rare_class(data):
    s = km.paper_split("transfusion", 0)
    plain, balanced = (km.dr(s.X, s.y, class_weight=w, random_state=0).predict(s.X_test) for w in (None, "balanced"))
    assert (balanced[s.y_test == 1] == 1).mean() > (plain[s.y_test == 1] == 1).mean() + 0.15


@pytest.mark.parametrize("imputer", ["normal", "regression", "donors", "em"])
def test_mixed_columns(imputer, patients):
    X, y = patients
    s = km.augment(X, y, imputer=imputer, random_state=0)
    assert s.columns == ["age", "dose", "ward=east", "ward=north", "ward=süd", "smoker=True"]
    assert np.isin(s.X[:, 2:], [0, 1]).all()
    assert (s.X[:, 2:5].sum(axis=1) == 1).all()
    assert km.dr(X[:160], y[:160], imputer=imputer, random_state=0).score(X[160:], y[160:]) > 0.75


def test_levels_are_fixed_at_fit(patients):
    X, y = patients
    fit, north = km.dr(X, y, **FIXED), (X.ward == "north").to_numpy()
    expected = fit.decision_function(X)[north]
    np.testing.assert_allclose(fit.decision_function(X[north]), expected, atol=1e-12)
    np.testing.assert_allclose(fit.decision_function(X[north].astype({"ward": "category"})), expected, atol=1e-12)
    np.testing.assert_array_equal(
        fit.decision_function(X.assign(ward="west")), fit.decision_function(X.assign(ward=None))
    )


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (["1.5", "2", "high", *"345"] * 5, "row 2 holds 'high'"),
        ([f"patient {i}" for i in range(30)], "30 different values"),
        (["5%", "10%", "20%"] * 10, "written as text"),
        (["2024-01-02", "2024-03-04"] * 15, "written as text"),
        (pd.date_range("2024-01-01", periods=30), "dates"),
    ],
)
def test_columns_that_are_no_category(column, message):
    with pytest.raises(ValueError, match=f"'odd'.*{message}"):
        km.dr(pd.DataFrame({"x": range(30), "odd": column}), [0, 1] * 15)


@pytest.mark.parametrize("twin", ["Sí", "sí.", "si\u0301", " sí"])
def test_a_label_spelled_two_ways(twin, data):
    with pytest.raises(ValueError, match="Spell each class one way"):
        km.dr(data.X, ["sí", twin, "no", "no"] * 50)


@pytest.mark.parametrize("imputer", ["normal", "regression", "donors", "em"])
def test_nearly_identical_columns(imputer):
    rng = np.random.default_rng(0)
    full = rng.multivariate_normal([0, 0], [[1, 0.9998], [0.9998, 1]], 300)
    X = np.where(rng.integers(4, size=(300, 1)) == [0, 1], np.nan, full)
    s = km.augment(X, full[:, 0] > 0, imputer=imputer, random_state=0)
    assert np.median(np.abs(s.X[:, 0] - s.X[:, 1])[s.imputed]) < 0.1


def test_a_tiny_propensity_shows_as_floored(data):
    known = np.full(200, 0.5)
    known[np.argmin(np.isnan(data.X[:, 1]))] = 1e-6
    summary = km.dr(data.X, data.y, propensity=known, min_propensity=0.02, random_state=0).summary()
    assert summary.rows_floored == 1
    assert "1e-06 to 0.5 before the floor, 0.02 to 0.5 after" in str(summary)


def scattered(n, p, rate):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=n)
    full = rng.normal(size=(n, p)) + rng.normal(size=(n, 1)) / 2 + y[:, None]
    return np.where(rng.random((n, p)) < rate, np.nan, full), y


@pytest.mark.parametrize("method", [km.dr, km.wcc])
def test_hundreds_of_patterns(method):
    X, y = scattered(1500, 12, 0.15)
    fit = method(X[:1000], y[:1000], **FIXED)
    assert fit.summary().n_patterns > 200
    assert fit.summary().points <= 1000 * 6
    assert "distributed as in complete rows" in str(fit.summary())
    assert fit.score(X[1000:], y[1000:]) > 0.75


def test_no_complete_row():
    X, y = scattered(500, 6, 0.2)
    X[np.arange(500), np.arange(500) % 6] = np.nan
    fit = km.dr(X[:300], y[:300], random_state=0)
    assert "too few rows are complete" in str(fit.summary())
    assert fit.score(X[300:], y[300:]) > 0.68
    assert not fit.evaluate(X[300:], y[300:]).corrected


@pytest.mark.parametrize(
    "options", [{}, {"loss": "hinge", "min_propensity": 0.1}, {"kernel": "linear", "loss": "logistic"}]
)
def test_three_classes(options):
    X, y = load_iris(return_X_y=True)
    X, y = km.make_gaps(X, [0, 1, 2, 3], 0.15, together=False, random_state=0), np.array(["a", "b", "c"])[y]
    fit = km.dr(X[::2], y[::2], random_state=0, **options)
    assert fit.score(X[1::2], y[1::2]) > 0.85
    assert np.array_equal(fit.classes_[fit.predict_proba(X).argmax(axis=1)], fit.predict(X))
    with pytest.raises(ValueError, match="no single opposite label"):
        _ = km.augment(X, y).y


def test_donors_keep_a_shape_that_no_normal_has():
    rng = np.random.default_rng(0)
    x = rng.uniform(1, 3, 1000)
    X = np.column_stack([x, np.where(rng.random(1000) < 0.4, np.nan, x * rng.choice([-1, 1], 1000))])
    s = km.augment(X, rng.integers(2, size=1000), imputer="donors", random_state=0)
    assert np.isin(s.X[:, 1], X[:, 1]).all()
    assert np.median(np.abs(np.abs(s.X[s.imputed, 1]) - s.X[s.imputed, 0])) < 0.1


def test_em_recovers_its_model_and_draws_from_the_posterior():
    rng, n = np.random.default_rng(0), 6000
    full = rng.multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]], n)
    y = (rng.random(n) < expit(2 * full[:, 1] - full[:, 0])).astype(int)
    X = np.where((rng.random(n) < expit(2 * y - 1))[:, None] & [False, True], np.nan, full)
    imputer = km.EMImputer(random_state=0).fit(X, y)
    np.testing.assert_allclose(imputer.classifier_.coef_[0] / imputer.scaling_.spread, [-1, 2], atol=0.2)
    grid = np.linspace(-6, 6, 2001)
    density = expit(2 * grid - 1) * np.exp(-((grid - 0.5) ** 2) / 1.5)
    drawn = imputer.draw(np.array([[1, np.nan]]), np.array([1]), 500, rng)
    assert drawn[0, :, 1].mean() == pytest.approx(grid @ density / density.sum(), abs=0.08)
