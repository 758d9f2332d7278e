"""dr() on times to an event: beside three peers, and on large tables.

python benchmarks/survival.py accuracy FOLDER | size

FOLDER has CSV files whose last columns are `time` and `event`. It needs the `bench` extra. "size" also fits a number.
"""

import multiprocessing
import resource
import sys
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import peers
from joblib import Parallel, delayed
from scipy.stats import gmean
from sklearn.model_selection import StratifiedKFold
from sksurv.ensemble import GradientBoostingSurvivalAnalysis, RandomSurvivalForest
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.metrics import integrated_brier_score
from timing import show

import drkm4mc as km

CHOSEN_ON = ["colon", "pbc3", "rotterdam", "smart"]
PEERS = {
    **{f"Cox {alpha}": partial(CoxPHSurvivalAnalysis, alpha) for alpha in (1, 10, 100, 1000)},
    "Forest": lambda: RandomSurvivalForest(100, min_samples_leaf=10, random_state=0),
    "Boosting": lambda: GradientBoostingSurvivalAnalysis(random_state=0),
}


def curves_of_peer(pipeline, X, times):
    return np.array([curve(times) for curve in pipeline[-1].predict_survival_function(pipeline[:-1].transform(X))])


def accuracy(path):
    warnings.simplefilter("ignore")
    X = pd.read_csv(path)
    y = km.surv(X.pop("time"), X.pop("event"))
    times = np.unique(np.quantile(y["time"][y["event"]], np.linspace(0.1, 0.8, 15)))
    scores = pd.Series(0.0, ["dr()", *PEERS])
    for train, test in StratifiedKFold(3, shuffle=True, random_state=0).split(X, y["event"]):
        rows, new = (X.iloc[train], y[train]), X.iloc[test]
        curves = {"dr()": km.dr(*rows, n_jobs=1, random_state=0).predict_survival(new, times)}
        curves |= {
            name: curves_of_peer(peers.after_imputation(make()).fit(*rows), new, times) for name, make in PEERS.items()
        }
        scores += [integrated_brier_score(y, y[test], own, times) for own in curves.values()]
    scores = scores.groupby(lambda name: name.split()[0], sort=False).min()  # Cox's best penalty, with hindsight
    return scores / scores[["Cox", "Forest"]].min()


def simulated(n, n_columns, rng):
    """Complete columns, the same with gaps, and the times of the events in days."""
    full = rng.normal(size=(n, n_columns))
    log_hazard = 0.7 * full[:, 0] + 0.5 * full[:, 1] * full[:, 2] + 0.4 * np.abs(full[:, 3])
    return full, np.where(rng.random(full.shape) < 0.05, np.nan, full), 1000 * rng.exponential(np.exp(-log_hazard))


def timed_fit(n, kind):
    warnings.simplefilter("ignore")
    rng = np.random.default_rng(0)
    _, X, days = simulated(n, 20, rng)
    end = rng.uniform(0, 3000, n)
    y = km.surv(np.ceil(np.minimum(days, end)), days < end) if kind != "number" else np.log(days)
    if kind == "forest":
        RandomSurvivalForest(n_estimators=2, n_jobs=-1).fit(X[:100], y[:100])
    else:
        km.dr(X[:1000], y[:1000])  # loads the compiled code
    start = time.perf_counter()
    if kind == "forest":  # its trees take equal times, and a hundred do not fit in memory
        RandomSurvivalForest(n_estimators=2, n_jobs=-1).fit(X, y)
    else:
        km.dr(X, y, random_state=0)
    seconds = (time.perf_counter() - start) * (50 if kind == "forest" else 1)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    name = {
        "time": "dr(), a time",
        "number": "dr(), a number",
        "forest": "scikit-survival's forest, from 2 of its 100 trees",
    }
    return {"Fit": name[kind], "Rows": f"{n:,}", "Seconds": f"{seconds:.0f}", "Peak, GB": f"{peak:.1f}"}


if __name__ == "__main__":
    if sys.argv[1] == "accuracy":
        paths = sorted(Path(sys.argv[2]).glob("*.csv"))
        results = pd.DataFrame(Parallel(-1)(map(delayed(accuracy), paths)), [path.stem for path in paths])
        is_chosen = results.index.isin(CHOSEN_ON)
        parts = {"All": results, "Defaults chosen on": results[is_chosen], "The others": results[~is_chosen]}
        means = pd.DataFrame({f"**{name}**": part.apply(gmean) for name, part in parts.items() if len(part)})
        show(pd.concat([results, means.T]).map("{:.3f}".format).rename_axis("Table").reset_index())
    else:
        fits = [(30_000, "forest"), (30_000, "time"), (1_000_000, "time"), (1_000_000, "number")]
        with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
            show(pool.starmap(timed_fit, fits, chunksize=1))
