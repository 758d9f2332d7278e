"""The repairs and the errors of drkm4mc.r. parity/ holds the comparisons with R itself."""

import doctest
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from cases import CODES, simulated
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from drkm4mc import r
from drkm4mc.missing.subjects import Subjects
from drkm4mc.missing.weighting.methods import METHODS
from drkm4mc.missing.weighting.recipe import Recipe
from drkm4mc.outcomes.labelled import read_labelled
from drkm4mc.r.layout import GENERAL, NESTED, RTable, read_table
from drkm4mc.r.weights import Closures


def train(case, purpose="testing", **options):
    function = getattr(r, f"trainingMisCov{case.family}")
    arguments = case.px, case.kernel, case.method, case.lam, case.sigma, r.ModelPS1, r.ModelImp1, case.B, purpose
    return function(case.train, *arguments, **{"seed": 1, **options})


def outcome(case, purpose, **options):
    return getattr(r, f"testingMisCov{case.family}")(train(case, purpose, **options), case.test)


def with_gaps(case, value):
    """The case with `value` in every cell that is marked missing."""
    family = train(case)["table"].family
    tables = []
    for table, training in ((case.train.copy(), True), (case.test.copy(), False)):
        gaps = np.isnan(read_table(table, case.px, family, training).observed)
        table[:, : gaps.shape[1]][gaps] = value
        tables.append(table)
    return replace(case, train=tables[0], test=tables[1])


@pytest.mark.parametrize("family", CODES)
@pytest.mark.parametrize("method", ["CC", "WCC", "DR"])
@pytest.mark.parametrize("purpose", ["testing", "cv"])
def test_cells_marked_missing_are_never_read(family, method, purpose):
    case = simulated(family, method, "linear", 0.01, 1.0, 0)
    for value in (np.nan, 999):
        np.testing.assert_array_equal(outcome(with_gaps(case, value), purpose), outcome(case, purpose))
    assert np.isfinite(outcome(with_gaps(case, np.nan), purpose, r_defects=True)).all()


@pytest.mark.parametrize("method", ["CC", "WCC", "DR"])
def test_the_cv_risk_is_the_hinge_risk(method):
    case = simulated("", method, "RBF", 0.01, 0.5, 0)
    fit, Z, R, y = train(case, "cv"), case.test[:, :4], case.test[:, 4], case.test[:, 5]
    pi = r.ModelPS1(case.train[:, 4], case.train[:, :2], case.train[:, -1])(Z[:, :2], y)

    def hinge(Z, y):
        return np.maximum(0, 1 - y * r.decisionValues(fit, np.column_stack([Z, np.ones(len(y)), y])))

    expected = np.mean((hinge(Z, y) / (1 if method == "CC" else pi))[R == 1])
    if method == "DR":
        fit["IMPFunPath"] = lambda X, Y, V: lambda B, x, y: np.tile([0.5, -0.5, y], (B, 1))
        copies = np.column_stack([Z[:, :2], np.tile([0.5, -0.5], (len(y), 1))])
        expected = np.mean(R / pi * hinge(Z, y) + R * (1 / pi - 1) * hinge(copies, -y) + (1 - R) * hinge(copies, y))
    np.testing.assert_allclose(r.testingMisCov(fit, case.test), [expected] + [0] * (len(y) - 1))


def logistic(R, X, Y):
    model = LogisticRegression(C=1e6).fit(np.column_stack([X, Y]), R)
    return lambda x, y: model.predict_proba(np.column_stack([x, y]))[:, 1]


@pytest.mark.parametrize("family", [NESTED, GENERAL])
@pytest.mark.parametrize("defects", [False, True])
def test_repaired_weights_are_unbiased_with_a_wrong_imputer(family, defects):
    rng, n = np.random.default_rng(0), 8000
    y = rng.choice([-1.0, 1.0], n)
    Z = 2 + rng.normal(size=(n, 1 + family.v_columns)) + y[:, None] / 2
    if family == NESTED:
        pattern = np.where(rng.random(n) < expit(Z[:, 0] - 3), 2, rng.random(n) < expit(Z[:, 1] - 2.5))
    else:
        odds = np.column_stack([np.ones(n), np.exp((Z[:, [1, 2, 0]] - 4) / 2)])
        pattern = (rng.random((n, 1)) > np.cumsum(odds, axis=1) / odds.sum(axis=1, keepdims=True)).sum(axis=1)
    table = RTable(family, 1, Z, pattern, y)
    closures = Closures(
        table, logistic, lambda X, Y, V: lambda B, x, y: np.zeros((B, V.size // len(V) + 1)), 1, defects
    )
    weights = closures.weights(table, "DR")
    copies, rows, weight = closures.draw(table, weights.copies)
    difference = (weights.observed - 1) * Z.sum(axis=1) + np.bincount(rows, weight * copies.sum(axis=1))
    z = abs(difference.mean()) / difference.std() * n**0.5
    assert z > 8 if defects else z < 4
    if not defects:
        np.testing.assert_allclose(weights.observed + np.bincount(rows, weight), 1)


def test_negative_values_survive_in_the_nested_family():
    case = simulated("G", "DR", "RBF", 0.1, 0.5, 0)
    assert train(case)["Zful"][30:, 2:].min() < 0 <= train(case, r_defects=True)["Zful"][30:, 2:].min()


def test_zero_is_a_third_label_only_with_the_defects():
    case = simulated("", "CC", "RBF", 0.1, 1.0, 0)
    far = replace(case, test=np.array([1e3, 1e3, 1e3, 1e3, 1, np.nan]))
    assert (outcome(far, "testing").tolist(), outcome(far, "testing", r_defects=True).tolist()) == ([1], [0])


def test_seeds_and_data_frames():
    case = simulated("", "DR", "RBF", 0.1, 0.5, 0)
    frame = pd.DataFrame(case.train, columns=list("abcdRYY")).astype({"R": int})
    np.testing.assert_array_equal(train(replace(case, train=frame))["hatAlphaDR"], train(case)["hatAlphaDR"])
    assert not np.array_equal(train(case, seed=2)["Zful"], train(case)["Zful"])
    fit = train(case, "cv")
    assert (
        r.testingMisCov(fit, case.test)[0]
        == r.testingMisCov(fit, case.test)[0]
        != r.testingMisCov(fit, case.test, seed=3)[0]
    )


@pytest.mark.parametrize("defects", [False, True])
@pytest.mark.parametrize("family", ["", "G"])
@pytest.mark.parametrize("method", ["WCC", "DR"])
def test_separation_duplicates_and_one_column_of_x(family, method, defects):
    case = simulated(family, method, "linear", 0.01, 1.0, 0, px=1)
    table = np.tile(case.train, (2, 1))
    table[:, 3:-2] = table[:, :1] > 0
    for purpose in ("testing", "cv"):
        assert np.isfinite(outcome(replace(case, train=table), purpose, r_defects=defects)).all()


def edited(table, where, value):
    table = table.copy()
    table[where] = value
    return table


@pytest.mark.parametrize("defects", [False, True])
@pytest.mark.parametrize(
    ("family", "change", "message"),
    [
        ("", lambda c: {"kernel": "rbf"}, "'RBF', 'linear'"),
        ("", lambda c: {"method": "dr"}, "'CC', 'WCC', 'DR'"),
        ("", lambda c: {"train": edited(c.train, (c.train[:, -1] < 0, -1), 0)}, "-1 and 1"),
        ("", lambda c: {"train": edited(c.train, (c.train[:, -1] < 0, -3), 0)}, "0 of class -1"),
        ("", lambda c: {"train": edited(c.train, (0, 3), np.nan)}, "Row 1, column 4"),
        ("", lambda c: {"px": 4}, "one or more of V"),
        ("", lambda c: {"test": c.test[:, 1:]}, "training had 4"),
        ("G", lambda c: {"train": c.train[:, 1:]}, "2 of V"),
        (
            "General",
            lambda c: {"train": edited(c.train, np.s_[:, -5:-2], np.maximum(c.train[:, -5:-2], 0))},
            "valid codes",
        ),
        ("", lambda c: {"B": 1000}, "limit is 16,000"),
    ],
)
def test_input_that_r_mishandles(family, change, message, defects):
    case = simulated(family, "DR", "RBF", 0.1, 0.5, 0)
    with pytest.raises(ValueError, match=message):
        outcome(replace(case, **change(case)), "testing", r_defects=defects)


def test_the_docstring_example():
    result = doctest.testmod(r.training)
    assert result.attempted > 0
    assert result.failed == 0


def test_other_mistakes():
    case = simulated("", "DR", "RBF", 0.1, 0.5, 0)
    with pytest.raises(ValueError, match="'testing', 'cv'"):
        train(case, "CV")
    with pytest.raises(TypeError, match="path.*drkm4mc.r.ModelPS1"):
        r.trainingMisCov(case.train, 2, "RBF", "DR", 1, 1, "ModelPS1.RDS", r.ModelImp1, 2, "cv")
    with pytest.raises(ValueError, match="Use testingMisCov\\."):
        r.testingMisCovG(train(case), case.test)


@pytest.mark.parametrize("method", ["wcc", "dr"])
def test_the_estimators_can_tune_on_r_s_risk(method):
    """The criteria in r.risks against the testing function, which parity/ checks against R."""
    case = simulated("", method.upper(), "RBF", 0.01, 0.5, 0, pv=1)
    Z, R, y = (np.concatenate([case.train[:, j], case.test[:, j]]) for j in (slice(3), 3, -1))
    pi = r.ModelPS1(R[:30], Z[:30, :2], y[:30])(Z[:, :2], y)

    class Zeros:
        def fit(self, X, y):
            pass

        def draw(self, X, y, m, rng):
            return np.zeros((len(X), m, 3))

    def zeros(X, Y, V):
        return lambda B, x, y: np.zeros((B, 2))

    fit = r.trainingMisCov(case.train, 2, "RBF", case.method, 0.01, 0.5, r.ModelPS1, zeros, 2, "cv", r_defects=True)
    held = Recipe(METHODS[method], **({"imputer": Zeros(), "n_imputations": 2} if method == "dr" else {}))
    X = np.where((R[:, None] == 1) | [True, True, False], Z, np.nan)
    subjects = Subjects.from_rows(read_labelled(X[30:], y[30:], propensity=pi[30:]))
    rng = np.random.default_rng(0)
    sample = held.nuisance(subjects, rng).sample(subjects, [0.2], rng)
    f = r.decisionValues(fit, np.column_stack([sample.X, np.ones((len(sample.X), 2))]))[:, None, None]
    criterion = r.risks.doubly_robust_criterion if method == "dr" else r.risks.complete_case_criterion
    factor = 24 / 30 if method == "dr" else 1
    assert criterion(sample, f, None)[0] * factor == pytest.approx(r.testingMisCov(fit, case.test)[0])
