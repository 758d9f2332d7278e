"""Large data: the routes' errors and speeds beside scikit-learn, and their growth with n.

python benchmarks/scale.py [errors] [peers] [growth] [rates]    (all four by default; growth writes scale.png)
"""

import multiprocessing
import re
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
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
    rows = []
    for name in TABLES:
        routes = ({}, {"solver": "nystroem"})
        found = [
            [error(km.dr(*table(name, 2000, seed)[:2], random_state=seed, **route), name, n=20_000) for route in routes]
            for seed in range(3)
        ]
        exact, low_rank = np.mean(found, axis=0)
        rows.append(
            {"Table, n = 2,000": name, "Exact error, %": f"{exact:.2f}", "Low-rank error, %": f"{low_rank:.2f}"}
        )
    show(rows)
    rows = []
    for n in (2000, 2500, 3000, 5000, 20_000, 200_000):
        fits = [km.dr(*table("model 1", n, seed)[:2], random_state=seed) for seed in range(5)]
        found, routes = (
            [error(fit, "model 1") for fit in fits],
            ", ".join(sorted({fit.summary().route for fit in fits})),
        )
        rows.append(
            {
                "Model 1, n": f"{n:,}",
                "Route": routes,
                "Error, %": f"{np.mean(found):.2f} ± {np.std(found, ddof=1) / 5**0.5:.2f}",
            }
        )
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


def measured(method, name, n):
    """Seconds and peak gigabytes of one fit, in a process of its own."""
    km.dr(*table(name, 300)[:2])
    if method.startswith("dr()"):
        work = partial(km.dr, *table(name, n)[:2], random_state=0, min_propensity=0.1 if "floor" in method else None)
    else:
        sample, _, sigma, _ = weighted(name, n)
        work = (
            partial(SVC(gamma=sigma, cache_size=2000).fit, *sample)
            if method == "SVC"
            else partial(nystroem_svc, sample, sigma)
        )
    spent = seconds(work, 1)
    # Linux's own figure: getrusage would include the parent's peak.
    return spent, int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e9


def growth():
    series = {
        ("dr(), tuned", "model 3"): [1000, 3000, 10_000, 100_000, 1_000_000],
        ("dr(), tuned, floor 0.1", "model 3"): [100_000, 1_000_000],
        ("dr(), tuned", "many patterns"): [100_000, 1_000_000],
        ("SVC", "model 3"): [500, 1000, 3000],
        ("Nystroem + LinearSVC", "model 3"): [1000, 10_000, 100_000],
    }
    figure, rows = Figure(figsize=(10, 4.2), dpi=110, layout="constrained"), []
    axes = figure.subplots(1, 2)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        for (method, name), sizes in series.items():
            found = np.array([pool.submit(measured, method, name, n).result() for n in sizes])
            tuned = method.startswith("dr()")
            for ax, values in zip(axes, found.T, strict=True):
                ax.loglog(
                    sizes,
                    values,
                    "o-" if tuned else "s--",
                    label=f"{method if tuned else method + ', one fit'}: {name}",
                )
            if tuned:
                (small, _), (large, memory) = found[-2:]
                rows.append(
                    {
                        "Fit": method,
                        "Table": name,
                        "100,000 rows, s": f"{small:.1f}",
                        "1,000,000 rows, s": f"{large:.1f}",
                        "Ratio": f"{large / small:.1f}",
                        "Peak, GB": f"{memory:.2f}",
                    }
                )
    for ax, label in zip(axes, ("seconds", "peak memory of the process, GB"), strict=True):
        ax.set(xlabel="rows (20 columns, m = 5)", ylabel=label)
        ax.grid(alpha=0.3)
    axes[0].legend(fontsize=8)
    figure.savefig("scale.png")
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
