"""How often the 95% intervals of evaluate() hold the truth, and the 90% ranges of explain_gaps() a hidden risk.

python benchmarks/interval_coverage.py [REPLICATIONS]

Each scenario trains one model on 1,000 rows. The truth is its measure on 300,000 new rows, as given and complete.
An interval counts only where its measure is defined.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import special
from timing import show

import drkm4mc as km
from drkm4mc.assessment.measures import MEASURES, Points

SIZES = (30, 200, 2000)
VISITS = 5


def draw(scenario, n, rng):
    """The rows with and without gaps, their labels, and their groups."""
    full = rng.normal(size=(n, 3))
    luck = rng.random(n)
    groups = None
    if scenario == "groups":
        groups = np.arange(n) // VISITS
        full = (2 * full[groups] + rng.normal(size=(n, 3))) / np.sqrt(5)
        luck = luck[groups]
    full[:, 1] = 0.6 * full[:, 0] + 0.8 * full[:, 1]
    intercept, slope = {"rare outcome": (-4, 1), "few errors": (0, 12)}.get(scenario, (0, 1))
    y = (luck < special.expit(intercept + slope * (full[:, 0] + full[:, 1]))).astype(int)
    seen = (
        special.expit(0.3 + (2 * y - 1) * (0.7 + 0.7 * full[:, 0])) if scenario == "gaps depend on the label" else 0.8
    )
    gappy = full.copy()
    gappy[rng.random(n) > seen, 1] = np.nan
    return gappy, full, y, groups


def true_measures(fit, X, y):
    chances = fit.predict_proba(X)
    points = Points(y, chances.argmax(axis=1), chances, np.ones(len(y)), np.arange(len(y)), positive=1)
    return pd.Series({name: measure.of(points).value for name, measure in MEASURES.items()})


def coverage(scenario, n, replications):
    warnings.simplefilter("ignore")
    gappy, _, y, groups = draw(scenario, 1000, np.random.default_rng(0))
    fit = km.dr(gappy, y, groups=groups, random_state=0, n_jobs=1)
    gappy, full, y, _ = draw(scenario, 300_000, np.random.default_rng(1))
    truth = {"": true_measures(fit, full, y), "observed_": true_measures(fit, gappy, y)}

    hits = []
    for replication in range(replications):
        gappy, _, y, groups = draw(scenario, n, np.random.default_rng([n, replication]))
        found = fit.evaluate(gappy, y, groups=groups, random_state=replication).metrics
        for kind, values in truth.items():
            covered = values[found.index].between(found[f"{kind}low"], found[f"{kind}high"])
            hits += [(kind + name, hit) for name, hit in covered.items()]
    shares = pd.DataFrame(hits).groupby(0)[1].agg(["mean", "size"])
    shares = 100 * shares.loc[shares["size"] >= replications / 4, "mean"]
    shown = {name: f"{shares[name]:.0f}, {shares['observed_' + name]:.0f}" for name in ("error", "auc", "brier")}
    return {
        "Scenario": scenario,
        "Rows": n,
        **shown,
        "Least of all the measures": f"{shares.min():.0f} ({shares.idxmin()})",
    }


def range_coverage(name, X, y):
    """Hide a fifth of the cells, in training and in the other half of the rows."""
    warnings.simplefilter("ignore")
    gappy = X.mask(np.random.default_rng(0).random(X.shape) < 0.2)
    fit = km.dr(gappy[::2], y[::2], random_state=0, n_jobs=1)
    has_gaps = gappy[1::2].isna().any(axis=1)
    explained = fit.explain_gaps(gappy[1::2][has_gaps])
    hidden = pd.Series(fit.predict_proba(X[1::2][has_gaps])[:, 1], explained.index)
    covered = hidden.between(explained["low"] - 1e-9, explained["high"] + 1e-9)
    return {"Table": name, "Rows with gaps": len(hidden), "Covered, %": f"{100 * covered.mean():.0f}"}


if __name__ == "__main__":
    replications = int(sys.argv[1]) if len(sys.argv) > 1 else 200
    scenarios = ["ordinary", "few errors", "rare outcome", "groups", "gaps depend on the label"]
    show(Parallel(-1)(delayed(coverage)(scenario, n, replications) for scenario in scenarios for n in SIZES))
    tables = {"vertebral": km.load_vertebral(), "liver": km.load_liver(), "transfusion": km.load_transfusion()}
    for model in (1, 2, 3):
        simulated = km.gen_data(model, 2000, random_state=0)
        tables[f"model {model}"] = pd.DataFrame(simulated.X_full), simulated.y
    show(Parallel(-1)(delayed(range_coverage)(name, *table) for name, table in tables.items()))
