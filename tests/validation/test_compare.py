import numpy as np
import pandas as pd
import pytest
from plain import auc_within_folds
from scipy.stats import t
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import brier_score_loss
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.svm import SVC

import drkm4mc as km
from drkm4mc.cli.main import main
from drkm4mc.validation.comparison import STRATEGIES


def test_without_gaps_it_is_plain_cross_validation(data):
    X, y, folds = data.X_full, data.y, KFold(4)
    table = km.compare(X, y, [SVC(), DummyClassifier()], strategies=[], cv=folds, n_jobs=1).table
    good, bad = (cross_val_predict(estimator, X, y, cv=folds) != y for estimator in (SVC(), DummyClassifier()))
    np.testing.assert_allclose(table[["error", "observed_error"]].T, [[good.mean(), bad.mean()]] * 2)
    difference = bad * 1.0 - good
    by_sampling = t.ppf(0.975, 199) * difference.std(ddof=1) / 200**0.5
    assert table["excess"].iloc[1] == pytest.approx(difference.mean())
    assert by_sampling < difference.mean() - table["excess_low"].iloc[1] < 1.2 * by_sampling  # the fits vary a little


def test_models_that_learn_nothing_get_the_paired_t_interval(data):
    X, y = data.X_full, data.y
    constants = {str(label): DummyClassifier(strategy="constant", constant=label) for label in (-1, 1)}
    table = km.compare(X, y, constants, strategies=[], cv=KFold(4), n_jobs=1).table
    half_width = t.ppf(0.975, 199) * np.std(y, ddof=1) / 200**0.5
    assert table["excess_low"].iloc[1] == pytest.approx(abs(np.mean(y)) - half_width)


def test_on_model_1_dr_is_ahead_of_mean_imputation_and_clearly_of_cc(data):
    """A quarter of the rows are never complete, so the lead over mean imputation might be the imputer's doing."""
    options = {"strategies": ["cc", "mean", "dr"], "random_state": 0}
    table = km.compare(data.X, data.y, n_jobs=1, **options).table
    assert table.index.tolist() == ["dr", "mean", "cc"]
    assert table.loc["mean", "excess"] > 0.05
    assert table.loc["cc", "excess_low"] > 0
    pd.testing.assert_frame_equal(
        km.compare(data.X, data.y, n_jobs=2, **options).table.iloc[:, :-1], table.iloc[:, :-1]
    )


def test_it_ranks_by_any_metric_on_either_kind_of_row(data):
    folds = KFold(3)
    mine = {"boosting": HistGradientBoostingClassifier(max_iter=20)}
    result = km.compare(data.X, data.y, mine, strategies=["mean", "dr"], metric="observed_auc", cv=folds, n_jobs=1)
    table = result.table
    assert table["observed_auc"].is_monotonic_decreasing
    np.testing.assert_allclose(table["excess"], table["observed_auc"].max() - table["observed_auc"])
    risk = cross_val_predict(mine["boosting"], data.X, data.y, cv=folds, method="predict_proba")[:, 1]
    assert table.loc["boosting", "observed_auc"] == pytest.approx(auc_within_folds(data.y > 0, risk, folds))
    assert table.loc["boosting", "observed_brier"] == pytest.approx(brier_score_loss(data.y, risk))
    assert table.loc["mean", "observed_brier"] < 0.25  # it has no probabilities of its own
    assert "Brier score" in str(result)


def test_what_cannot_run_is_listed_with_the_reason(patients):
    X, y = patients[0].copy(), patients[1]
    X.loc[y == "ill", "dose"] = np.nan
    mine = {"boosting": HistGradientBoostingClassifier(max_iter=10), "svc": SVC()}
    result = km.compare(X, y, mine, strategies=["wcc", "mean"], cv=2, n_jobs=1, random_state=0)
    assert set(result.table.index) == {"boosting", "mean"}
    assert set(result.skipped) == {"wcc", "svc"}
    assert "Not run: wcc: WCC learns from complete rows only" in str(result)


@pytest.mark.parametrize("bug", [TypeError, IndexError, ValueError])
def test_a_bug_in_a_strategy_is_raised_rather_than_listed(bug, data, monkeypatch):
    def broken(*arguments):
        raise bug("ours")

    monkeypatch.setattr(km.strategies.MeanImputationClassifier, "_learn", broken)
    with pytest.raises(bug, match="ours"):
        km.compare(data.X, data.y, strategies=["cc", "mean"], cv=2, n_jobs=1)


def test_the_command(patients, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    patients[0].assign(outcome=patients[1])[:120].to_csv("t.csv")
    assert (
        main(
            [
                "compare",
                "t.csv",
                "--target",
                "outcome",
                "--folds",
                "2",
                "--jobs",
                "1",
                "--out",
                "o.csv",
                "--plot",
                "p.png",
            ]
        )
        == 0
    )
    assert "Not run" not in capsys.readouterr().out
    assert set(pd.read_csv("o.csv")["strategy"]) == set(STRATEGIES)
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")
