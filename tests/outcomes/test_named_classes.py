"""Every risk says which class it is of, and an equation gives the model's own probabilities."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn.metrics import get_scorer

import drkm4mc as km
from drkm4mc.cli.main import main

LINEAR = {"kernel": "linear", "loss": "logistic", "random_state": 0}


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.normal(60, 10, 600), "test": rng.normal(size=600)})
    is_ill = (rng.random(600) < expit((X["age"] - 80) / 10 + X["test"])).to_numpy()
    return X, X.assign(test=X["test"].where(rng.random(600) < np.where(is_ill, 0.9, 0.6))), is_ill


def test_an_explanation_names_its_class(table):
    _, gappy, is_ill = table
    fit = km.dr(gappy, np.where(is_ill, "case", "control"), **LINEAR)
    for positive, named in ((None, "control"), ("case", "case")):
        explained = fit.explain_gaps(gappy[:20], positive=positive)
        assert (explained["class"] == named).all()
        np.testing.assert_allclose(explained["probability"], fit.predict_proba(gappy[:20])[:, int(named == "control")])


def test_an_ordered_outcomes_last_level_is_the_positive_one(table, tmp_path):
    _, gappy, is_ill = table
    y = pd.Series(pd.Categorical.from_codes(is_ill * 1, ["well", "ill"], ordered=True), name="state")
    km.dr(gappy, y, **LINEAR).save(tmp_path / "m.npz")
    fit = km.load(tmp_path / "m.npz")
    assert f"well: {np.sum(~is_ill)}, ill: {is_ill.sum()} (the positive class)" in str(fit.summary())
    assert fit.explain_gaps(gappy)["probability"].mean() == pytest.approx(is_ill.mean(), abs=0.04)
    assert km.plot_effect(fit, "age").get_ylabel() == "mean probability of ill"
    validation = km.validate(gappy, y, km.DoublyRobustClassifier(**LINEAR), cv=2)
    for result in (fit.evaluate(gappy, y.astype(str)), validation, validation.estimator.evaluate(gappy, y)):
        assert (result.positive, list(result.confusion)) == ("ill", ["well", "ill"])
        assert km.plot_calibration(result).get_title() == "Calibration for ill"
    assert get_scorer("roc_auc")(fit, gappy, y) > 0.7  # which takes classes_ to be sorted


def test_the_command_keeps_the_order_of_a_typed_outcome(table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    _, gappy, is_ill = table
    gappy.assign(state=pd.Categorical.from_codes(is_ill * 1, ["well", "ill"], ordered=True)).to_parquet("t.parquet")
    assert main(["fit", "t.parquet", "--target", "state", "--kernel", "linear", "--out", "m.npz"]) == 0
    assert main(["predict", "m.npz", "t.parquet", "--explain", "--out", "p.csv"]) == 0
    written = pd.read_csv("p.csv")
    assert list(written)[1:3] == ["probability_well", "probability_ill"]
    assert (written["class"] == "ill").all()


@pytest.mark.parametrize("labels", [(1, 2), ("ill", "well")])
def test_sensitivity_weights_and_names_the_class_that_was_named(labels, table):
    _, gappy, is_ill = table
    y = np.where(is_ill, *labels)
    estimator = km.DoublyRobustClassifier(class_weight={labels[0]: 5}, min_propensity=1, **LINEAR)
    found = km.sensitivity(gappy, y, "test", [0], estimator=estimator, positive=labels[0], random_state=0)
    expected = estimator.fit(gappy, y).predict_proba(gappy[gappy["test"].isna()])[:, 0].mean()
    assert found.loc[0, "risk_with_gaps"] == pytest.approx(expected, abs=0.05)
    assert found.columns.name == f"risk of {labels[0]!r}"


@pytest.mark.parametrize("options", [{}, {"min_propensity": 0.05}, {"class_weight": "balanced"}, {"lam": 0.3}])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_equation_is_the_model(options, n_classes, table):
    X, gappy, is_ill = table
    y = is_ill * 1 + (n_classes == 3) * (X["age"] > 65)
    ward = np.tile(["east", "north", "west"], 200)
    fit = km.dr(gappy.assign(ward=ward), y, **LINEAR | options)
    terms = pd.get_dummies(X.assign(ward=ward), prefix_sep="=")[fit.coef_names_].to_numpy(float)
    log_odds = terms @ fit.coef_.T + fit.intercept_
    by_hand = expit(log_odds * [-1, 1]) if n_classes == 2 else softmax(log_odds, axis=1)
    np.testing.assert_allclose(fit.predict_proba(X.assign(ward=ward)), by_hand, atol=1e-12)
    if not options and n_classes == 2:
        np.testing.assert_allclose(by_hand.mean(axis=0), np.bincount(y) / 600, atol=0.03)
