"""Importance, coefficients, what gaps leave open, sensitivity, and the report."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, ndtri
from sklearn.linear_model import LogisticRegression

import drkm4mc as km
from drkm4mc.cli.main import main


def test_importance(wards_fit, wards):
    _, gappy, y = wards
    found = wards_fit.importance(gappy[1500:], y[1500:])
    assert found.index[0] == "strong"
    assert (found.loc[["strong", "weak", "ward"], ["low", "observed_low"]] > 0).all(axis=None)
    assert abs(found.loc["noise", "estimate"]) < 0.002
    assert found.loc["strong", "estimate"] > found.loc["strong", "observed"]  # a gap cannot be shuffled


def test_coefficients_are_in_the_users_units(wards):
    X, _, y = wards
    X = X.assign(strong=100 + 50 * X["strong"])
    fit = km.dr(X, y, kernel="linear", loss="logistic", lam=1e-8, random_state=0)
    encoded = pd.get_dummies(X, prefix_sep="=")[fit.coef_names_].to_numpy(float)
    np.testing.assert_allclose(encoded @ fit.coef_[0] + fit.intercept_, fit.decision_function(X), atol=1e-9)
    peer = LogisticRegression(C=1e9, solver="newton-cholesky").fit(encoded[:, :-1], y)
    np.testing.assert_allclose(fit.coef_[0, :3], peer.coef_[0, :3], rtol=0.01)
    assert not hasattr(km.dr(X[:50], y[:50]), "coef_")


def test_the_range_of_a_rows_risk(wards_fit, wards):
    full, gappy, _ = (part[1500:] for part in wards)
    explained = wards_fit.explain_gaps(gappy, level=0.8)
    np.testing.assert_allclose(explained["probability"], wards_fit.predict_proba(gappy)[:, 1])
    has_gaps = gappy.isna().any(axis=1)
    hidden = pd.Series(wards_fit.predict_proba(full)[:, 1], full.index)
    numeric_gap = has_gaps & gappy["ward"].notna()
    assert hidden.between(explained["gaps_low"], explained["gaps_high"])[numeric_gap].mean() == pytest.approx(
        0.8, abs=0.06
    )
    assert explained["probability"].between(explained["gaps_low"], explained["gaps_high"]).all()
    assert (explained.loc[~has_gaps, "gaps_low"] == explained.loc[~has_gaps, "gaps_high"]).all()
    assert (explained.loc[~has_gaps, "measure_next"] == "").all()
    assert (explained.loc[gappy["strong"].isna(), "measure_next"] == "strong").mean() > 0.98
    pd.testing.assert_frame_equal(wards_fit.explain_gaps(gappy[:9], level=0.8), explained[:9])


def test_the_range_holds_the_probability_when_other_columns_all_but_fix_a_gap():
    X, y = km.load_vertebral()  # one column is the sum of two others
    X = km.make_gaps(X, list(X), rate=0.2, together=False, random_state=1)
    explained = km.dr(X, y, random_state=0).explain_gaps(X)
    assert explained["probability"].between(explained["gaps_low"], explained["gaps_high"]).all()


def test_the_range_agrees_with_a_closed_form(wards_fit):
    row = pd.DataFrame({"noise": [0.0], "weak": [np.nan], "strong": [0.0], "ward": ["a"]})
    low, high = wards_fit.explain_gaps(row).loc[0, ["gaps_low", "gaps_high"]]
    assert (low, high) == pytest.approx(expit(0.7 * ndtri([0.05, 0.95])), abs=0.08)


def test_sensitivity_moves_the_risk_as_the_shift_says(wards):
    _, gappy, y = (part[:800] for part in wards)
    by_number = km.sensitivity(gappy, y, "strong", [-1, 0, 1], random_state=0)
    assert by_number["risk_with_gaps"].is_monotonic_increasing
    assert by_number.loc[0, ["risk_change", "changed"]].tolist() == [0, 0]
    assert by_number.loc[1, "risk_with_gaps"] - by_number.loc[-1, "risk_with_gaps"] > 0.25
    assert by_number.loc[0, "effect of strong"] == pytest.approx(0.53, abs=0.08)
    by_level = km.sensitivity(gappy, y, {"ward": "b"}, [-3, 3], random_state=0)
    assert by_level.loc[3, "risk_with_gaps"] > by_level.loc[-3, "risk_with_gaps"] + 0.02
    with pytest.raises(ValueError, match="Name one"):
        km.sensitivity(gappy[:100], y[:100], "ward")


def test_a_seed_gives_the_same_validation_in_python_and_on_the_command_line(wards, tmp_path, capsys):
    _, gappy, y = (part[:150] for part in wards)
    gappy.assign(y=y).to_csv(tmp_path / "t.csv", index=False)
    assert main(["validate", str(tmp_path / "t.csv"), "--target", "y", "--folds", "3", "--seed", "7"]) == 0
    measures = str(km.validate(gappy, y, cv=3, random_state=7)).split("\n\n")[0]
    assert measures in capsys.readouterr().out


def test_the_commands(wards, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    _, gappy, y = (part[:200] for part in wards)
    gappy.rename(columns={"strong": "<b>strong"}).assign(y=y.map({0: "well", 1: "ill"})).to_csv("t.csv", index=False)
    decision = ["--threshold", "0.2", "--positive", "ill"]
    assert (
        main(["validate", "t.csv", "--target", "y", "--folds", "3", "--html", "r.html", "--seed", "7", *decision]) == 0
    )
    assert "'ill', predicted from a probability of 0.2" in capsys.readouterr().out
    page = (tmp_path / "r.html").read_text("utf-8")
    for text in ("AUC", "Calibration slope", "Missing", "Assumes", "<td>7</td>", km.__version__, "Decision curve"):
        assert text in page
    assert "<b>" not in page
    assert not re.search(r"(src|href)=\"(?!data:)", page)

    assert main(["fit", "t.csv", "--target", "y", "--out", "m.npz", "--quiet"]) == 0
    assert main(["predict", "m.npz", "t.csv", "--out", "p.csv", "--explain", *decision]) == 0
    written = pd.read_csv("p.csv")
    assert ((written["prediction"] == "ill") == (written["probability_ill"] >= 0.2)).all()
    expected = km.load("m.npz").explain_gaps(pd.read_csv("t.csv").drop(columns="y"), positive="ill")
    np.testing.assert_allclose(written[["gaps_low", "gaps_high"]], expected[["gaps_low", "gaps_high"]])
