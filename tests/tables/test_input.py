import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

import drkm4mc as km

FIXED = {"lam": 0.01, "sigma": 0.5, "min_propensity": 0.1, "cv": None, "random_state": 0}


def changed(array, where, value):
    array = np.array(array, dtype=float)
    array[where] = value
    return array


@pytest.mark.parametrize(
    "convert",
    [
        pd.DataFrame,
        lambda X: pd.DataFrame(X).astype("Float64"),
        lambda X: pd.DataFrame(np.where(np.isnan(X), pd.NA, X)),
        lambda X: np.where(np.isnan(X), None, X),
        lambda X: np.where(np.isnan(X), None, X).tolist(),
        lambda X: np.ma.array(np.nan_to_num(X, nan=999), mask=np.isnan(X)),
        np.asfortranarray,
    ],
)
def test_every_way_of_writing_a_gap(convert, data):
    expected = km.dr(data.X, data.y, **FIXED).decision_function(data.X)
    np.testing.assert_array_equal(km.dr(convert(data.X), data.y, **FIXED).decision_function(convert(data.X)), expected)


@pytest.mark.parametrize("labels", [("no", "yes"), (False, True), (0, 1), (0.5, 2.5)])
def test_any_two_labels(labels, data):
    expected = km.dr(data.X, data.y, **FIXED).predict(data.X)
    predicted = km.dr(data.X, [labels[int(v > 0)] for v in data.y], **FIXED).predict(data.X)
    assert predicted.tolist() == [labels[int(v > 0)] for v in expected]


def test_the_input_is_left_alone(data):
    X = data.X.copy()
    km.dr(X, data.y, random_state=0).predict(X)
    np.testing.assert_array_equal(X, data.X)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda X, y: (changed(X, (3, 0), np.inf), y), "Column 0 holds an infinity in row 3"),
        (lambda X, y: (X * np.nan, y), "no observed value"),
        (lambda X, y: (X, changed(y, 7, np.nan)), "label is missing.*row 7"),
        (lambda X, y: (X, ["a", None] + ["b"] * 198), "label is missing.*row 1"),
        (lambda X, y: (X, ["a", np.nan] + ["b"] * 198), "label is missing.*row 1"),
        (lambda X, y: (X, np.ma.array(y, mask=np.arange(200) == 2)), "label is missing.*row 2"),
        (lambda X, y: (X, np.ones(200)), "one class only"),
        (lambda X, y: (X, y[:10]), "200 rows but y has 10"),
        (lambda X, y: (X[:, 0], y), "Reshape your data"),
        (lambda X, y: (pd.DataFrame(X, columns=["a", "a"]), y), "'a' appears twice"),
    ],
)
def test_bad_data(spoil, message, data):
    with pytest.raises(ValueError, match=message):
        km.dr(*spoil(data.X, data.y))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kernel": "RBF"}, "'rbf', 'linear'"),
        ({"loss": "l2"}, "'hinge', 'quadratic', 'logistic', 'exponential'"),
        ({"propensity": "cauchit"}, "'logit', 'probit'"),
        ({"imputer": "mean"}, "'normal', 'regression'"),
        ({"solver": "smo"}, "'auto'.*'quadprog'"),
        ({"criterion": "auc"}, "'brier'"),
        ({"solver": "quadprog"}, "hinge loss only"),
        ({"lam": 0}, "lam must be a positive"),
        ({"lam": []}, "empty list"),
        ({"sigma": "scale"}, "sigma must be a positive"),
        ({"min_propensity": 2}, "from 0 to 1"),
        ({"n_imputations": 0}, "at least 1"),
        ({"standardize": "no"}, "True or False"),
        ({"cv": 1}, "at least 2"),
        ({"cv": None}, "cannot choose"),
        ({"max_memory": "lots"}, "'4GB'"),
        ({"propensity": np.zeros(200)}, "above 0 where the row is complete"),
        ({"propensity": np.ones(3)}, "one value for each row"),
        ({"sample_weight": -np.ones(200)}, "negative"),
    ],
)
def test_bad_options(options, message, data):
    with pytest.raises(ValueError, match=message):
        km.dr(data.X, data.y, **options)


def test_columns_at_predict(data):
    frame = pd.DataFrame(data.X, columns=["a", "b"])
    with pytest.raises(NotFittedError):
        km.DoublyRobustClassifier().predict(frame)
    fit = km.dr(frame, data.y, **FIXED)
    np.testing.assert_array_equal(fit.decision_function(frame[["b", "a"]]), fit.decision_function(frame))
    with pytest.raises(ValueError, match="(?s)unseen at fit time:.*c.*missing:.*b"):
        fit.predict(frame.rename(columns={"b": "c"}))
    with pytest.raises(ValueError, match="1 features.*expecting 2"):
        km.dr(data.X, data.y, **FIXED).predict(data.X[:, :1])
    with pytest.raises(ValueError, match="'a' holds an infinity"):
        fit.predict(frame.assign(a=np.inf))


def test_a_class_without_complete_rows(data):
    X = changed(data.X, (data.y == 1, 1), np.nan)
    for method in (km.cc, km.wcc):
        with pytest.raises(ValueError, match=f"no complete row.*1: 0 of {(data.y == 1).sum()}"):
            method(X, data.y)
    assert np.isfinite(km.dr(X, data.y, random_state=0).decision_function(X)).all()


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_an_overflowing_row_is_an_error_rather_than_nan(data):
    fit = km.dr(data.X * 1e-200, data.y, kernel="linear", **FIXED)
    with pytest.raises(ValueError, match="position 1 lies too far"):
        fit.predict([[0, 0], [1e200, np.nan]])


def test_unnamed_columns_match_by_their_labels(data):
    frame = pd.DataFrame(data.X)
    fit = km.dr(frame, data.y, **FIXED)
    np.testing.assert_array_equal(fit.decision_function(frame[[1, 0]]), fit.decision_function(frame))


def test_kernel_machine_refuses_gaps(data):
    with pytest.raises(ValueError, match="has gaps"):
        km.KernelMachine().fit(data.X, data.y)


AWKWARD = {
    "constant": lambda X, y: (np.column_stack([X, np.full(len(y), 0.1)]), y),
    "all constant": lambda X, y: (X * 0 + 3, y),
    "collinear": lambda X, y: (np.column_stack([X, 2 * X, X.sum(axis=1)]), y),
    "duplicated": lambda X, y: (np.tile(X[:20], (4, 1)), np.tile(y[:20], 4)),
    "scales": lambda X, y: (X * [1e-300, 1e300], y),
    "separated": lambda X, y: (changed(np.nan_to_num(X, nan=0.3), (X[:, 0] > 0, 1), np.nan), y),
    "20 rows": lambda X, y: (X[:20], y[:20]),
    "outlier": lambda X, y: (changed(X, (0, 0), 1e12), y),
    "wide": lambda X, y: (np.column_stack([X[:25], np.random.default_rng(0).normal(size=(25, 60))]), y[:25]),
}


@pytest.mark.parametrize("name", AWKWARD)
@pytest.mark.parametrize(
    ("method", "options"),
    [
        (km.cc, {}),
        (km.wcc, {"propensity": "probit", "min_propensity": 0}),
        (km.dr, {}),
        (km.dr, {"loss": "hinge", "imputer": "regression", "min_propensity": 0}),
        (km.dr, {"loss": "exponential", "kernel": "linear"}),
    ],
)
def test_awkward_data_gives_finite_answers(name, method, options, data):
    X, y = AWKWARD[name](data.X[:80], data.y[:80])
    fit = method(X, y, random_state=0, **options)
    assert np.isfinite(fit.decision_function(X)).all()
    assert np.isfinite(fit.predict_proba(X)).all()
    assert "nan" not in str(fit.summary())
