"""How often the 95% interval of `uncertainty` holds a row's true risk or mean, and how wide it is.

python benchmarks/uncertainty.py [FITS]

A cell has the coverage, averaged over new rows and over the fits, and then the mean width over the one constant width
that would cover 95%.
"""

import sys
import warnings
from itertools import product

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import special
from timing import show

import drkm4mc as km

NEW_ROWS = 300
TRUTHS = {
    "straight": lambda X: X[:, 0] - 0.7 * X[:, 1] + 0.4 * X[:, 2],
    "curved": lambda X: np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2],
    "steps": lambda X: 1.5 * (X[:, 0] > 0.5) - (X[:, 1] > 0) * (1 + (X[:, 2] > 0)),
    "straight, with gaps": lambda X: X[:, 0] - 0.7 * X[:, 1] + 0.4 * X[:, 2],
}
# From a signal and a generator: the outcome, the truth, and the options of the fit and of the interval.
KINDS = {
    "Two classes": lambda s, rng: (rng.random(len(s)) < special.expit(s), special.expit(s), {}, {}),
    "A number": lambda s, rng: (s + rng.normal(size=len(s)), s, {}, {}),
    "A count": lambda s, rng: (rng.poisson(2 * np.exp(s / 2)), 2 * np.exp(s / 2), {"outcome": "count"}, {}),
    "Ordered levels": lambda s, rng: (
        np.digitize(s + rng.logistic(size=len(s)), [-1, 1]),
        special.expit(np.column_stack([np.inf + s, s + 1, s - 1]))
        - special.expit(np.column_stack([s + 1, s - 1, s - np.inf])),
        {"outcome": "ordinal"},
        {},
    ),
    "A time": lambda s, rng: (
        censored(rng.exponential(np.exp(-s / 1.5)), rng),
        -np.expm1(-0.7 * np.exp(s / 1.5)),
        {},
        {"horizon": 0.7},
    ),
}


def censored(time, rng):
    end = rng.uniform(0, 3, len(time))
    return km.surv(np.minimum(time, end), time < end)


def misses_and_widths(kind, truth, n_rows, seed):
    warnings.simplefilter("ignore")
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows + NEW_ROWS, 6))
    y, expected, options, asked = KINDS[kind](TRUTHS[truth](X), rng)
    if "gaps" in truth:
        rank = pd.Series(y["event"] if y.dtype.names else y).rank(pct=True).to_numpy()[:n_rows]
        X[:n_rows, 0][rng.random(n_rows) < special.expit(3 * (rank - 0.6))] = np.nan
    fit = km.dr(X[:n_rows], y[:n_rows], future_gaps="random", n_jobs=1, random_state=seed, **options)
    found = fit.uncertainty(X[n_rows:], **asked)
    expected = expected[n_rows:] if expected.ndim == 1 else expected[n_rows + np.arange(NEW_ROWS), found["class"]]
    return np.array(
        [
            found.iloc[:, 0] - expected,
            found["high"] - found["low"],
            (found["low"] <= expected) & (expected <= found["high"]),
        ]
    )


def described(fits):
    misses, widths, is_covered = np.hstack(fits)
    return f"{is_covered.mean():.0%}; {widths.mean() / (2 * np.quantile(np.abs(misses), 0.95)):.2f}"


if __name__ == "__main__":
    n_fits = int(sys.argv[1]) if len(sys.argv) > 1 else 10
    cells = list(product(TRUTHS, [400, 2000], KINDS))
    runs = Parallel(-1)(
        delayed(misses_and_widths)(kind, truth, n, seed) for truth, n, kind in cells for seed in range(n_fits)
    )
    table = pd.Series({cell: described(runs[place * n_fits :][:n_fits]) for place, cell in enumerate(cells)})
    show(table.unstack(sort=False).rename_axis(["Truth", "Rows"]).reset_index().astype(str))
