"""Two-stage selection beside the LUM classifier of least cross-validated error.

python benchmarks/stable_selection.py [REPLICATIONS]

Instability is measured without DBI: it is the variance, over the replications, of the distance from
points on the true boundary to the fitted one.
"""

import sys

import numpy as np
from joblib import Parallel, delayed
from timing import show

import drkm4mc as km

SLOPES = np.array([1.0, 1.0, 0.0]) / np.sqrt(2)
SETTINGS = [("logistic", False), ("flipped", False), ("logistic", True)]


def sample(noise, n, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 3))
    if noise == "logistic":
        return X, 2.5 * X @ SLOPES + rng.logistic(size=n) > 0
    return X, (X @ SLOPES > 0) != (rng.random(n) < 0.15)


def replicate(noise, gaps, seed):
    (X, y), test = sample(noise, 200, seed), sample(noise, 20_000, 10**6)
    X = km.make_gaps(X, [1], 0.4, "mar", y=y, strength=1, random_state=seed) if gaps else X
    chosen = km.stability.select_stable(X, y, random_state=seed, n_jobs=1)
    on_boundary = test[0][:500] - np.outer(test[0][:500] @ SLOPES, SLOPES)
    out = []
    for gamma in (chosen.table["cv_error"].idxmin(), chosen.lum_gamma):
        fit = chosen.candidates[gamma].estimator
        rule = fit.model_.rule
        distance = fit.decision_function(on_boundary) / np.linalg.norm(rule.function.coef[:, 0] / rule.scaling.spread)
        out.append([100 * (1 - fit.score(*test)), chosen.table.loc[gamma, "dbi"], *distance])
    return out


def paired(values):
    difference = values[:, 1] - values[:, 0]
    return (
        "{:.2f}, {:.2f}".format(*values.mean(axis=0))
        + f" ({difference.mean():+.2f} ± {difference.std(ddof=1) / len(values) ** 0.5:.2f})"
    )


if __name__ == "__main__":
    reps, rows = int(sys.argv[1]) if len(sys.argv) > 1 else 400, []
    for noise, gaps in SETTINGS:
        found = np.array(Parallel(-1)(delayed(replicate)(noise, gaps, seed) for seed in range(reps)))
        spread = ((found[..., 2:] - found[..., 2:].mean(axis=0)) ** 2).mean(axis=2)
        rows.append(
            {
                "Labels": noise,
                "Gaps": "40%, DR" if gaps else "none",
                "Test error, %": paired(found[..., 0]),
                "DBI × 100": paired(100 * found[..., 1]),
                "True variance × 100": paired(100 * spread),
            }
        )
    show(rows)
