import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import drkm4mc as km

SMALL_GRID = {"lam": [0.1, 0.01], "sigma": [0.1, 0.5], "random_state": 0, "n_jobs": 1, "tol": 1e-12}


@st.composite
def tables(draw):
    """A table with no gaps, one block, nested gaps or scattered ones; its first six rows are complete."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n, p = draw(st.integers(20, 60)), draw(st.integers(2, 5))
    y = np.resize([-1, 1], n)
    X = rng.normal(size=(n, p)) + 0.7 * y[:, None]
    X[:, -1] = np.exp(X[:, -1])
    gaps = {
        "none": np.zeros((n, p), bool),
        "block": (rng.random((n, 1)) < 0.5) & (np.arange(p) >= p // 2),
        "nested": np.arange(p) >= rng.integers(0, p + 2, (n, 1)),
        "scattered": rng.random((n, p)) < 0.25,
    }[draw(st.sampled_from(["block", "nested", "scattered", "none"]))]
    gaps[:6] = False
    return np.where(gaps, np.nan, X), y


methods = st.sampled_from([km.dr, km.wcc, km.cc])
losses = st.sampled_from(["quadratic", "hinge", "logistic", "exponential"])


@given(tables(), st.floats(0, 1), st.integers(1, 6))
def test_each_subjects_weights_sum_to_one(table, floor, m):
    s = km.augment(*table, min_propensity=floor, n_imputations=m, random_state=0)
    np.testing.assert_allclose(np.bincount(s.subject, s.signed_weight), np.ones(len(table[1])), atol=1e-9)
    assert np.bincount(s.subject).max() <= 2 * m
    assert np.isfinite(s.X).all()


@given(tables(), methods, losses)
def test_swapping_the_labels_mirrors_f(table, method, loss):
    X, y = table
    f, mirrored = (method(X, labels, loss=loss, **SMALL_GRID).decision_function(X) for labels in (y, -y))
    np.testing.assert_allclose(f, -mirrored, atol=1e-5)


@given(tables(), methods, st.integers(-150, 150), st.integers(-2, 1), st.floats(-100, 100))
def test_rescaling_a_column_changes_nothing(table, method, exponent, column, shift):
    X, y = table
    other = X.copy()
    other[:, column] = (X[:, column] + shift) * 10.0**exponent
    f, same = (method(Z, y, **SMALL_GRID).decision_function(Z) for Z in (X, other))
    np.testing.assert_allclose(f, same, atol=1e-6)


@given(tables(), methods, st.sampled_from(["rbf", "linear"]))
def test_a_prediction_does_not_depend_on_its_batch(table, method, kernel):
    X, y = table
    fit = method(X, y, kernel=kernel, **SMALL_GRID)
    new = np.where(np.random.default_rng(0).random(X.shape) < 0.3, np.nan, X)[:15]
    together = fit.decision_function(new)
    np.testing.assert_allclose([fit.decision_function(row[None])[0] for row in new], together, atol=1e-11)
    np.testing.assert_allclose(fit.decision_function(new[::-1])[::-1], together, atol=1e-11)
