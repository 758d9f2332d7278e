"""Rows that are not independent, uneven weights, and users' own folds."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy.special import expit
from sklearn.model_selection import GroupKFold, KFold, PredefinedSplit, cross_validate
from sklearn.neighbors import KNeighborsClassifier

import drkm4mc as km
from drkm4mc.cli.main import main
from drkm4mc.outcomes.labelled import read_labelled


@pytest.fixture(scope="module")
def visits():
    """Five similar visits of each patient, whose label is random: no model can beat 50% on new patients."""
    rng = np.random.default_rng(0)
    patient = np.repeat(np.arange(80), 5)
    X = rng.normal(size=(80, 6))[patient] + rng.normal(size=(400, 6)) / 20
    return X, rng.permutation(np.arange(80) % 2)[patient], patient


@pytest.mark.parametrize("options", [{}, {"kernel": "rbf"}, {"cv": GroupKFold(4)}])
def test_a_patient_stays_in_one_fold(visits, options):
    X, y, patient = visits
    summary = km.dr(X, y, groups=patient, random_state=0, **options).summary()
    assert summary.cv_error > 0.35
    assert summary.scores.low is None or summary.scores.high - summary.scores.low > 0.2
    assert "in 80 groups" in str(summary)


def test_validate_and_compare_keep_groups_together(visits):
    X, y, patient = visits
    nearest = KNeighborsClassifier(1)
    assert km.validate(X, y, nearest, random_state=0).error < 0.05
    result = km.validate(X, y, nearest, patient, random_state=0)
    assert result.interval()[0] < 0.5 < result.interval()[1]
    assert np.sqrt(0.25 / 80) < result.standard_error < np.sqrt(0.25 / 40)  # of patients, and of how much fits vary
    table = km.compare(X, y, [nearest], strategies=["mean"], groups=patient, n_jobs=1, random_state=0).table
    assert (table["error"] > 0.35).all()


def test_a_splitter_that_splits_a_group_is_refused(visits):
    X, y, patient = visits
    with pytest.raises(ValueError, match="both sides of a split.*GroupKFold"):
        km.dr(X, y, groups=patient, cv=list(KFold(3, shuffle=True, random_state=0).split(X)))


def test_groups_are_routed(visits):
    X, y, patient = visits
    with sklearn.config_context(enable_metadata_routing=True):
        estimator = km.DoublyRobustClassifier(cv=GroupKFold(2)).set_fit_request(groups=True)
        found = cross_validate(estimator, X, y, cv=GroupKFold(2), params={"groups": patient}, return_estimator=True)
    assert [fit.summary().groups for fit in found["estimator"]] == [40, 40]


@pytest.mark.parametrize("flag", ["--id", "--group"])
def test_the_commands_group_rows(flag, visits, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    X, y, patient = visits
    pd.DataFrame(X).add_prefix("x").assign(y=y, patient=patient).to_csv("t.csv", index=False)
    assert main(["fit", "t.csv", "--target", "y", flag, "patient", "--out", "m.npz"]) == 0
    assert km.load("m.npz").summary().cv_error > 0.35
    capsys.readouterr()
    assert main(["evaluate", "m.npz", "t.csv"]) == 0
    assert "400 rows in 80 groups" in capsys.readouterr().out


@pytest.mark.parametrize("options", [{}, {"kernel": "rbf"}, {"cv": KFold(5, shuffle=True, random_state=0)}])
def test_copies_of_a_row_change_little(options):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3150, 6))
    y = rng.random(3150) < expit(2 * X[:, 0] + X[:, 1])
    once = km.dr(X[:150], y[:150], random_state=0, **options)
    copied = km.dr(np.tile(X[:150], (5, 1)), np.tile(y[:150], 5), random_state=0, **options)
    assert copied.summary().cv_error == pytest.approx(once.summary().cv_error, abs=0.07)
    assert copied.score(X[150:], y[150:]) == pytest.approx(once.score(X[150:], y[150:]), abs=0.03)


def n_clusters(X, y):
    return read_labelled(X, y).cluster.max() + 1


def test_equal_rows_of_a_discrete_table_are_different_people():
    rng = np.random.default_rng(0)
    X = rng.integers(3, size=(900, 4))
    noisy = rng.random(900) < expit(X[:, 0] - 1)
    assert n_clusters(X, noisy) == 900
    assert n_clusters(X, X[:, 0] > 0) == 900  # although equal rows agree in their labels
    assert n_clusters(np.tile(X, (3, 1)), np.tile(noisy, 3)) == 900


def test_resampled_rows_are_found():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=200).round(3), rng.integers(2, size=200), rng.normal(size=200)])
    X[::4, 2] = np.nan
    drawn = rng.integers(200, size=500)
    assert n_clusters(X[drawn], (np.arange(200) % 2)[drawn]) == len(set(drawn))


@pytest.mark.parametrize("kernel", ["auto", "rbf"])
def test_very_uneven_weights_give_no_confident_summary(kernel, data):
    weight = np.where(np.arange(200) < 3, 1e4, 1)
    with pytest.warns(UserWarning, match="count as about 3"):
        summary = km.dr(data.X_full, data.y, sample_weight=weight, kernel=kernel, random_state=0).summary()
    assert "Cross-validated        not given" in str(summary)
    assert summary.scores.high - summary.scores.low > 0.5


@pytest.mark.parametrize(("n", "kernel"), list(product([300, 30_000], ["auto", "rbf"])))
def test_a_splitter_sees_all_the_rows(n, kernel):
    d = km.gen_data(1, n, random_state=0)
    folds = PredefinedSplit(np.where(np.arange(n) < n // 3, 0, -1))
    weight = np.arange(n) % 50 > 0
    fit = km.cc(d.X_full, d.y, sample_weight=weight, cv=folds, kernel=kernel, lam=1 / n, max_memory="100MB")
    assert fit.summary().cv_error < 0.2
