"""The measures of `evaluate` and `validate`: against scikit-learn, and against simulated truth."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from plain import auc_within_folds
from scipy.special import expit, logit
from scipy.stats import binomtest
from sklearn import metrics
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.svm import SVC
from wrong_models import WrongImputer, one_block

import drkm4mc as km
from drkm4mc.assessment.estimation.intervals import Units, estimate, score_interval
from drkm4mc.assessment.measures.class_measures import MEASURES
from drkm4mc.assessment.measures.class_points import ClassPoints
from drkm4mc.criteria import log_loss, roc_auc


@pytest.mark.parametrize(("threshold", "positive"), [(None, None), (0.3, "ill")])
@pytest.mark.parametrize("weighted", [False, True])
def test_the_measures_as_given_equal_scikit_learns(patients, threshold, positive, weighted):
    X, y = patients
    fit = km.dr(X[:120], y[:120], random_state=0)
    X, y = X[120:], y[120:]
    w = np.arange(120) % 3 + 1.0 if weighted else np.ones(120)
    result = fit.evaluate(X, y, threshold=threshold, positive=positive, sample_weight=w)
    truth = (y == (positive or "well")).to_numpy()
    risk = fit.predict_proba(X)[:, int(positive is None)]
    called = risk >= (threshold or 0.5)
    expected = {
        "error": 1 - metrics.accuracy_score(truth, called, sample_weight=w),
        "baseline_error": min(w @ truth, w @ ~truth) / w.sum(),
        "auc": metrics.roc_auc_score(truth, risk, sample_weight=w),
        "brier": metrics.brier_score_loss(truth, risk, sample_weight=w),
        "log_loss": metrics.log_loss(truth, risk, sample_weight=w),
        "calibration_slope": LogisticRegression(C=1e12, tol=1e-10).fit(logit(risk)[:, None], truth, w).coef_.item(),
        "sensitivity": metrics.recall_score(truth, called, sample_weight=w),
        "specificity": metrics.recall_score(~truth, ~called, sample_weight=w),
        "ppv": metrics.precision_score(truth, called, sample_weight=w),
        "npv": metrics.precision_score(~truth, ~called, sample_weight=w),
    }
    observed = result.metrics["observed"]
    assert observed[list(expected)].to_dict() == pytest.approx(expected, abs=1e-6)
    assert w @ (truth - expit(logit(risk) + observed["calibration_intercept"])) == pytest.approx(0, abs=1e-4)
    labels = np.where(called == (positive is None), "well", "ill")
    np.testing.assert_allclose(
        result.observed_confusion, metrics.confusion_matrix(y, labels, sample_weight=w / w.mean())
    )
    assert (result.metrics["low"] <= result.metrics["estimate"]).all()
    assert result.confusion.to_numpy().sum() == pytest.approx(120)


def test_validate_is_plain_cross_validation_with_several_classes():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 2))
    y = np.digitize(X[:, 0] + rng.normal(size=300), [-0.7, 0.7])
    chances = cross_val_predict(LogisticRegression(), X, y, cv=KFold(4), method="predict_proba")
    observed = km.validate(X, y, LogisticRegression(), cv=KFold(4)).metrics["observed"]
    by_class = [auc_within_folds(y == label, chances[:, label], KFold(4)) for label in range(3)]
    assert observed["auc"] == pytest.approx(np.mean(by_class))
    assert observed["brier"] == pytest.approx(metrics.brier_score_loss(y, chances))
    assert observed["log_loss"] == pytest.approx(metrics.log_loss(y, chances))
    assert observed["sensitivity"] == pytest.approx(metrics.recall_score(y, chances.argmax(axis=1), average="macro"))


def test_a_classifier_without_probabilities_gets_the_other_measures(data):
    result = km.validate(data.X_full, data.y, SVC(), cv=KFold(4))
    values = cross_val_predict(SVC(), data.X_full, data.y, cv=KFold(4), method="decision_function")
    assert result.metrics.loc["auc", "observed"] == pytest.approx(auc_within_folds(data.y > 0, values, KFold(4)))
    assert "brier" in result.undefined


def test_a_model_that_finds_no_event_is_shown_as_such():
    X = np.random.default_rng(0).normal(size=(106, 2))
    result = km.validate(X, np.arange(106) < 17, DummyClassifier(), random_state=0)
    assert result.metrics.loc["sensitivity", "observed"] == 0
    assert result.metrics.loc["error", "observed"] == result.metrics.loc["baseline_error", "observed"]
    assert "Not given: Positive predictive value" in str(result)
    assert result.metrics.notna().all(axis=None)


@pytest.mark.parametrize("right_imputer", [True, False])
@pytest.mark.parametrize("right_propensity", [True, False])
def test_the_auc_and_the_brier_score_are_doubly_robust(right_propensity, right_imputer):
    X, y, full = one_block(np.random.default_rng(0))
    sample = km.augment(
        X,
        y,
        propensity="logit" if right_propensity else DummyClassifier(),
        imputer="normal" if right_imputer else WrongImputer(),
        min_propensity=0,
        random_state=0,
    )

    def points(X, y, weights, subject):
        chances = expit(np.outer(X.sum(axis=1), [-1, 1]))
        return ClassPoints((y > 0).astype(int), chances, weights, subject, None, chances.argmax(axis=1), positive=1)

    subjects = np.arange(len(y))
    weighted = points(sample.X, sample.subject_y, sample.signed_weight, sample.subject)
    for name in ("auc", "brier"):
        ours, truth = (MEASURES[name].of(own) for own in (weighted, points(full, y, np.ones(len(y)), subjects)))
        paired_error = np.linalg.norm(np.bincount(sample.subject, ours.influence) - truth.influence)
        z = abs(ours.value - truth.value) / paired_error
        assert z < 4 if right_propensity or right_imputer else z > 10


@pytest.mark.parametrize("name", MEASURES)
def test_the_variance_agrees_with_a_jackknife_over_groups(name):
    rng = np.random.default_rng(0)
    group = np.arange(900) // 3
    score = rng.normal(size=300)[group] + rng.normal(size=900) / 2 - 0.5
    y = (rng.random(300)[group] < expit(score)).astype(int)
    chances = expit(np.outer(score, [-1, 1]))
    weights = np.tile([1.5, 1, -0.3], 300)

    def points(weights):
        return ClassPoints(y, chances, weights, np.arange(900), None, chances.argmax(axis=1), positive=1)

    left_out = [MEASURES[name].of(points(weights * (group != one))).value for one in range(300)]
    found = estimate(MEASURES[name], points(weights), Units(group))
    assert found.variance == pytest.approx(299 * np.var(left_out), rel=0.1)


@pytest.mark.parametrize("events", [0, 1, 12, 30])
def test_the_score_interval(events):
    expected = binomtest(events, 30).proportion_ci(method="wilsoncc")
    assert score_interval(events / 30, 30, 1.959964) == pytest.approx(expected, abs=1e-6)


def test_no_wrong_row_does_not_mean_no_error(fit):
    easy = np.tile([[2.0, 0], [0, 2]], (15, 1)) + np.random.default_rng(0).normal(size=(30, 2)) / 20
    result = fit.evaluate(easy, np.tile([1, -1], 15))
    assert result.error == 0
    assert result.interval()[1] > 0.1


def test_rows_that_are_never_complete_are_counted(fit):
    new = km.gen_data(1, 3000, random_state=1)
    result = fit.evaluate(new.X, new.y)
    uncovered = np.maximum(0, 1 - new.propensity / 0.04)  # what a complete row's weight falls short by at that floor
    assert result.imputer_share == pytest.approx(uncovered.mean(), abs=0.04)
    assert "rest on the imputer alone" in str(result)


def test_the_criteria_equal_scikit_learns():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(200, 1, 1)) / 2
    y = (rng.random(200) < expit(3 * values[:, 0, 0])).astype(int)
    held, shares = SimpleNamespace(y=y), np.full(200, 1 / 200)
    assert roc_auc(held, values, shares)[0] == pytest.approx(1 - metrics.roc_auc_score(y, values.ravel()))
    assert log_loss(held, values, shares)[0, 0] == pytest.approx(metrics.log_loss(y, expit(3 * values.ravel())))


@pytest.mark.parametrize("criterion", ["log_loss", "roc_auc"])
def test_the_criteria_choose_rightly(criterion, data):
    assert km.dr(data.X, data.y, sigma=[1e-4, 0.5], lam=0.003, criterion=criterion, random_state=0).sigma_ == 0.5
    assert km.dr(data.X_full, data.y, criterion=criterion, random_state=0).score(data.X_full, data.y) > 0.85


def test_a_classifier_gets_the_users_own_columns(patients):
    X, y = patients

    class Checking(DummyClassifier):
        def predict_proba(self, new):
            assert new.dtypes.to_dict() == X.dtypes.to_dict()
            assert set(new["ward"].dropna()) <= set(X["ward"].dropna())
            return super().predict_proba(new)

    assert isinstance(km.validate(X, y, Checking(), random_state=0).metrics, pd.DataFrame)
