"""Models saved by released versions open whole, and the names in the present format stay as they are."""

import json
import re
import runpy
import sys
from dataclasses import make_dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import drkm4mc as km
from drkm4mc.storage.model_file import FORMAT
from drkm4mc.storage.parts import PARTS, Layout

FILES = Path(__file__).parents[1] / "fixtures"
NAMES = sorted(path.stem for path in (FILES / "format_2").glob("*.npz"))
MIXED_THE_ANSWERS = ["auto", "auto_agreeing", "class_weight", "lone_patient", "three_classes", "wide"]


def stored(name):
    """The model, its new rows and their labels, and what 0.2.0 gave for them."""
    recorded = json.loads((FILES / "format_2" / f"{name}.json").read_text())
    rows = pd.DataFrame(recorded["rows"]).apply(lambda column: column.infer_objects())
    return km.load(FILES / "format_2" / f"{name}.npz"), rows, np.array(recorded["labels"]), recorded


@pytest.mark.parametrize("name", [name for name in NAMES if name not in MIXED_THE_ANSWERS])
def test_a_model_that_answered_one_question_gives_what_it_gave(name):
    fit, X, y, recorded = stored(name)
    assert fit.predict(X).tolist() == recorded["predict"]
    np.testing.assert_allclose(fit.decision_function(X), recorded["decision_function"], atol=1e-8)
    metrics = fit.evaluate(X, y).metrics.drop(["average_precision", "observed_over_expected"], errors="ignore")
    expected = pd.DataFrame(recorded["evaluate"]).T
    np.testing.assert_allclose(metrics["observed"], expected.loc[metrics.index, "observed"], atol=1e-6)
    assert metrics["estimate"].between(expected["low"], expected["high"]).all()
    if "predict_proba" in recorded:
        np.testing.assert_allclose(fit.predict_proba(X), recorded["predict_proba"], atol=1e-9)
        explained = pd.DataFrame(recorded["explain_gaps"]).rename(columns={"low": "gaps_low", "high": "gaps_high"})
        pd.testing.assert_frame_equal(fit.explain_gaps(X)[list(explained)], explained, atol=1e-8)
        importance = fit.importance(X, y, columns=list(X)[:3])["observed"]
        assert importance.to_dict() == pytest.approx(recorded["importance"], abs=1e-8)


@pytest.mark.parametrize("name", MIXED_THE_ANSWERS)
def test_a_model_that_mixed_the_answers_holds_both_and_follows_the_new_rule(name):
    fit, X, _, recorded = stored(name)
    assert fit.future_gaps_ == ("random" if name == "auto" else "same")
    expected = np.array(recorded["predict_proba"])
    is_complete = X.notna().all(axis=1).to_numpy()
    by_answer = [fit.predict_proba(X, future_gaps=estimand) for estimand in ("random", "same")]
    mixed = np.where(is_complete[:, None], *by_answer)
    # 0.2.0 averaged over all the gaps of a row that had one too many.
    is_ordinary = np.isnan(fit.model_.read(X)).sum(axis=1) <= fit.model_.rule.filling.flags.most_gaps
    assert is_ordinary.mean() > 0.8
    np.testing.assert_allclose(mixed[is_ordinary], expected[is_ordinary], atol=1e-9)


@pytest.mark.parametrize("name", NAMES)
def test_it_keeps_its_summary_and_can_be_saved_again(name, tmp_path):
    fit, X, _, recorded = stored(name)
    summaries = [str(fit.summary())]
    summaries += [str(figures.if_complete) for figures in fit.summary().figures.values()]
    for line in recorded["summary"].splitlines():
        is_of_the_mixture = name == "auto" and "rows as given" in line
        for number in re.findall(r"\d[\d,.]*", line):
            assert is_of_the_mixture or any(number in text for text in summaries), line

    fit.save(tmp_path / "whole.npz", keep_rows=True)
    np.testing.assert_array_equal(km.load(tmp_path / "whole.npz").decision_function(X), fit.decision_function(X))
    if not name.startswith("rbf"):
        fit.save(tmp_path / "safe.npz")
        moved = np.abs(km.load(tmp_path / "safe.npz").predict_proba(X) - fit.predict_proba(X))
        assert moved.mean() < 0.01


def test_a_stored_logistic_regression_warns_that_its_equation_is_not_its_model():
    with pytest.warns(UserWarning, match="do not give predict_proba"):
        assert stored("linear_logistic")[0].coef_.shape == (1, 9)


def tuned_constants():
    """Each numeric constant whose comment says what it trades: its value, and whether it is part of the format."""
    found = {}
    for path in Path(km.__file__).parent.rglob("*.py"):
        for name, value, comment in re.findall(r"^([A-Z_]+) = ([-\d.e_*(), ]+)  # (.*)", path.read_text("utf-8"), re.M):
            found[name] = eval(value), "Part of the saved format" in comment
    return found


def test_the_stored_names_and_constants_are_those_of_the_format():
    """If this fails, saved models would no longer open, or would change. Keep the name, or start a new format."""
    names = {part: list(layout.attributes) for part, layout in PARTS.items()}
    constants = {name: np.asarray(value).tolist() for name, (value, is_fixed) in tuned_constants().items() if is_fixed}
    assert {"parts": names, "constants": constants} == json.loads((FILES / f"format_{FORMAT}.json").read_text())


def test_no_other_constant_moves_what_a_saved_model_predicts(tmp_path, monkeypatch):
    X = np.random.default_rng(0).normal(size=(400, 2))
    X[:, 1] = np.where(np.arange(400) % 3, X[:, 0] ** 2 + X[:, 1] / 4, np.nan)
    km.dr(X, X[:, 0] > 0.5, future_gaps="random", random_state=0).save(tmp_path / "curved.npz")

    def predictions():
        old = [model.decision_function(rows) for model, rows, *_ in map(stored, NAMES)]
        return np.concatenate([*old, km.load(tmp_path / "curved.npz").decision_function(X)], axis=None)

    def double(name):
        for module in [module for own, module in sys.modules.items() if own.startswith("drkm4mc.")]:
            if name in vars(module):
                monkeypatch.setattr(module, name, np.multiply(2, vars(module)[name]).tolist())

    before = predictions()
    free = [name for name, (_, is_fixed) in tuned_constants().items() if not is_fixed and not name.startswith("_")]
    assert len(free) > 150
    for name in free:
        double(name)
    np.testing.assert_allclose(predictions(), before, atol=1e-9)
    double("CURVE_SOFTENING")
    assert np.abs(predictions() - before).max() > 1e-3


def test_a_field_can_be_renamed_in_the_code_alone(monkeypatch):
    renamed = make_dataclass("Scores", ["error_rate", "low", "high", "auc", "brier"])
    attributes = PARTS["scores"].attributes | {"error": "error_rate"}
    model = stored("same")[0]
    monkeypatch.setitem(PARTS, "scores", Layout(renamed, attributes))
    assert stored("same")[0].summary().observed_scores.error_rate == model.summary().observed_scores.error


@pytest.mark.parametrize("name", ["classes", "ordinal", "continuous", "count", "survival", "linear", "recalibrated"])
def test_a_model_of_format_3_gives_what_it_gave(name):
    folder = FILES / "format_3"
    predictions = runpy.run_path(str(folder / "record.py"))["predictions"]
    recorded = json.loads((folder / "predictions.json").read_text())[name]
    given = predictions(km.load(folder / f"{name}.npz"), pd.read_csv(folder / "rows.csv"))
    np.testing.assert_allclose(given, recorded, atol=1e-6)


REGISTRY = FILES / "format_3_registry"


@pytest.mark.parametrize("name", sorted(path.stem for path in REGISTRY.glob("*.npz")))
def test_a_model_of_format_3_with_trees_and_many_levels_gives_what_it_gave(name, tmp_path):
    outputs = runpy.run_path(str(REGISTRY / "record.py"))["outputs"]
    recorded = json.loads((REGISTRY / "recorded.json").read_text())[name]
    fit, rows = km.load(REGISTRY / f"{name}.npz"), pd.read_csv(REGISTRY / "rows.csv")
    np.testing.assert_allclose(outputs(fit, rows), recorded["after"], rtol=1e-6, atol=1e-9)
    summary = str(fit.summary())
    assert "Fit it again before you share it" in summary
    assert [number for number in re.findall(r"\d[\d,.]*\d", recorded["summary"]) if number not in summary] == []

    fit.save(tmp_path / "again.npz")
    np.testing.assert_array_equal(outputs(km.load(tmp_path / "again.npz"), rows), outputs(fit, rows))
    fit.model_ = replace(fit.model_, updates={})
    np.testing.assert_allclose(outputs(fit, rows), recorded["before"], rtol=1e-6, atol=1e-9)
