import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import drkm4mc as km
from drkm4mc import strategies

IMPUTING = [
    strategies.MeanImputationClassifier,
    strategies.KNNImputationClassifier,
    strategies.MultipleImputationClassifier,
]


def test_mean_imputation_is_the_usual_pipeline(data):
    ours = strategies.MeanImputationClassifier(SVC(tol=1e-9)).fit(data.X, data.y)
    peer = make_pipeline(SimpleImputer(), SVC(tol=1e-9)).fit(data.X, data.y)
    np.testing.assert_allclose(ours.decision_function(data.X), peer.decision_function(data.X), atol=1e-6)


@pytest.mark.parametrize("label_weight", [0, 1, 2])
def test_knn_imputation_against_a_plain_loop(label_weight, data):
    complete, filled = ~np.isnan(data.X[:, 1]), data.X.copy()
    known = np.column_stack([data.X[:, 0] / data.X[:, 0].std(), label_weight**0.5 * data.y / data.y.std()])
    for i in np.flatnonzero(~complete):
        filled[i, 1] = data.X[complete, 1][np.argsort(((known[complete] - known[i]) ** 2).sum(axis=1))[:10]].mean()
    ours = strategies.KNNImputationClassifier(SVC(tol=1e-9), label_weight=label_weight).fit(data.X, data.y)
    expected = SVC(tol=1e-9).fit(filled, data.y).decision_function(data.X_full)
    np.testing.assert_allclose(ours.decision_function(data.X_full), expected, atol=1e-6)


def test_multiple_imputation_pools_its_machines(data):
    fit = strategies.MultipleImputationClassifier(SVC(), n_imputations=3, random_state=0).fit(data.X, data.y)
    separate = np.array([machine.decision_function(data.X_full) for machine in fit.estimators_])
    assert len(np.unique(separate[:, 0])) == 3
    np.testing.assert_allclose(fit.decision_function(data.X_full), separate.mean(axis=0))


@pytest.mark.parametrize("strategy", [*IMPUTING, strategies.OracleClassifier])
def test_without_gaps_each_is_its_machine(strategy, data):
    expected = km.KernelMachine().fit(data.X_full, data.y).decision_function(data.X_full)
    np.testing.assert_allclose(
        strategy(km.KernelMachine()).fit(data.X_full, data.y).decision_function(data.X_full), expected
    )


def test_the_oracle_needs_the_hidden_values(data):
    with pytest.raises(ValueError, match="X_full"):
        strategies.OracleClassifier().fit(data.X, data.y)
    assert strategies.OracleClassifier(random_state=0).fit(data.X, data.y, data.X_full).score(data.X_full, data.y) > 0.9


@pytest.mark.parametrize("strategy", IMPUTING)
def test_a_users_table(strategy):
    X, y = km.load_vertebral()
    X = km.make_gaps(X.assign(tilt=pd.qcut(X.pelvic_tilt, 3)), ["tilt", "sacral_slope"], together=False, random_state=0)
    y = y.map({1: "abnormal", -1: "normal"})
    assert strategy(random_state=0).fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.75
    with pytest.raises(ValueError, match="no decision_function"):
        strategy(RandomForestClassifier()).fit(X, y)
