"""Simulated tables on which a classifier can fail in silence. It needs the `bench` extra.

python benchmarks/hard_cases.py
"""

import time

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from peers import LEARNERS, ours
from scipy import special
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from timing import show

import drkm4mc as km

SEEDS = range(3)
TEST_ROWS = 6000


def labelled(X, log_odds, rng):
    return pd.DataFrame(X).add_prefix("x"), (rng.random(len(X)) < special.expit(log_odds)).astype(int)


def rare_outcome(n, rng):
    X = rng.normal(size=(n, 6))
    table, y = labelled(X, -4.4 + X[:, 0] + 0.8 * X[:, 1] - 0.5 * X[:, 2], rng)
    return table.mask(rng.random(X.shape) < 0.1), y


def useless_columns(n, rng):
    X = rng.normal(size=(n, 42))
    table, y = labelled(X, 4 * (X[:, 0] ** 2 - X[:, 1] ** 2) + 1, rng)
    return table.mask(rng.random(X.shape) < 0.05), y


def one_typing_error(n, rng):
    X = rng.normal(size=(n, 4))
    table, y = labelled(X, 3 * X[:, 0], rng)
    table.loc[rng.random(n) < 0.2, "x1"] = np.nan
    table.loc[0, "x0"] = 1e6
    return table, y


def ordered_for_the_ill(n, rng):
    X = rng.normal(size=(n, 4))
    table, y = labelled(X, -1 + X[:, 0] + 0.7 * X[:, 1], rng)
    table.loc[rng.random(n) > np.where(y, 0.75, 0.2), "x1"] = np.nan
    return table, y


def many_levels(n, rng):
    X = rng.normal(size=(n, 5))
    level = rng.integers(500, size=n)
    effects = 1.5 * np.random.default_rng(0).normal(size=500)
    table, y = labelled(X, effects[level] + X[:, 0] + X[:, 1] * X[:, 2], rng)
    return table.assign(site=[f"site {own}" for own in level]).mask(rng.random((n, 6)) < [0.1, 0, 0, 0, 0, 0.05]), y


def error(X, y, risk):
    return np.mean((risk > 0.5) != y)


def calibration_slope(X, y, risk):
    return LogisticRegression(C=1e9).fit(special.logit(np.clip(risk, 1e-4, 1 - 1e-4))[:, None], y).coef_.item()


def risk_of_the_safest_fifth(X, y, risk):
    return np.sort(risk)[: len(risk) // 5].mean()


def excess_risk_with_gaps(X, y, risk):
    return np.mean((risk - y)[X.isna().any(axis=1)])


CASES = {
    "Rare outcome": (
        rare_outcome,
        2000,
        {
            "log loss": lambda X, y, risk: log_loss(y, risk),
            "calibration slope": calibration_slope,
            "risk of the safest fifth": risk_of_the_safest_fifth,
        },
    ),
    "Useless columns": (useless_columns, 600, {"error": error}),
    "One typing error": (one_typing_error, 500, {"error": error}),
    "500 levels": (many_levels, 10_000, {"Brier score": lambda X, y, risk: np.mean((risk - y) ** 2)}),
    "A test ordered for the ill": (
        ordered_for_the_ill,
        1500,
        {"AUC": lambda X, y, risk: roc_auc_score(y, risk), "risk less outcome, rows with gaps": excess_risk_with_gaps},
    ),
}


def run_case(name, seed):
    make, n, measures = CASES[name]
    rng = np.random.default_rng(seed)
    train = make(n, rng)
    X, y = make(TEST_ROWS, rng)
    fits = {learner: new().fit(*train) for learner, new in LEARNERS.items()}
    risks = {learner: fit.predict_proba(X)[:, 1] for learner, fit in fits.items()}
    same = fits["dr()"].predict_proba(X, future_gaps="same")[:, 1]
    risks = {"dr()": risks["dr()"], 'dr(future_gaps="same")': same} | risks
    return [
        {"Case": name, "Measure": label, **{learner: measure(X, y, risk) for learner, risk in risks.items()}}
        for label, measure in measures.items()
    ]


def curved_relation(n, rng):
    """The second column bends with the first, and is seen with a chance that depends on the label."""
    x = rng.normal(size=(n, 2))
    y = np.where(rng.random(n) < special.expit(4 * x[:, 1]), 1, -1)
    full = np.column_stack([x[:, 0], x[:, 0] ** 2 - 1 + x[:, 1] / 2])
    gappy = full.copy()
    gappy[rng.random(n) > special.expit(-0.3 + 0.9 * x[:, 0] * y + 0.4 * y), 1] = np.nan
    return gappy, full, y


def run_wrong_imputer(n, seed):
    rng = np.random.default_rng(seed)
    gappy, full, y = curved_relation(n, rng)
    _, X_test, y_test = curved_relation(20_000, rng)
    fits = {
        "dr()": ours().fit(gappy, y),
        "Normal imputer": ours(imputer="normal").fit(gappy, y),
        "Normal imputer, floor 1": ours(imputer="normal", min_propensity=1).fit(gappy, y),
        "wcc()": km.wcc(gappy, y, random_state=0, n_jobs=1),
        "cc()": km.cc(gappy, y, random_state=0, n_jobs=1),
        "No gaps": ours().fit(full, y),
    }
    return {"n": n} | {name: 100 * (1 - fit.score(X_test, y_test)) for name, fit in fits.items()}


def fit_seconds(X, y):
    start = time.process_time()
    ours().fit(X, y)
    return time.process_time() - start


def cost_of_many_levels():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 10))
    table, y = labelled(X, X[:, 0] + X[:, 1], rng)
    table = table.mask(rng.random(X.shape) < 0.03)
    levels = pd.Series(rng.integers(100, size=len(X))).map("level {}".format).mask(rng.random(len(X)) < 0.2)
    fit_seconds(table, y)
    return fit_seconds(table.assign(site=levels), y) / fit_seconds(table, y)


def run_wide(n_columns):
    """100 rows, with 10% of the cells missing, whose columns share five factors."""
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(600, 5))
    X = factors @ rng.normal(size=(5, n_columns)) / 3 + rng.normal(size=(600, n_columns))
    table, y = labelled(X, 3 * factors[:, 0], rng)
    table = table.mask(rng.random(X.shape) < 0.1)
    start = time.process_time()
    fit = ours().fit(table[:100], y[:100])
    seconds = time.process_time() - start
    return {"Columns": n_columns, "Seconds": f"{seconds:.1f}", "Error": f"{1 - fit.score(table[100:], y[100:]):.3f}"}


if __name__ == "__main__":
    parallel = Parallel(-1)
    runs = parallel(delayed(run_case)(name, seed) for name in CASES for seed in SEEDS)
    rows = pd.DataFrame([row for run in runs for row in run])
    show(rows.groupby(["Case", "Measure"], sort=False).mean().round(3).reset_index())
    runs = parallel(delayed(run_wrong_imputer)(n, seed) for n in (400, 3000) for seed in range(4))
    show(pd.DataFrame(runs).groupby("n").mean().round(1).reset_index().astype(str))
    print(f"A gappy column of 100 levels multiplies a fit's time by {cost_of_many_levels():.1f}.\n")
    show([run_wide(n_columns) for n_columns in (600, 5000, 20_000)])
