"""Trying to recover rows and labels from a saved model."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.model_selection import KFold, PredefinedSplit

import drkm4mc as km
from drkm4mc.cli.main import main

N = 123  # no other size in a model is this


def table(n_columns=6):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(N, n_columns))
    y = (X[:, 0] + rng.normal(size=N) > 0).astype(int)
    y[0] = 2  # a class of one row
    return np.where((np.arange(N) % 4 == 1)[:, None] & (np.arange(n_columns) == 1), np.nan, X), y


def candidate_rows(model, n_columns):
    """Every vector in the model that might be a row, in the user's units."""
    rule = model.rule
    if hasattr(rule, "filling"):
        for basis in (rule.as_given.kernel.basis, rule.if_complete.kernel.basis):
            yield rule.filling.warping.undo((basis.centres / basis.scales)[:, :n_columns])
        yield model.population.scoring.warping.undo(model.population.normals.mean[:, :n_columns])
    else:
        yield rule.scaling.undo(rule.function.centres)
        yield model.population.normals.scaling.undo(model.population.normals.mean)


def recovered(path, X):
    """How many complete rows some vector of the model is within 0.2 of, in every column."""
    candidates = np.vstack(list(candidate_rows(km.load(path).model_, X.shape[1])))
    return np.sum(cdist(X[~np.isnan(X).any(axis=1)], candidates, "chebyshev").min(axis=1) < 0.2)


@pytest.mark.parametrize("options", [{}, {"kernel": "linear"}])
@pytest.mark.parametrize("n_columns", [10, 200])
def test_no_row_can_be_recovered(options, n_columns, tmp_path):
    X, y = table(n_columns)
    km.dr(X, y, random_state=0, **options).save(tmp_path / "m.npz")
    assert recovered(tmp_path / "m.npz", X) == 0
    with np.load(tmp_path / "m.npz") as arrays:
        values = np.concatenate([arrays[name] for name in arrays if name != "header"], axis=None)
        assert not any({N, N - N // 4 - 1} & set(arrays[name].shape) for name in arrays)
    assert not np.isin(X, values).any()


def test_the_same_attempt_recovers_the_rows_of_a_model_that_keeps_them(tmp_path):
    X, y = table()
    fit = km.dr(X, y, kernel="rbf", random_state=0)
    with pytest.raises(ValueError, match="keep_rows=True"):
        fit.save(tmp_path / "m.npz")
    assert not list(tmp_path.iterdir())
    fit.save(tmp_path / "m.npz", keep_rows=True)
    assert recovered(tmp_path / "m.npz", X) == np.sum(~np.isnan(X).any(axis=1))
    np.testing.assert_array_equal(km.load(tmp_path / "m.npz").propensity_, fit.propensity_)


@pytest.mark.parametrize("cv", [PredefinedSplit(np.arange(N) % 3), list(KFold(3).split(np.zeros(N)))])
def test_nothing_is_kept_by_row(cv, tmp_path):
    X, y = table()
    km.dr(X, y, kernel="linear", cv=cv, random_state=0).save(tmp_path / "m.npz")
    loaded = km.load(tmp_path / "m.npz")
    assert loaded.cv == type(cv).__name__
    assert not hasattr(loaded, "propensity_")
    counts = loaded.model_.propensities.counts
    assert counts.sum(axis=1).tolist() == [61, 61, 0]
    assert counts[counts > 0].min() >= 5


def test_the_command_refuses_before_it_trains_and_draws_rows_only_if_asked(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    X, y = table(3)
    pd.DataFrame(X).add_prefix("x").assign(y=y > 0).to_csv("t.csv", index=False)
    with monkeypatch.context() as patch:
        patch.setattr(km.GapClassifier, "fit", None)
        assert main(["fit", "t.csv", "--target", "y", "--out", "m.npz", "--sigma", "1"]) == 1
    assert "--keep-rows" in capsys.readouterr().err
    assert main(["fit", "t.csv", "--target", "y", "--out", "m.npz", "--sigma", "1", "--keep-rows"]) == 0

    drawn = []
    monkeypatch.setattr("matplotlib.axes.Axes.scatter", lambda ax, x, *rest, **style: drawn.append(len(x)))
    assert main(["inspect", "t.csv", "--target", "y", "--html", "p.html"]) == 0
    assert drawn == []
    assert main(["inspect", "t.csv", "--target", "y", "--html", "p.html", "--show-rows"]) == 0
    assert len(drawn) == 1
