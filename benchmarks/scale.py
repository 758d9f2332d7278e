"""Large data: the routes' errors and speeds beside scikit-learn, and their growth with n.

python benchmarks/scale.py [errors] [peers] [growth] [rates]    (all four by default)
"""

import multiprocessing
import re
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from sklearn.kernel_approximation import Nystroem
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC
from timing import costs, seconds, show

import drkm4mc as km
from drkm4mc.parallel import single_threaded_blas

TABLES, RANK = ["model 1", "model 3", "many patterns"], 300


def table(name, n, seed=0):
    """X with gaps, y, and X without. 'many patterns' is model 3 with 8% of each column missing at random."""
    d = km.gen_data(1 if name == "model 1" else 3, n, seed)
    scattered = name == "many patterns"
    return (
        km.make_gaps(d.X_full, range(20), 0.08, together=False, random_state=seed) if scattered else d.X,
        d.y,
        d.X_full,
    )


def mistakes(model, name, transform=lambda X: X, n=50_000):
    """100 for each new row that the model gets wrong, and 0 for the rest."""
    _, y, X = table(name, n, seed=999)
    return 100.0 * (model.predict(transform(X)) != y)


def error(model, name, n=50_000):
    return mistakes(model, name, n=n).mean()


def weighted(name, n):
    """A standardised DR sample, its scaler, σ, and our λ for the cost C = 1."""
    s = km.augment(*table(name, n)[:2], random_state=0)
    scaler = StandardScaler().fit(s.X)
    return (scaler.transform(s.X), s.y, s.weight), scaler.transform, 1 / s.X.shape[1], 1 / (2 * s.weight.sum())


def nystroem_svc(sample, sigma):
    peer = make_pipeline(Nystroem(gamma=sigma, n_components=RANK, random_state=0), LinearSVC())
    return peer.fit(*sample[:2], linearsvc__sample_weight=sample[2])


def errors():
    """The RBF kernel's exact route beside its low-rank one."""
    rows = []
    for name in TABLES:
        found = {}
        for label, solver in {"Exact error, %": "auto", "Low-rank error, %": "nystroem"}.items():
            fits = (
                km.dr(*table(name, 2000, seed)[:2], kernel="rbf", solver=solver, random_state=seed) for seed in range(3)
            )
            found[label] = f"{np.mean([error(fit, name, n=20_000) for fit in fits]):.2f}"
        rows.append({"Table, n = 2,000": name, **found})
    show(rows)


def peers():
    rows = []
    for name in TABLES:
        for n, losses in ((5000, ["hinge"]), (100_000, ["quadratic", "logistic", "hinge"])):
            sample, scale, sigma, lam = weighted(name, n)
            start = time.perf_counter()
            peer = SVC(gamma=sigma, cache_size=2000).fit(*sample) if n == 5000 else nystroem_svc(sample, sigma)
            other, size = time.perf_counter() - start, 5000 if n == 5000 else 50_000
            theirs = mistakes(peer, name, scale, size)
            for loss in losses:
                ours = km.KernelMachine(lam, sigma, loss=loss, n_components=None if n == 5000 else RANK)
                own = seconds(partial(ours.fit, *sample), 2 if loss == "quadratic" or n == 5000 else 1)
                wrong = mistakes(ours, name, scale, size)
                rows.append(
                    {
                        "Table": name,
                        "n": f"{n:,}",
                        "Points": f"{len(sample[1]):,}",
                        "Route, loss": f"{ours.route_}, {loss}",
                        "Peer": "SVC" if n == 5000 else "Nystroem + LinearSVC",
                        "Ours, s": f"{own:.2f}",
                        "Peer, s": f"{other:.1f}",
                        "Ratio": f"{other / own:.1f}",
                        "Errors, %": f"{wrong.mean():.2f}, {theirs.mean():.2f}",
                        "Difference": f"{np.mean(wrong - theirs):+.2f} ± {np.std(wrong - theirs) / size**0.5:.2f}",
                    }
                )
    show(rows)


def measured(kernel, name, n):
    """One tuned fit, in a process of its own: its seconds, peak gigabytes, error and distance from the truth."""
    warnings.simplefilter("ignore", km.GapsMatterWarning)
    km.dr(*table(name, 300)[:2], kernel=kernel)
    X, y = table(name, n)[:2]
    start = time.perf_counter()
    fit = km.dr(X, y, kernel=kernel, random_state=0)
    spent = time.perf_counter() - start
    # Linux's own figure: getrusage would include the parent's peak.
    peak = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e9
    new = km.gen_data(3, 100_000, 999)
    risk = fit.predict_proba(new.X_full)[:, 1]
    # The error that the true probabilities imply has less noise than that against drawn labels.
    expected_error = np.where(risk >= 0.5, 1 - new.probability, new.probability).mean()
    return spent, peak, 100 * expected_error, np.abs(risk - new.probability).mean()


def growth():
    rows = []
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        for name, n in product(TABLES[1:], (10_000, 100_000, 1_000_000)):
            ours, rbf = (pool.submit(measured, kernel, name, n).result() for kernel in ("auto", "rbf"))
            labels = {
                "Seconds": "{:.1f}",
                "Peak, GB": "{:.1f}",
                "Error, %": "{:.2f}",
                "Distance from the truth": "{:.3f}",
            }
            cells = {
                label: f"{form} ({form})".format(own, other)
                for (label, form), own, other in zip(labels.items(), ours, rbf, strict=True)
            }
            rows.append({"Table": name, "Rows": f"{n:,}", **cells, "Time over RBF's": f"{ours[0] / rbf[0]:.1f}"})
    show(rows)


def rates():
    """The arithmetic that a route cannot avoid, over its whole time, against one core's matrix product."""
    rows = []
    for n, options in (
        (1500, {"solver": "dense"}),
        (5000, {"solver": "cached"}),
        (100_000, {"loss": "quadratic", "n_components": 600}),
        (100_000, {"n_components": RANK}),
        (100_000, {"loss": "quadratic", "kernel": "linear"}),
    ):
        sample, _, sigma, lam = weighted("model 3", n)
        machine = km.KernelMachine(lam, sigma, n_jobs=1, **options)
        shares = costs(partial(machine.fit, *sample))
        spent, (points, p), rank = (
            seconds(partial(machine.fit, *sample), 1),
            sample[0].shape,
            options.get("n_components"),
        )
        exact = machine.route_ in ("dense", "cached")
        kernel_value = 3 * p + 18  # a difference, square and sum for each column, and the exponential
        flops = points * (points * kernel_value if exact else rank * (kernel_value + rank) if rank else (p + 1) ** 2)
        square = np.ones((1500, 1500), np.float32 if exact else np.float64)
        with single_threaded_blas():
            peak = 2 * 1500**3 / seconds(partial(np.dot, square, square + 1))
        name, share = next(iter(shares.items()))
        rows.append(
            {
                "Route, loss": f"{machine.route_}, {machine.loss}",
                "Points": f"{points:,}",
                "GFLOP/s": f"{flops / spent / 1e9:.1f}",
                "Matrix product, GFLOP/s": f"{peak / 1e9:.0f}",
                "Share": f"{flops / spent / peak:.0%}",
                "Largest cost": f"`{name}` {share:.0%}",
            }
        )
    show(rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (errors, peers, growth, rates)}
    for name in sys.argv[1:] or parts:
        parts[name]()
