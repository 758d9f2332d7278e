"""The routes for large data, and the memory budget."""

import os
import signal
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import drkm4mc as km
from drkm4mc import parallel

LOSSES = ["hinge", "quadratic", "logistic", "exponential"]


@pytest.fixture(scope="module")
def sample():
    d = km.gen_data(1, 500, random_state=0)
    return km.augment(d.X, d.y, random_state=0)


def values(sample, **options):
    machine = km.KernelMachine(0.002, 0.5, **{"tol": 1e-10, **options}).fit(sample.X, sample.y, sample.weight)
    return machine.decision_function(sample.X[:200])


def peak(work):
    tracemalloc.start()
    try:
        return work(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("loss", LOSSES)
def test_every_route_finds_the_same_function(loss, sample):
    exact = values(sample, loss=loss, solver="dense")
    np.testing.assert_allclose(values(sample, loss=loss, solver="cached", max_memory="6MB"), exact, atol=1e-4)
    np.testing.assert_allclose(values(sample, loss=loss, n_components=300), exact, atol=5e-3)


@pytest.mark.parametrize("loss", LOSSES)
def test_streamed_features_equal_stored_ones_for_any_workers(loss):
    d = km.gen_data(2, 40_000, random_state=0)

    def fit(**options):
        return km.KernelMachine(1e-3, loss=loss, n_components=60, **options).fit(d.X_full, d.y).function_.coef

    stored = fit(n_jobs=1)
    np.testing.assert_array_equal(fit(n_jobs=2, max_memory="12MB"), stored)


@pytest.mark.parametrize(
    ("n", "memory", "loss", "route"),
    [
        (500, 3e9, "quadratic", "dense"),
        (1200, 4e7, "hinge", "cached"),
        (1200, 4e7, "quadratic", "cached"),
        (30_000, 8e7, "quadratic", "nystroem"),
    ],
)
def test_the_route_fits_the_budget(n, memory, loss, route):
    d, test = km.gen_data(1, n, random_state=0), km.gen_data(1, 3000, random_state=1)
    options = {"loss": loss, "sigma": [0.3, 1], "min_propensity": 0.1, "max_memory": memory, "random_state": 0}
    km.dr(d.X[:300], d.y[:300], **options)  # loading compiled code takes memory too
    fit, used = peak(lambda: km.dr(d.X, d.y, **options))
    assert fit.summary().route == route
    assert f"Route                  {route}" in str(fit.summary())
    assert used < memory
    assert fit.score(test.X_full, test.y) > 0.86


def test_the_linear_kernel_builds_no_matrix():
    d = km.gen_data(2, 20_000, random_state=0)
    km.KernelMachine(kernel="linear").fit(d.X_full[:99], d.y[:99])
    assert peak(lambda: km.KernelMachine(kernel="linear").fit(d.X_full, d.y))[1] < 10 * d.X_full.nbytes


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_memory": "20MB"}, r"weighted sample of .* needs \d+\.\d MB.*Raise max_memory"),
        ({"solver": "dense"}, r"dense route on .* needs [\d,]+\.\d MB.*leave solver"),
        ({"n_components": 50_000, "kernel": "rbf"}, "nystroem route"),
        ({"n_components": 50_000}, "learnt kernel needs"),
    ],
)
def test_what_cannot_fit_is_refused_before_allocating(options, message):
    d = km.gen_data(1, 100_000, random_state=0)

    def attempt():
        with pytest.raises(MemoryError, match=message):
            km.dr(d.X, d.y, **options)

    assert peak(attempt)[1] < 20e6


def many_classes(n_rows, n_classes):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 5))
    y = np.digitize(X[:, 0] + rng.normal(size=n_rows), np.linspace(-2, 2, n_classes + 1)[1:-1])
    X[rng.random(X.shape) < 0.02] = np.nan
    return X, y


@pytest.mark.parametrize(
    ("kernel", "n_rows", "n_classes", "budget"),
    [("rbf", 25_000, 50, 200e6), ("auto", 3000, 30, 80e6), ("auto", 30_000, 2, 80e6)],
)
def test_the_budget_holds(kernel, n_rows, n_classes, budget):
    X, y = many_classes(n_rows, n_classes)
    km.dr(X[:300], y[:300] % 2, kernel=kernel)
    assert (
        peak(lambda: km.dr(X, y, outcome="classes", kernel=kernel, cv=2, max_memory=budget, random_state=0))[1] < budget
    )


def test_many_classes_are_refused_within_a_budget_too_small_for_them():
    X, y = many_classes(60_000, 50)

    def attempt():
        with pytest.raises(MemoryError, match="max_memory leaves 100.0 MB"):
            km.dr(X, y, outcome="classes", max_memory="100MB")

    assert peak(attempt)[1] < 100e6


def test_many_levels_are_refused_before_they_are_encoded():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({name: pd.Categorical(rng.integers(199, size=100_000)) for name in "abcde"})

    def attempt():
        with pytest.raises(MemoryError, match="encoded table needs 995.0 MB"):
            km.dr(X, np.arange(100_000) % 2, max_memory="200MB")

    assert peak(attempt)[1] < 20e6


def test_limits_on_columns_classes_and_levels():
    with pytest.raises(ValueError, match="limit is 20,000"):
        km.dr(np.zeros((4, 20_001)), [0, 1, 0, 1])
    with pytest.raises(ValueError, match="limit is 50"):
        km.dr(np.zeros((102, 1)), np.arange(102) // 2, outcome="classes")
    with pytest.raises(ValueError, match="limit is 200"):
        km.dr(pd.DataFrame({"grade": pd.Categorical(np.arange(999) % 201, ordered=True)}), np.arange(999) % 2)


def test_blas_gets_one_thread_and_is_restored(data):
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    def criterion(*arguments):
        seen.update(threads())
        return km.criteria.brier(*arguments)

    seen = set()
    with threadpool_limits(2, "blas"):
        before = threads()
        km.dr(data.X, data.y, sigma=1, criterion=criterion, n_jobs=2)
        assert (seen, threads()) == ({1}, before)


@pytest.mark.parametrize(("options", "stage"), [({}, "tuning"), ({"loss": "hinge"}, "duality gap")])
def test_progress(options, stage, data, monkeypatch, capsys):
    tqdm = parallel.tqdm
    monkeypatch.setattr(
        parallel, "tqdm", lambda *args, **kwargs: tqdm(*args, **kwargs | {"delay": 0, "mininterval": 0})
    )
    km.dr(data.X, data.y, sigma=1, **options)
    assert capsys.readouterr().err == ""
    km.dr(data.X, data.y, sigma=1, verbose=True, **options)
    assert stage in capsys.readouterr().err


@pytest.mark.skipif(os.name != "posix", reason="sends a POSIX signal")
def test_ctrl_c_stops_a_fit_that_would_take_many_minutes():
    script = (
        "import signal, drkm4mc as km; signal.signal(signal.SIGINT, signal.default_int_handler);"
        "d = km.gen_data(3, 300_000, 0); print(flush=True);"
        "km.KernelMachine(1e-6, solver='cached', loss='logistic', max_memory='500MB', verbose=True).fit(d.X_full, d.y)"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(4)
            process.send_signal(signal.SIGINT)
            assert b"KeyboardInterrupt" in process.communicate(timeout=60)[1]
        finally:
            process.kill()
