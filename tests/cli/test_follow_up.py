"""Competing risks, delayed entry, start–stop rows and exposure, from the commands."""

import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from follow_up import cohort, late_entry

import drkm4mc as km
from drkm4mc.cli.main import main

pytestmark = pytest.mark.filterwarnings("ignore::drkm4mc.FarValueWarning")


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(command, status=0):
        found = main(shlex.split(command))
        printed = "".join(capsys.readouterr())
        assert found == status, printed
        return printed

    return run


def test_causes_and_entry(run):
    X, y = cohort(900, np.random.default_rng(0), entry=late_entry)
    state = np.array(["well", "relapse", "death"])[y["cause"]]
    X.assign(start=y["entry"], end=y["time"], state=state).to_csv("t.csv", index=False)
    outcome = "--time end --event state --event-value relapse --entry start"
    assert "--censored" in run(f"fit t.csv {outcome} --out m.npz", status=1)
    summary = run(f"fit t.csv {outcome} --censored well --out m.npz")
    assert "'death' competes; 'well' is censored; entry is at 'start'" in summary

    fit = km.load("m.npz")
    run("predict m.npz t.csv --horizon 1.5 --given start --within 0.5 --durations --out p.csv")
    written, given = pd.read_csv("p.csv"), y["entry"]
    expected = {
        "risk_by_1.5": fit.predict_risk(X, 1.5, given=given),
        "risk_of_death_by_1.5": fit.predict_incidence(X, [1.5], given=given)[:, 1, 0],
        "risk_within_0.5": fit.predict_risk(X, given + 0.5, given=given),
        "restricted_mean_by_1.5": fit.predict_restricted_mean(X, 1.5, given=given),
        "median_time": fit.predict_median(X, given=given),
    }
    np.testing.assert_allclose(written[list(expected)], pd.DataFrame(expected), rtol=1e-6)
    assert "--given" in run("predict m.npz t.csv --within 0.5 --out p.csv", status=1)

    assert "Sensitivity" in run("evaluate m.npz t.csv --horizon 0.5 1 --threshold 0.2 --out e.csv --html e.html")
    in_python = fit.evaluate(
        X,
        km.surv(y["time"], state, event_value="relapse", censored="well", entry=given),
        horizon=[0.5, 1],
        threshold=0.2,
    )
    np.testing.assert_allclose(pd.read_csv("e.csv", index_col=["horizon", "measure"]), in_python.by_horizon, rtol=1e-6)
    assert "to 1.00, 1.00" in run("recalibrate m.npz t.csv --out r.npz")


def test_start_stop_rows(run):
    path = Path(__file__).parents[1] / "fixtures" / "cases" / "start_stop.csv"
    options = "--start tstart --time tstop --event status"
    assert "--id" in run(f"fit {path} {options} --out m.npz", status=1)
    assert "in 400 groups" in run(f"fit {path} {options} --id id --out m.npz")
    X, y, groups = km.landmarks(pd.read_csv(path), id="id", start="tstart", stop="tstop", event="status")
    np.testing.assert_allclose(km.load("m.npz").predict(X), km.dr(X, y, groups=groups, random_state=0).predict(X))
    run(f"evaluate m.npz {path} --out e.csv")
    np.testing.assert_allclose(
        pd.read_csv("e.csv", index_col=0), km.load("m.npz").evaluate(X, y, groups=groups).metrics
    )
    pd.read_csv(path).eval("site = id % 25").to_csv("t.csv", index=False)
    assert "in 25 groups" in run(f"fit t.csv {options} --id id --group site --out m.npz")
    assert "in 25 groups" in run("evaluate m.npz t.csv")


def test_exposure(run):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.normal(size=300), "years": rng.uniform(0.1, 5, 300)}).round(3)
    table = X.assign(claims=rng.poisson(X["years"] * np.exp(X["age"] / 2)))
    table.to_csv("t.csv", index=False, sep=";", decimal=",")
    assert "in proportion to the exposure 'years'" in run("fit t.csv --target claims --exposure years --out m.npz")
    run("predict m.npz t.csv --explain --out p.csv")
    expected = np.column_stack([km.load("m.npz").predict(X), km.load("m.npz").predict_interval(X)])
    np.testing.assert_allclose(pd.read_csv("p.csv")[["prediction", "outcome_low", "outcome_high"]], expected, rtol=1e-6)
    for command in ("evaluate m.npz t.csv", "validate t.csv --target claims --exposure years --folds 2"):
        assert "Poisson deviance" in run(command)
    run("inspect m.npz --html m.html")
    table.assign(years=X["years"].mask(X.index == 4, 0)).to_csv("t.csv", index=False)
    assert "'years' is zero in 1 rows, first in row" in run("predict m.npz t.csv --out p.csv", status=1)
