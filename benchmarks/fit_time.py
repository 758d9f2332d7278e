"""A fit's processor time over CatBoost's, on one core, for real tables and for surveys with hundreds of patterns.

python benchmarks/fit_time.py FOLDER

FOLDER has the sets of tables of `ablation.py`. It needs the `bench` extra.
"""

import sys
import time
import warnings
from functools import partial

import numpy as np
import pandas as pd
from ablation_cases import kind_of, read, table_paths, timed_fit, warm_up
from catboost import CatBoostClassifier, CatBoostRegressor
from joblib import Parallel, delayed
from peers import CatBoost
from scipy import special
from scipy.stats import gmean
from timing import show

SURVEYS = [(5000, "classes"), (8000, "classes"), (25_000, "classes"), (5000, "continuous"), (25_000, "continuous")]


def survey(n, kind):
    """Ten scales and five categories, each left blank more often by some respondents than by others."""
    rng = np.random.default_rng(n)
    traits = rng.normal(size=(n, 3))
    answers = traits @ rng.normal(size=(3, 15)) / 2 + rng.normal(size=(n, 15))
    signal = answers[:, 0] - answers[:, 1] / 2 + np.tanh(answers[:, 2] * answers[:, 3]) + (answers[:, 10] > 0)
    y = rng.random(n) < special.expit(signal) if kind == "classes" else signal + rng.normal(size=n)
    X = pd.DataFrame(answers.round(1)).add_prefix("q")
    for name in X.columns[10:]:
        X[name] = pd.qcut(X[name], 4, labels=list("abcd")).astype(object)
    reluctance = 0.7 * rng.normal(size=(n, 1)) + 0.2 * (y - y.mean())[:, None] / y.std()
    return X.mask(rng.random(X.shape) < special.expit(np.linspace(-5, -2, 15) + reluctance)), y, kind


def real_table(path):
    X, y, ((train, _), *_) = read(path)
    return X.iloc[train].astype(dict.fromkeys(X.select_dtypes("category"), object)), y[train], kind_of(path)


def our_seconds(X, y, kind):
    warm_up()
    return timed_fit(X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category")), y, 0, outcome=kind)[1]


def catboost_seconds(X, y, kind):
    start = time.process_time()
    CatBoost(CatBoostClassifier if kind == "classes" else CatBoostRegressor).fit(X, y)
    return time.process_time() - start


def measure(name, make):
    warnings.simplefilter("ignore")
    X, y, kind = make()
    return {
        "Table": name,
        "Outcome": "classes" if kind == "classes" else "numbers",
        "Rows": len(X),
        "Patterns": len(X.isna().drop_duplicates()),
        "Ratio": our_seconds(X, y, kind) / catboost_seconds(X, y, kind),
    }


def tables(folder):
    real = {path.stem: partial(real_table, path) for path in table_paths(folder) if path.parent.name != "survival"}
    return {f"survey of {n:,}, {kind}": partial(survey, n, kind) for n, kind in SURVEYS} | real


if __name__ == "__main__":
    results = pd.DataFrame(Parallel(-1)(delayed(measure)(*table) for table in tables(sys.argv[1]).items()))
    by_outcome = results.groupby("Outcome")["Ratio"].agg(Tables="size", Mean=gmean, Worst="max")
    show(by_outcome.round(2).reset_index().astype(str))
    is_shown = results["Table"].str.startswith("survey") | (results["Ratio"] > 1)
    show(results[is_shown].round(2).astype(str))
