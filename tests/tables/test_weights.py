"""Counts and survey weights, which mean the same wherever they are taken."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold

import drkm4mc as km
from drkm4mc.cli.main import main
from drkm4mc.outcomes.labelled import read_labelled
from drkm4mc.tables import weights


def table_of_counts(people_per_cell):
    """Twelve cells, each listed once for each label, and their true risks."""
    cells = pd.DataFrame(product([0, 1], [0, 1, 2], [0, 1]), columns=["sex", "age", "smoker"])
    truth = expit(-2.9 + 2 * cells["sex"] + cells["age"] + cells["smoker"]).to_numpy()
    count = np.round(np.append(truth, 1 - truth) * people_per_cell)
    return pd.concat([cells, cells], ignore_index=True), np.repeat([1, 0], 12), count, truth


def kind(X, y, weight):
    return read_labelled(X, y, weight).weighting.kind


def test_counts_give_the_results_of_the_repeated_rows():
    X, y, count, truth = table_of_counts(201)
    X.loc[[0, 5, 12, 17], "smoker"] = np.nan
    rows = np.repeat(np.arange(24), count.astype(int))
    repeated = X.iloc[rows], y[rows]
    options = {"cv": 2, "random_state": 0}
    fit, expected = km.dr(X, y, sample_weight=count, **options), km.dr(*repeated, **options)
    np.testing.assert_array_equal(fit.predict_proba(X), expected.predict_proba(X))
    assert np.abs(fit.predict_proba(X[:12])[:, 1] - truth).max() < 0.05
    assert fit.summary().figures == expected.summary().figures
    assert "counts: 24 rows stand for 2,412 people" in str(fit.summary())

    linear = km.DoublyRobustClassifier(kernel="linear", cv=2)
    for measure in (
        lambda *table, **own: fit.evaluate(*table, **own).metrics,
        lambda *table, **own: km.validate(*table, linear, **options, **own).metrics,
        lambda *table, **own: km.compare(*table, [linear], strategies=[], n_jobs=1, **options, **own).table["error"],
        lambda *table, **own: km.sensitivity(*table, "smoker", [1], estimator=linear, random_state=0, **own),
    ):
        np.testing.assert_allclose(measure(X, y, sample_weight=count), measure(*repeated))


def test_round_counts_are_not_taken_for_copies():
    X, y, count, _ = table_of_counts(100)
    assert read_labelled(X, y, 10 * count).cluster.max() + 1 == 10 * count.sum()


def test_a_census_is_repeated_in_proportion(monkeypatch):
    monkeypatch.setattr(weights, "MAX_COUNTED_ROWS", 1000)
    X, y, count, _ = table_of_counts(1e7)
    rows = read_labelled(X, y, count)
    assert 1000 <= len(rows.y) <= 1024
    np.testing.assert_allclose(np.bincount(rows.source, rows.weight), count)


@pytest.mark.parametrize("n_levels", [2, 5, 1000])
def test_whole_survey_weights_in_the_thousands_are_ratios(n_levels):
    rng = np.random.default_rng(0)
    X = rng.integers(n_levels, size=(1000, 4))
    y = rng.random(1000) < expit(2 * X[:, 0] / n_levels - 1)
    weight = rng.integers(500, 5000, 1000)
    assert kind(X, y, weight) == "survey"
    fits = (km.cc(X, y, sample_weight=own, kernel="linear", random_state=0) for own in (weight, weight / 777))
    np.testing.assert_allclose(*(fit.predict_proba(X) for fit in fits), atol=1e-6)


def test_where_the_two_cannot_be_told_apart_it_asks():
    X, y, count, _ = table_of_counts(2000)
    X = X.drop(columns="smoker")  # so that cells repeat
    with pytest.raises(ValueError, match=r"counts of 24,000 people or the survey weights of 24.*km.counts\(weights\)"):
        km.dr(X, y, sample_weight=count)
    assert (kind(X, y, km.counts(count)), kind(X, y, km.survey_weights(count))) == ("counts", "survey")
    with pytest.raises(ValueError, match="Counts must be whole"):
        kind(X, y, km.counts(count / 7))
    with pytest.raises(ValueError, match="a splitter cannot"):
        km.dr(X, y, sample_weight=km.counts(count), cv=KFold(3))


@pytest.fixture(scope="module")
def case_control():
    """As many controls as cases, from a population in which a seventh are cases."""
    rng = np.random.default_rng(0)
    y = np.arange(600) % 2
    X = pd.DataFrame(rng.normal(size=(600, 2)) + y[:, None], columns=["a", "b"]).round(3)
    return X.assign(b=X["b"].mask(rng.random(600) < 0.2)), y, np.where(y, 1.5, 9.0)


def test_case_control_weights_reach_every_figure_and_are_stated(case_control, tmp_path):
    X, y, weight = case_control
    estimator = km.DoublyRobustClassifier(kernel="linear", loss="logistic")
    result = km.validate(X, y, estimator, sample_weight=weight, random_state=0)
    summary = result.estimator.summary()
    assert [summary.baseline_error, result.metrics.loc["baseline_error", "observed"]] == pytest.approx([1 / 7] * 2)
    assert "always naming the commoner class: error 14.3%" in str(summary)
    result.report(tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text()
    assert "1: 300 (14.3%)" in page

    strategies = ["mean", "multiple", "geometric_margin"]
    comparison = km.compare(X, y, [estimator], strategies=strategies, sample_weight=weight, n_jobs=1, random_state=0)
    assert comparison.table["observed_error"].tolist() == pytest.approx([result.observed_error] * 3, abs=0.015)
    assert comparison.skipped == {"geometric_margin": "It takes no sample weights."}
    table = km.sensitivity(X, y, "b", [0], estimator=estimator, sample_weight=weight, random_state=0)
    assert table.loc[0, ["error", "risk_with_gaps"]].tolist() == pytest.approx([summary.cv_error, 1 / 7], abs=0.025)
    for text in (str(summary), str(result), str(comparison), page):
        assert "survey weights" in text


def test_the_summary_states_class_weights(case_control):
    summary = km.cc(*case_control[:2], kernel="linear", class_weight={1: 5}).summary()
    assert "0: 1, 1: 5 (class_weight)" in str(summary)


def test_the_commands_take_a_column_of_weights(case_control, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    X, y, weight = case_control
    X.assign(y=y, w=weight).to_csv("t.csv", index=False)
    table = ["t.csv", "--target", "y", "--weight", "w"]
    assert main(["fit", *table, "--kernel", "linear", "--out", "m.npz"]) == 0
    expected = km.dr(X, y, sample_weight=weight, kernel="linear", random_state=0)
    np.testing.assert_allclose(km.load("m.npz").predict_proba(X), expected.predict_proba(X))
    capsys.readouterr()
    assert main(["evaluate", "m.npz", "t.csv"]) == 0
    assert capsys.readouterr().out.startswith(f"{expected.evaluate(X, pd.Series(y, name='y'), sample_weight=weight)}\n")
    for command in (["validate", "--kernel", "linear"], ["compare", "--strategies", "mean", "--jobs", "1"]):
        assert main([command[0], *table, *command[1:], "--folds", "2"]) == 0
        assert "survey weights" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("cell", "message"), [("100", "--weight-kind counts or --weight-kind survey"), ("", "row 2 is"), ("a lot", "row 2")]
)
def test_the_command_names_what_is_wrong_with_the_weights(cell, message, tmp_path, capsys):
    X, y, count, _ = table_of_counts(200)
    table = X.drop(columns="smoker").assign(y=y, n=[cell, *count[1:].astype(int)])
    table.to_csv(tmp_path / "t.csv", index=False)
    command = ["fit", str(tmp_path / "t.csv"), "--target", "y", "--weight", "n", "--out", str(tmp_path / "m.npz")]
    assert main(command) == 1
    assert message in capsys.readouterr().err
    assert main([*command, "--weight-kind", "counts", "--kernel", "linear"]) == (cell != "100")


@pytest.mark.parametrize("name", ["y", "sample_weight", "groups", "propensity"])
def test_the_same_index_in_another_order_is_refused(name, case_control):
    X, y, weight = case_control
    given = {"y": y, "sample_weight": weight, "groups": np.arange(600) // 2, "propensity": np.full(600, 0.8)}
    given = {key: pd.Series(values) for key, values in given.items()}
    given[name] = given[name].sample(frac=1, random_state=0)
    fit = km.dr(X, y, kernel="linear")
    for call in (km.dr, fit.evaluate):
        with pytest.raises(ValueError, match=f"X and {name} have the same index in different orders"):
            call(X, **given)
    if name == "y":
        for call in (fit.score, km.validate, lambda X, y: km.compare(X, y, [LogisticRegression()])):
            with pytest.raises(ValueError, match="different orders"):
                call(X, given["y"])
        assert fit.score(X, given["y"].loc[X.index]) == fit.score(X, pd.Series(y, X.index + 1000)) > 0.7
