"""The boosted trees, and their share beside the kernel."""

from dataclasses import replace

import lightgbm
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import drkm4mc as km
from drkm4mc.learners.default.kernel.ard import Examples
from drkm4mc.learners.default.trees import boosting, reading
from drkm4mc.learners.default.trees.forest import Forest, score_levels
from drkm4mc.outcomes.classes import Classes
from drkm4mc.tables.people import People


def staircase(n, seed, n_classes=2):
    """The log odds jump about along the first column, as with codes stored as numbers. The last column is noise."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"code": rng.integers(60, size=n), "dose": rng.normal(size=n), "noise": rng.normal(size=n)})
    effects = 2 * np.random.default_rng(0).normal(size=(60, n_classes))
    odds = np.exp(effects[X["code"]] + np.outer(X["dose"], np.arange(n_classes)))
    truth = odds / odds.sum(axis=1, keepdims=True)
    y = (truth.cumsum(axis=1) < rng.random((n, 1))).sum(axis=1)
    return X.mask(rng.random(X.shape) < [0, 0.1, 0.1]), y, truth


@pytest.fixture(scope="module")
def fit():
    return km.dr(*staircase(4000, 1)[:2], random_state=0)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_arrays_predict_as_lightgbm_does(n_classes):
    X, y, _ = staircase(2000, 0, n_classes)
    scores = (X / [20, 1, 1]).to_numpy()
    objective = {"objective": "binary"} if n_classes == 2 else {"objective": "multiclass", "num_class": 3}
    settings = objective | {"min_data_in_leaf": 60, "num_threads": 1, "verbose": -1}
    booster = lightgbm.train(settings, lightgbm.Dataset(score_levels(scores), y), 15)
    n_functions = booster.num_model_per_iteration()
    forest = reading.read_trees(
        booster.model_to_string(), np.zeros(n_functions), n_functions, scores, People.one_to_a_row(len(scores))
    )
    scores[::7, 0] = np.nan  # which training never lacked
    expected = booster.predict(score_levels(scores), raw_score=True)
    np.testing.assert_allclose(forest(scores).squeeze(), expected, atol=1e-5)
    np.testing.assert_allclose(Forest.mean([forest, forest])(scores), forest(scores), atol=1e-6)


def rows_in_leaves(forest, scores):
    """By a plain walk of each tree."""
    levels, counts = score_levels(scores), []
    for start in np.cumsum(forest.sizes) - forest.sizes:
        node = np.full(len(scores), start)
        for _ in range(boosting.MOST_LEAVES):
            level = levels[np.arange(len(scores)), forest.source[node] // 2]
            goes_high = np.where(np.isnan(level), forest.source[node] % 2, level > forest.cut[node]).astype(int)
            node = start + forest.children[node, goes_high]
        counts += np.unique(node, return_counts=True)[1].tolist()
    return np.array(counts)


def test_no_leaf_has_a_handful_of_rows(monkeypatch):
    """A few heavy rows make LightGBM overestimate the rows in a leaf."""
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(3000, 3))
    y = (rng.random(3000) < expit(3 * scores[:, 0])).astype(int)
    rows = Examples(scores, y, np.where(np.arange(3000) < 30, 50, 0.5), np.arange(3000), Classes.of(np.arange(2)))
    monkeypatch.setattr(boosting, "ROUNDS", range(0, 61, 60))

    def smallest_leaf():
        (boosted,) = boosting.boost_together([rows], [rows], np.random.default_rng(0))
        return rows_in_leaves(boosted.forest, scores).min()

    assert smallest_leaf() >= 5
    monkeypatch.setattr(reading, "HANDFUL", 1)
    assert smallest_leaf() < 5


def test_trees_take_a_share_where_they_help(fit):
    X, _, truth = staircase(5000, 2)
    kernel_alone = km.dr(*staircase(4000, 1)[:2], kernel="learnt", random_state=0)
    assert kernel_alone.summary().tree_share == 0 < fit.summary().tree_share
    assert f"boosted trees {fit.summary().tree_share:.0%}" in str(fit.summary())
    for estimand in ("same", "random"):
        ours, alone = (np.abs(own.predict_proba(X, future_gaps=estimand) - truth).mean() for own in (fit, kernel_alone))
        assert ours < 0.7 * alone
    assert fit.relevance_.sort_values().index.tolist() == ["noise", "dose", "code"]


def test_the_summary_describes_the_whole_model(fit):
    scores = fit.summary().observed_scores
    X, y, _ = staircase(20_000, 3)
    assert scores.error == pytest.approx(1 - fit.score(X, y), abs=0.025)  # the kernel alone is 0.15 worse


def test_blanking_a_useless_column_moves_the_trees_little(fit):
    X, _, _ = staircase(2000, 2)
    moved = np.abs(fit.predict_proba(X.assign(noise=np.nan)) - fit.predict_proba(X))
    assert moved.mean() < 0.02
    assert moved.max() < 0.2


def test_the_trees_come_back_from_a_file_and_depend_on_neither_threads_nor_batch(fit, tmp_path):
    X, _, _ = staircase(1500, 2)
    fit.save(tmp_path / "m.npz")
    expected = fit.predict_proba(X)
    np.testing.assert_array_equal(km.load(tmp_path / "m.npz").predict_proba(X), expected)
    np.testing.assert_array_equal(km.dr(*staircase(4000, 1)[:2], n_jobs=1, random_state=0).predict_proba(X), expected)
    np.testing.assert_allclose([fit.predict_proba(X[row : row + 1])[0] for row in range(30)], expected[:30], atol=1e-12)


@pytest.mark.parametrize("field", ["children", "source", "function", "sizes"])
def test_arrays_that_point_outside_the_trees_are_refused(fit, field):
    forest = fit.model_.rule.forest
    with pytest.raises(ValueError, match="trees"):
        replace(forest, **{field: getattr(forest, field) + 100})(np.zeros((1, 3)))


def test_boosting_stops_once_the_held_out_rows_gain_nothing():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(2, 2000, 3))

    def n_trees(log_odds):
        y = (rng.random(log_odds.shape) < expit(log_odds)).astype(int)
        classes = Classes.of(np.arange(2))
        train, held = (Examples(*part, np.ones(2000), np.arange(2000), classes) for part in zip(scores, y, strict=True))
        return sum(len(forest.sizes) for forest, _ in boosting.boost_together([train], [held], rng))

    assert n_trees(np.zeros((2, 2000))) == 0
    assert 0 < n_trees(3 * np.sign(scores[..., 0])) < boosting.ROUNDS[-1]


def test_the_trees_learn_from_the_rows_that_the_search_left_out(monkeypatch):
    monkeypatch.setattr("drkm4mc.learners.default.problem.LEARNT_SEARCH_ROWS", 2000)
    (X, y, _), (new, _, truth) = staircase(20_000, 1), staircase(5000, 2)
    of_few, of_all = (
        np.abs(km.dr(X[:n], y[:n], random_state=0).predict_proba(new) - truth).mean() for n in (2000, None)
    )
    assert of_all < 0.8 * of_few


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_lightgbm_prints_nothing(n_jobs, capfd):
    km.dr(*staircase(300, 1)[:2], n_jobs=n_jobs, random_state=0)
    assert capfd.readouterr().out == ""


def test_a_class_of_a_handful_gets_no_tree():
    X, y, _ = staircase(3000, 1, n_classes=3)
    fit = km.dr(X, np.where(np.arange(3000) < 3, 3, y), random_state=0)
    assert set(fit.model_.rule.forest.function) == {0, 1, 2}
    assert fit.predict_proba(X)[:, 3].mean() == pytest.approx(0.001, abs=0.001)


def test_the_signed_weights_correct_the_trees_too():
    """A dose is recorded more often for the positive class, which raises every complete row's risk."""
    X, y, truth = staircase(8000, 1)
    X = X.fillna(0).mask(
        (np.random.default_rng(0).random(8000) > np.where(y, 0.85, 0.7))[:, None] & [False, True, False]
    )
    fit = km.dr(X, y, random_state=0)
    assert fit.model_.rule.if_complete.forest_weight > 0
    new, _, truth = staircase(5000, 2)
    is_complete = new.notna().all(axis=1)
    same, random = (
        (fit.predict_proba(new[is_complete], future_gaps=estimand) - truth[is_complete])[:, 1].mean()
        for estimand in ("same", "random")
    )
    assert abs(random) < 0.01 < same


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("column", [np.zeros(900), np.where(np.arange(900) % 3, 1, np.nan), np.arange(900) < 8])
def test_columns_that_allow_no_split_give_the_base_rates(column, n_classes):
    y = np.random.default_rng(0).integers(n_classes, size=900)
    probabilities = km.dr(column[:, None], y, random_state=0).predict_proba(column[:, None])
    np.testing.assert_allclose(probabilities.mean(axis=0), np.bincount(y) / 900, atol=0.02)


def sites(n_rows, effects, rng):
    level = rng.integers(len(effects), size=n_rows)
    X = pd.DataFrame({"x": rng.normal(size=n_rows), "site": [f"site {own}" for own in level]})
    risk = expit(effects[level] + X["x"])
    return X.mask(rng.random(X.shape) < 0.03), rng.random(n_rows) < risk


def test_thousands_of_levels_keep_their_information_also_in_a_saved_model(tmp_path):
    rng = np.random.default_rng(0)
    effects = 2 * rng.normal(size=1000)
    (X, y), (X_new, y_new) = sites(8000, effects, rng), sites(4000, effects, rng)
    fit = km.dr(X, y, kernel="learnt", random_state=0)
    fit.save(tmp_path / "model.npz")
    risks = km.load(tmp_path / "model.npz").predict_proba(X_new)[:, 1]
    assert list(fit.model_.schema.level_means) == ["site"]
    assert np.mean((risks - y_new) ** 2) < 0.19  # without the site it is 0.23


def test_thousands_of_useless_levels_do_not_flatter_the_summary():
    rng = np.random.default_rng(0)
    X, _ = sites(8000, np.zeros(1000), rng)
    fit = km.dr(X, rng.random(8000) < 0.5, kernel="learnt", random_state=0)
    assert fit.summary().observed_scores.auc < 0.53
