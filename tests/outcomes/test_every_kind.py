"""Everything around a fit, for each kind of outcome: in Python, through a file, and by the commands."""

import pickle
import shlex
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import drkm4mc as km
from drkm4mc.cli.main import main

pytestmark = pytest.mark.filterwarnings("ignore::drkm4mc.WithheldWarning", "ignore::drkm4mc.FarValueWarning")

N = 240
OPTIONS = {
    "classes": "--target ill",
    "continuous": "--target pressure",
    "count": "--target visits --outcome count",
    "ordinal": "--target grade --outcome ordinal",
    "survival": "--time days --event status",
}
PREDICTORS = ["age", "marker", "noise", "ward"]


def clinic(seed, shift=0.0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(N, 3)), columns=PREDICTORS[:3]).assign(ward=rng.choice(list("ab"), N))
    signal = table["marker"] + table["age"] / 2 + shift
    time, end = 500 * rng.exponential(np.exp(-signal)), rng.uniform(200, 2000, N)
    return table.assign(
        marker=table["marker"].mask(rng.random(N) < 0.2),
        site=rng.choice(["north", "south"], N),
        ill=np.where(2 * signal + rng.logistic(size=N) > 0, "yes", "no"),
        pressure=130 + 10 * signal + 5 * rng.normal(size=N),
        visits=rng.poisson(2 * np.exp(signal / 2)),
        grade=np.digitize(2 * signal + rng.logistic(size=N), [-2, 0, 2]),
        days=np.minimum(time, end),
        status=np.where(time < end, "dead", "alive"),
    )


def outcome_in(table, kind):
    return km.surv(table["days"], table["status"]) if kind == "survival" else table[OPTIONS[kind].split()[1]]


def headline(fit, X):
    """What `contributions` and `explain_gaps` follow."""
    if not hasattr(fit, "predict_proba"):
        return fit.predict(X)
    return fit.predict_proba(X)[:, 1] if len(fit.classes_) == 2 else fit.predict_proba(X).max(axis=1)


@pytest.fixture(scope="module", params=OPTIONS)
def kind(request):
    return request.param


@pytest.fixture(scope="module")
def options(kind):
    return {"outcome": "auto" if kind == "survival" else kind, "random_state": 0}


@pytest.fixture(scope="module")
def rows(kind):
    return clinic(0)[PREDICTORS], outcome_in(clinic(0), kind)


@pytest.fixture(scope="module")
def model(rows, options):
    return km.dr(*rows, **options)


def test_explanations(model, kind):
    X, y = clinic(1)[PREDICTORS], outcome_in(clinic(1), kind)
    assert model.importance(X, y).index[0] == "marker"
    explained = model.explain_gaps(X)
    np.testing.assert_allclose(explained.iloc[:, 0], headline(model, X))
    assert ((explained["gaps_high"] > explained["gaps_low"]) == X["marker"].isna()).all()
    contributions = model.contributions(X[:40])
    np.testing.assert_allclose(contributions.sum(axis=1), headline(model, X[:40]))
    assert contributions[PREDICTORS].abs().mean().idxmax() == "marker"
    curve = km.plot_effect(model, "marker", ax=Figure().subplots()).lines[-1].get_ydata()
    assert curve[-1] > curve[0]
    bars = km.plot_contributions(model, X[X["marker"].isna()][:1], ax=Figure().subplots())
    assert any(label.get_text().startswith("marker is missing") for label in bars.get_yticklabels())


def test_the_uncertainty_of_a_prediction(model, tmp_path, monkeypatch):
    X = clinic(1)[PREDICTORS]
    found = model.uncertainty(X)
    np.testing.assert_allclose(found.iloc[:, 0], headline(model, X))
    half = model.uncertainty(X, 0.5)
    assert (np.diff([found["low"], half["low"], found.iloc[:, 0], half["high"], found["high"]], axis=0) > 0).all()
    assert km.plot_effect(model, "marker", ax=Figure().subplots()).collections

    monkeypatch.chdir(tmp_path)
    model.save("model.npz")
    X.to_csv("new.csv", index=False)
    assert main(["predict", "model.npz", "new.csv", "--out", "out.csv", "--uncertainty"]) == 0
    written = pd.read_csv("out.csv")[["confidence_low", "confidence_high"]]
    assert pd.read_csv("out.csv")["confidence_in"].str.match("probability_|prediction|risk_score").all()
    np.testing.assert_allclose(written, found[["low", "high"]], rtol=1e-6)


def test_validation_and_its_report(rows, options, tmp_path):
    result = km.validate(*rows, cv=3, **options)
    slope = result.metrics.loc["calibration_slope"]
    assert slope["low"] < 1 < slope["high"]
    assert pickle.loads(pickle.dumps(result)).metrics.equals(result.metrics)
    result.report(tmp_path / "page.html", by=clinic(0)["site"])
    page = (tmp_path / "page.html").read_text("utf-8")
    assert all(words in page for words in ('alt="Calibration"', "By site", "Forest plot of", "Effect of marker"))
    asked_by_tripod = ("Characteristics", "Rows needed", "(age, marker, noise, ward)", "only the author can supply")
    assert all(words in page for words in asked_by_tripod)
    assert f"of which {rows[0]['marker'].isna().sum()} lacked at least one predictor" in page


def test_comparison_and_sensitivity(rows, options):
    result = km.compare(*rows, strategies=["cc", "dr"], cv=2, n_jobs=1, **options)
    assert result.table["excess"].tolist()[0] == 0 < result.table["excess"].tolist()[1]
    assert "worse than the best" in str(result)
    with_gaps = km.sensitivity(*rows, "marker", [-1, 1], **options).filter(like="_with_gaps").squeeze()
    assert with_gaps[-1] != pytest.approx(with_gaps[1], rel=1e-3)


def test_a_saved_model_predicts_alike_and_holds_no_outcome(model, rows, kind, tmp_path):
    X, y = rows
    model.save(tmp_path / "model.npz")
    loaded = km.load(tmp_path / "model.npz")
    assert type(loaded) is type(model)
    assert str(loaded.evaluate(X, y)) == str(model.evaluate(X, y))
    with np.load(tmp_path / "model.npz") as arrays:
        stored = np.concatenate([arrays[name] for name in arrays if name != "header"], axis=None)
        assert not any(N in arrays[name].shape for name in arrays)
        header = arrays["header"].tobytes().decode()
    measured = clinic(0)[["pressure", "days"]].to_numpy().ravel()
    assert not np.isclose(stored[:, None], measured, rtol=1e-9).any()
    assert not any(repr(value)[:9] in header for value in measured.tolist())


def test_a_new_site(model, kind, tmp_path):
    def at_the_site(seed):
        table = pd.concat([clinic(own, shift=1.0) for own in (seed, seed + 1)], ignore_index=True)
        return table[PREDICTORS], outcome_in(table, kind)

    before = headline(model, at_the_site(3)[0])
    model.recalibrate(*at_the_site(1)).save(tmp_path / "model.npz")
    updated = km.load(tmp_path / "model.npz")
    old, new = (own.evaluate(*at_the_site(3)) for own in (model, updated))
    loss = "rmse" if "rmse" in new.metrics.index else "brier"
    assert new.versus(old).loc[loss, "observed_high"] < 0
    assert "Recalibrated" in str(updated.summary())
    np.testing.assert_array_equal(headline(model, at_the_site(3)[0]), before)


def test_the_commands(model, kind, tmp_path, monkeypatch, capsys):
    def run(command):
        assert main(shlex.split(command)) == 0
        return capsys.readouterr().out

    monkeypatch.chdir(tmp_path)
    outcomes = [word for word in OPTIONS[kind].split() if word in clinic(0)]
    clinic(0)[PREDICTORS + outcomes].to_csv("train.csv", index=False)
    new = clinic(1).assign(age=lambda table: table["age"] + 1)
    new.to_csv("new.csv", index=False)
    new[:20].to_csv("few.csv", index=False)

    run(f"fit train.csv {OPTIONS[kind]} --out model.npz")
    run("predict model.npz few.csv --out out.csv --explain")
    out = pd.read_csv("out.csv")
    assert out["prediction"].tolist() == pytest.approx(model.predict(new[PREDICTORS][:20]).tolist())
    assert out["reason_1"].str.match("marker|age").mean() > 0.8

    printed = run("evaluate model.npz new.csv --by site --html page.html --out table.csv")
    assert "Shifted since training in their values: 'age'." in printed
    table = pd.read_csv("table.csv", index_col=["group", "measure"])
    expected = model.evaluate(new[PREDICTORS], outcome_in(new, kind))
    np.testing.assert_allclose(table.loc["(all)"], expected.metrics, rtol=1e-6)
    np.testing.assert_allclose(table.loc["north"], expected.by(new["site"]).loc["north"], rtol=1e-6)
    assert "External validation" in (tmp_path / "page.html").read_text("utf-8")

    assert "Recalibrated" in run("recalibrate model.npz new.csv --out site.npz")
    assert "Calibration slope" in run(f"validate train.csv {OPTIONS[kind]} --folds 2 --quiet")
    assert "best" in run(f"compare train.csv {OPTIONS[kind]} --strategies cc wcc --folds 2 --jobs 1 --quiet")
    assert "Leading columns" in run("inspect site.npz")


def test_many_rows_without_a_label_point_to_survival(tmp_path, capsys):
    table = clinic(0)
    table[PREDICTORS].assign(ill=table["ill"].mask(table["status"] == "alive")).to_csv(tmp_path / "t.csv", index=False)
    assert main(["fit", str(tmp_path / "t.csv"), "--target", "ill", "--out", str(tmp_path / "m.npz")]) == 0
    assert "lost to follow-up, leaving them out biases" in capsys.readouterr().err


def test_a_number_from_a_pipe_needs_its_kind_named(tmp_path):
    def fit(*options):
        command = [sys.executable, "-m", "drkm4mc", "fit", "/dev/stdin", "--target", "pressure", *options]
        text = clinic(0)[["age", "pressure"]].to_csv(index=False)
        return subprocess.run([*command, "--out", tmp_path / "m.npz"], input=text, capture_output=True, text=True)

    assert "Pass --outcome continuous" in fit().stderr
    assert fit("--outcome", "continuous").returncode == 0
