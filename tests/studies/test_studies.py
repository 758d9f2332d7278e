import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from distributed import Client, LocalCluster
from joblib import parallel_config
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import drkm4mc as km
from drkm4mc.cli.main import main
from drkm4mc.datasets import stewart
from drkm4mc.datasets.real import bundled
from drkm4mc.studies import liu_goldberg, store
from drkm4mc.studies.liu_goldberg import LiuGoldberg
from drkm4mc.studies.runner import Plan, run

SMALL = ["reproduce", "table2", "--model", "1", "--n", "100", "--method", "CC", "DR1", "--quiet"]
LONGER = [*SMALL, "--reps", "24"]


def recorded(folder):
    if not (folder / store.FILE).exists():
        return 0
    with closing(sqlite3.connect(folder / store.FILE, timeout=30)) as db:
        ready = db.execute("SELECT count(*) FROM sqlite_master WHERE name = 'fits'").fetchone()[0]
        return ready and db.execute("SELECT count(*) FROM fits").fetchone()[0]


def wait_for_results(folder, at_least):
    deadline = time.monotonic() + 180
    while recorded(folder) < at_least:
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reference")
    assert main([*LONGER, "--jobs", "1", "--out", str(folder)]) == 0
    return (folder / "replications.csv").read_text()


@pytest.mark.parametrize("protocol", ["authors", "corrected"])
@pytest.mark.parametrize(
    ("table", "filters", "figures"),
    [("table2", ["--n", "100"], ["figure1", "figure2", "figure3"]), ("table4", ["--dataset", "liver"], ["figure4"])],
)
def test_end_to_end(table, filters, figures, protocol, tmp_path, capsys):
    assert main(["reproduce", table, "--protocol", protocol, "--reps", "2", "--out", str(tmp_path), *filters]) == 0
    fits, summary = (pd.read_csv(tmp_path / f"{name}.csv") for name in ("replications", "summary"))
    published = bundled(f"liu_goldberg_{table}")
    assert list(summary) == list(published)
    assert set(summary["method"]) == {*published["method"], "dr_default"}
    assert len(fits) == 2 * len(summary) == 2 * 13 * len(figures)
    np.testing.assert_allclose(summary["mean"], fits["risk"].to_numpy().reshape(-1, 2).mean(axis=1), atol=1e-4)
    for text in (capsys.readouterr().out, *((tmp_path / f"table.{kind}").read_text("utf-8") for kind in ("md", "tex"))):
        assert "the test error rate" in text
        assert "No fit failed" in text
        assert ("(1.67)" if table == "table2" else "(1.63)") in text
    assert sorted(path.stem for path in tmp_path.glob("*.png")) == figures


@pytest.mark.parametrize(
    ("study", "filters", "methods", "published"),
    [
        ("stewart1", "--p 2 --bayes 0.25 --missing 0.4 --beta 5 --mechanism MAR_XY", 3, "17.2 [15.6, 18.9]"),
        ("stewart2", "--boundary linear --beta -6 --mechanism MAR_X", 7, "6.1 [4.7, 7.8]"),
        ("stewart2", "--boundary nonlinear --beta 6 --mechanism MAR_XY", 6, "20.0 [16.8, 21.5]"),
    ],
)
def test_stewart_end_to_end(study, filters, methods, published, tmp_path, capsys):
    assert main(["reproduce", study, "--reps", "3", "--jobs", "1", "--out", str(tmp_path), *filters.split()]) == 0
    assert published in capsys.readouterr().out
    medians = pd.read_csv(tmp_path / "summary.csv").set_index("method")["median"]
    assert len(medians) == methods
    assert medians["DR"] < medians["CC"] / 2
    assert (tmp_path / "figure.png").exists()


def test_stewarts_data_have_the_stated_risks_and_gaps():
    rng = np.random.default_rng(0)
    X, y = stewart.two_normals(100_000, 20, 0.25, rng)
    assert 1 - LinearDiscriminantAnalysis().fit(X, y).score(X, y) == pytest.approx(0.25, abs=0.005)
    assert np.isnan(stewart.first_column_gaps(X, y, "MNAR_XY", -5, 0.4, rng)).sum() / len(y) == pytest.approx(
        0.4, abs=0.01
    )
    for boundary in ("linear", "nonlinear"):
        X, y = stewart.logistic_boundary(50_000, boundary, rng)
        terms = np.hstack([X - 10, (X - 10) ** 2])
        assert (y.mean(), LogisticRegression().fit(terms, y).score(terms, y)) == pytest.approx((0, 0.85), abs=0.015)
        assert np.isnan(stewart.chained_gaps(X, y, "MAR_XY", 2, rng)).any(axis=1).mean() == pytest.approx(0.7, abs=0.01)


def test_a_result_depends_only_on_the_seed_and_its_key(reference, tmp_path):
    plan = Plan(LiuGoldberg("table2"), reps=2, only={"n": [100], "method": ["DR1"]})
    others = run(plan, tmp_path / "a", jobs=2, progress=False).query("model == 1")
    (tmp_path / "reference.csv").write_text(reference)
    expected = pd.read_csv(tmp_path / "reference.csv").query("method == 'DR1' and rep < 2")
    np.testing.assert_allclose(others["risk"], expected["risk"])
    reseeded = run(Plan(plan.study, 2, 1, plan.only), tmp_path / "b", jobs=1, progress=False).query("model == 1")
    assert not np.allclose(reseeded["risk"], expected["risk"])


@pytest.mark.skipif(not hasattr(os, "killpg"), reason="needs POSIX process groups")
def test_a_killed_run_resumes(reference, tmp_path):
    command = [*LONGER, "--out", str(tmp_path)]
    with subprocess.Popen(
        [sys.executable, "-m", "drkm4mc", *command, "--jobs", "1"], start_new_session=True
    ) as process:
        wait_for_results(tmp_path, 6)
        os.killpg(process.pid, signal.SIGKILL)
    assert 6 <= recorded(tmp_path) < 48
    assert main(command) == 0
    assert (tmp_path / "replications.csv").read_text() == reference


@pytest.mark.parametrize("other", [["--seed", "1"], ["--reps", "2"], ["--protocol", "corrected"], ["--n", "200"]])
def test_resuming_with_other_settings_is_refused(other, tmp_path, capsys):
    command = [*SMALL, "--reps", "1", "--jobs", "1", "--out", str(tmp_path)]
    assert main(command) == 0
    assert main(command + other) == 1
    assert "other settings" in capsys.readouterr().err
    assert recorded(tmp_path) == 2


def test_other_files_and_bad_filters_are_refused(tmp_path, capsys):
    (tmp_path / "summary.csv").write_text("mine")
    assert main([*SMALL, "--out", str(tmp_path)]) == 1
    assert (tmp_path / "summary.csv").read_text() == "mine"
    assert main(["reproduce", "table4", "--method", "DR9", "--out", str(tmp_path / "a")]) == 1
    assert "'DR1', 'DR2'" in capsys.readouterr().err


def test_results_of_format_1_still_open(tmp_path):
    shutil.copy(Path(__file__).parents[1] / "fixtures" / "study_format_1.sqlite", tmp_path / store.FILE)
    with closing(sqlite3.connect(tmp_path / store.FILE)) as db:
        scores = [score for (score,) in db.execute("SELECT score FROM fits ORDER BY method, rep")]
    assert main([*SMALL, "--reps", "2", "--out", str(tmp_path)]) == 0
    np.testing.assert_allclose(pd.read_csv(tmp_path / "replications.csv")["risk"], scores)


@pytest.mark.parametrize("finished", [True, False])
def test_a_run_with_livers_misprinted_gaps_is_shown_but_not_continued(finished, tmp_path, monkeypatch, capsys):
    shutil.copy(Path(__file__).parents[1] / "fixtures" / "study_format_1_liver.sqlite", tmp_path / store.FILE)
    command = [
        "reproduce",
        "table4",
        "--dataset",
        "liver",
        "--method",
        "CC",
        "Full",
        "--reps",
        "2",
        "--out",
        str(tmp_path),
    ]
    if finished:
        assert main(command) == 0
        assert "sign that Table 3 misprints" in capsys.readouterr().out
        assert "made with drkm4mc 0.1.0" in (tmp_path / "table.md").read_text("utf-8")
        assert (tmp_path / "figure4.png").exists()
        return
    with closing(sqlite3.connect(tmp_path / store.FILE)) as db, db:
        db.execute("DELETE FROM fits WHERE rep = 1")
    monkeypatch.setattr(store, "__version__", "0.1.0")  # the revision alone must stop it
    assert main(command) == 1
    assert "unfinished run" in capsys.readouterr().err


def test_workers_end_when_their_parent_is_killed(tmp_path):
    command = [sys.executable, "-m", "drkm4mc", *SMALL, "--reps", "5000", "--jobs", "2", "--out", str(tmp_path)]
    parent = subprocess.Popen(command, stderr=subprocess.DEVNULL)
    try:
        wait_for_results(tmp_path, 2)
        workers = psutil.Process(parent.pid).children()
    finally:
        parent.kill()
        parent.wait()
    assert len(workers) >= 2
    deadline = time.monotonic() + 60
    while any(worker.is_running() and worker.status() != psutil.STATUS_ZOMBIE for worker in workers):
        assert time.monotonic() < deadline
        time.sleep(0.1)


def test_a_failed_fit_is_counted_and_shown(tmp_path, monkeypatch, capsys):
    make_method = liu_goldberg.make_method
    monkeypatch.setattr(
        liu_goldberg,
        "make_method",
        lambda name, *rest: make_method(name, *rest).set_params(**{"cv": 1} if name == "CC" else {}),
    )
    assert main([*SMALL, "--reps", "2", "--jobs", "1", "--out", str(tmp_path)]) == 0
    assert "2 of 4 fits failed" in capsys.readouterr().out
    assert pd.read_csv(tmp_path / "comparison.csv")["failed"].tolist() == [2, 0]
    assert pd.read_csv(tmp_path / "replications.csv")["failure"][:2].str.contains("cv must be").all()


class RaisingStudy:
    """A study whose second method raises `error`, if there is one."""

    revision = 1
    name = "raising"
    keys = ("n",)
    cells = [(1,)]
    methods = ("sound", "raises")
    score = "risk"

    def __init__(self, error):
        self.error = error

    def replicate(self, cell, rep, seed):
        def risk(method):
            if method == "raises" and self.error:
                raise self.error("the\nreason")
            return 1.0

        return risk


@pytest.mark.parametrize("error", [ValueError, np.linalg.LinAlgError])
def test_a_refusal_or_a_singular_matrix_is_a_failed_fit(error, tmp_path):
    fits = run(Plan(RaisingStudy(error), reps=1), tmp_path, jobs=1, progress=False)
    assert fits["failure"].tolist() == ["", f"{error.__name__}: the reason"]
    np.testing.assert_array_equal(fits["risk"], [1, np.nan])


@pytest.mark.parametrize("error", [TypeError, KeyError, AttributeError, RuntimeError, MemoryError])
def test_any_other_error_stops_the_run_and_resuming_retries_it(error, tmp_path):
    with pytest.raises(error):
        run(Plan(RaisingStudy(error), reps=1), tmp_path, jobs=1, progress=False)
    assert recorded(tmp_path) == 0
    fits = run(Plan(RaisingStudy(None), reps=1), tmp_path, jobs=1, progress=False)
    assert fits["risk"].tolist() == [1, 1]


def test_importing_the_studies_does_not_load_matplotlib():
    code = "import sys, drkm4mc.cli.reproduce; assert 'matplotlib' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        yield cluster


def test_a_dask_cluster_that_loses_a_worker_gives_the_same_results(cluster, reference, tmp_path):
    victim, when_killed = cluster.workers[0].pid, []

    def kill():
        wait_for_results(tmp_path, 6)
        os.kill(victim, getattr(signal, "SIGKILL", signal.SIGTERM))
        when_killed.append(recorded(tmp_path))

    killer = threading.Thread(target=kill)
    killer.start()
    assert main([*LONGER, "--scheduler", cluster.scheduler_address, "--out", str(tmp_path)]) == 0
    killer.join()
    assert when_killed[0] < 48
    assert (tmp_path / "replications.csv").read_text() == reference


def test_a_dask_worker_of_another_version_is_refused(cluster, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("drkm4mc.studies.runner.__version__", "9.9")
    assert main([*SMALL, "--reps", "2", "--scheduler", cluster.scheduler_address, "--out", str(tmp_path)]) == 1
    assert f"worker has drkm4mc {km.__version__}, not 9.9" in capsys.readouterr().err
    assert recorded(tmp_path) == 0


def test_a_fit_under_the_dask_backend_is_the_same(cluster, data, fit):
    with Client(cluster), parallel_config(backend="dask"):
        refit = km.dr(data.X, data.y, random_state=0)
    np.testing.assert_array_equal(refit.decision_function(data.X), fit.decision_function(data.X))


def test_the_baseline_svm_agrees_with_libsvm():
    study, differences = LiuGoldberg("table2"), []
    for rep in range(6):
        _, (_, y, X, X_test, y_test) = study.data((1, 200), rep, 0)
        scaler = StandardScaler().fit(X)
        peer = GridSearchCV(SVC(gamma=1 / 2), {"C": 2.0 ** np.arange(-6, 7)}, cv=KFold(10)).fit(scaler.transform(X), y)
        differences.append(
            study.replicate((1, 200), rep, 0)("Full") - 4 * (1 - peer.score(scaler.transform(X_test), y_test))
        )
    assert abs(np.mean(differences)) < 0.03
