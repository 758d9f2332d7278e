"""The cases of the ablation benchmark. From a seed, each gives a loss on new rows and the fits' processor time."""

import time
from functools import cache, partial
from pathlib import Path

import hard_cases
import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.model_selection import KFold, StratifiedKFold
from sksurv.metrics import integrated_brier_score

import drkm4mc as km

TEST_ROWS = 5000
COUNTS = ["children", "visits"]
CLASSES_AMONG_VARIED = ["churn", "leaves", "remote", "speech"]


def kind_of(path):
    if path.parent.name == "survival":
        return "auto"
    if path.parent.name in ("incomplete", "large") or path.stem in CLASSES_AMONG_VARIED:
        return "classes"
    return "count" if path.stem in COUNTS else "continuous"


def read(path):
    """The columns, the outcome, and three folds, of which a large table uses the first."""
    X = pd.read_csv(path)
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    y = km.surv(X.pop("time"), X.pop("event")) if "event" in X else X.pop("target").to_numpy()
    is_varied = path.parent.name == "varied"
    is_stratified = not is_varied and kind_of(path) in ("auto", "classes")
    splitter = (StratifiedKFold if is_stratified else KFold)(3, shuffle=True, random_state=0)
    folds = list(splitter.split(X, y["event"] if y.dtype.names else y))
    return X, y, folds[:1] if len(y) >= (1500 if is_varied else 5000) else folds


@cache
def warm_up():
    """Load the compiled code, so that no fit's time includes that."""
    gappy, _, y = coded_effects(600, np.random.default_rng(0), seen_in_controls=0.5)
    for outcome in (y, y + np.linspace(0, 1, 600), km.surv(np.arange(1, 601), y)):
        km.dr(gappy, outcome, cv=2, n_jobs=1)


def timed_fit(X, y, seed, **options):
    start = time.process_time()
    fit = km.dr(X, y, n_jobs=1, random_state=seed, **options)
    return fit, time.process_time() - start


def squared_error(fit, X, y, **options):
    """For classes, the Brier score summed over them."""
    if hasattr(fit, "classes_"):
        return np.mean(((fit.predict_proba(X, **options) - (y[:, None] == fit.classes_)) ** 2).sum(axis=1))
    return np.mean((fit.predict(X, **options) - y) ** 2)


def real_table(path, seed):
    X, y, folds = read(path)
    losses, seconds = [], 0.0
    for train, test in folds:
        fit, spent = timed_fit(X.iloc[train], y[train], seed, outcome=kind_of(path))
        seconds += spent
        if y.dtype.names:
            times = np.unique(np.quantile(y["time"][y["event"]], np.linspace(0.1, 0.8, 15)))
            losses.append(integrated_brier_score(y, y[test], fit.predict_survival(X.iloc[test], times), times))
        else:
            losses.append(squared_error(fit, X.iloc[test], y[test]))
    return np.average(losses, weights=[len(test) for _, test in folds]), seconds


def as_given(make, n, seed):
    """Future rows are like the training rows."""
    rng = np.random.default_rng(seed)
    fit, seconds = timed_fit(*make(n, rng), seed)
    return squared_error(fit, *make(TEST_ROWS, rng), future_gaps="same"), seconds


def if_complete(make, n, seed, **options):
    """The paper's estimand. `make` gives the rows with gaps, the same without, and the outcome."""
    rng = np.random.default_rng(seed)
    gappy, _, y = make(n, rng)
    fit, seconds = timed_fit(gappy, y, seed, **options)
    return squared_error(fit, *make(TEST_ROWS, rng)[1:], future_gaps="random"), seconds


def coded_effects(n, rng, seen_in_controls):
    """Fifty integer codes have their own effects, and another column is seen in 85% of the cases."""
    full = np.column_stack([rng.integers(50, size=n), rng.normal(size=n)])
    effects = 2 * np.random.default_rng(0).normal(size=50)
    y = rng.random(n) < expit(effects[full[:, 0].astype(int)] + full[:, 1])
    is_seen = rng.random(n) < np.where(y, 0.85, seen_in_controls)
    return np.where(is_seen[:, None] | [True, False], full, np.nan), full, y


def curved_number(n, rng):
    """The second column bends with the first, and is seen with a chance that depends on the outcome."""
    first, second = rng.normal(size=(2, n))
    y = 2 * second + rng.normal(size=n)
    full = np.column_stack([first, first**2 - 1 + second / 2])
    is_seen = rng.logistic(size=n) < 0.3 + 0.5 * y + 0.3 * first
    return np.where(is_seen[:, None] | [True, False], full, np.nan), full, y


def scattered(n, rng, rates):
    full = rng.normal(size=(n, 12)) + 0.5 * rng.normal(size=(n, 1))
    y = rng.random(n) < expit(full[:, 0] - full[:, 1] + full[:, 2] * full[:, 3])
    return np.where(rng.random(full.shape) < np.where(y, *rates)[:, None], np.nan, full), full, y


def rare_and_ordered_for_the_ill(n, rng):
    full = rng.normal(size=(n, 3))
    y = rng.random(n) < expit(-5 + 1.5 * full[:, 0] + full[:, 1])
    is_seen = rng.random(n) < np.where(y, 0.75, 0.2)
    return np.where(is_seen[:, None] | [True, False, True], full, np.nan), full, y


def papers_model(n, rng, model):
    drawn = km.gen_data(model, n, random_state=rng)
    return drawn.X, drawn.X_full, drawn.y


def ordered_levels(n, rng):
    X = rng.normal(size=(n, 6))
    rank = np.digitize(X[:, :3].sum(axis=1) + rng.logistic(size=n), [-2.5, -1, 0, 1, 2.5])
    return X, X, rank


def wide(n, rng):
    factors = rng.normal(size=(n, 5))
    X = factors @ np.random.default_rng(0).normal(size=(5, 600)) / 3 + rng.normal(size=(n, 600))
    return np.where(rng.random(X.shape) < 0.1, np.nan, X), rng.random(n) < expit(3 * factors[:, 0])


SIMULATED = {
    "rare outcome": partial(as_given, hard_cases.rare_outcome, 2000),
    "useless columns": partial(as_given, hard_cases.useless_columns, 600),
    "one typing error": partial(as_given, hard_cases.one_typing_error, 500),
    "500 levels": partial(as_given, hard_cases.many_levels, 5000),
    "wide": partial(as_given, wide, 100),
    "codes, 70% seen": partial(if_complete, partial(coded_effects, seen_in_controls=0.7), 4000),
    "codes, 55% seen": partial(if_complete, partial(coded_effects, seen_in_controls=0.55), 4000),
    "wrong imputer, 400": partial(if_complete, hard_cases.curved_relation, 400, imputer="regression"),
    "wrong imputer, 3,000": partial(if_complete, hard_cases.curved_relation, 3000, imputer="regression"),
    "wrong imputer, number": partial(if_complete, curved_number, 3000, imputer="regression"),
    "ordered levels": partial(if_complete, ordered_levels, 300, outcome="ordinal"),
    "rare, ordered for the ill": partial(if_complete, rare_and_ordered_for_the_ill, 3000),
    "curved number": partial(if_complete, curved_number, 600),
    "scattered at random": partial(if_complete, partial(scattered, rates=(0.15, 0.15)), 600),
    "scattered by label": partial(if_complete, partial(scattered, rates=(0.1, 0.25)), 600),
    **{f"paper's model {k}": partial(if_complete, partial(papers_model, model=k), 400) for k in (1, 2, 3)},
    "paper's model 1, 200 rows": partial(if_complete, partial(papers_model, model=1), 200),
}


def table_paths(folder):
    sets = ["large", "varied", "survival", "continuous", "incomplete"]
    return [path for name in sets for path in sorted((Path(folder) / name).glob("*.csv"))]


def real_tables(folder):
    """By set and name."""
    return {(path.parent.name, path.stem): partial(real_table, path) for path in table_paths(folder)}
