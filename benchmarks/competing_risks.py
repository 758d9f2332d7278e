"""Competing risks: accuracy and time beside cause-specific Cox models and hazardous's SurvivalBoost.

python benchmarks/competing_risks.py accuracy FOLDER   the integrated Brier score of cause 1, and the processor time
python benchmarks/competing_risks.py mgus2 FOLDER      mean 20-year risks beside the Aalen–Johansen estimate
python benchmarks/competing_risks.py cost N            two causes beside one, on N simulated rows

FOLDER has CSV files that end in `time` and `event`: 0 if censored, 1 for the cause of interest, and higher for the
others. It needs the `bench` extra.
"""

import resource
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from hazardous import SurvivalBoost
from hazardous.metrics import integrated_brier_score_incidence
from joblib import Parallel, delayed
from scipy.stats import gmean
from sklearn.impute import SimpleImputer
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.nonparametric import cumulative_incidence_competing_risks
from sksurv.util import Surv
from timing import show

import drkm4mc as km


def read(path):
    X = pd.read_csv(path)
    return X.drop(columns=["time", "event"]), X[["event", "time"]].rename(columns={"time": "duration"})


def ours(X, y, new, times):
    fit = km.dr(X, km.surv(y["duration"], y["event"], event_value=1), n_jobs=1, random_state=0)
    return fit.predict_incidence(new, times)[:, 0]


def as_numbers(X, new):
    both = pd.get_dummies(pd.concat([X, new]), dtype=float)
    return both[: len(X)], both[len(X) :]


def cox(X, y, new, times):
    """A ridge model for the cause of interest and one for the others, after mean imputation."""
    X, new = as_numbers(X, new)
    hazards = []
    for has_cause in (y["event"] == 1, y["event"] > 1):
        model = make_pipeline(SimpleImputer(), StandardScaler(), CoxPHSurvivalAnalysis(alpha=10))
        model.fit(X, Surv.from_arrays(has_cause, y["duration"]))
        hazards.append(np.diff(model.predict_cumulative_hazard_function(new, return_array=True), prepend=0))
    total = sum(hazards)
    ended = np.exp(total - np.cumsum(total, axis=1)) * -np.expm1(-total)
    incidence = np.cumsum(ended * hazards[0] / np.maximum(total, 1e-300), axis=1)
    return incidence[:, np.searchsorted(model[-1].unique_times_, times, "right") - 1]


def survival_boost(X, y, new, times):
    X, new = as_numbers(X, new)
    return (
        SurvivalBoost(show_progressbar=False, random_state=0).fit(X, y).predict_cumulative_incidence(new, times)[:, 1]
    )


def score(path, learner):
    """The mean over three folds, and their processor time."""
    warnings.simplefilter("ignore")
    X, y = read(path)
    times = np.unique(np.quantile(y["duration"][y["event"] == 1], np.linspace(0.1, 0.8, 15)))
    if learner is ours:
        ours(X[:400], y[:400], X[:5], times[:1])  # loads the compiled code
    scores, seconds = [], 0.0
    for train, test in StratifiedKFold(3, shuffle=True, random_state=0).split(X, y["event"]):
        start = time.process_time()
        risks = learner(X.iloc[train], y.iloc[train], X.iloc[test], times)
        seconds += time.process_time() - start
        scores.append(integrated_brier_score_incidence(y, y.iloc[test], risks, times, event_of_interest=1))
    return np.mean(scores), seconds


def accuracy(folder):
    paths = sorted(Path(folder).glob("*.csv"))
    learners = {"dr()": ours, "Cox": cox, "SurvivalBoost": survival_boost}
    found = Parallel(-1)(delayed(score)(path, learner) for path in paths for learner in learners.values())
    scores, seconds = np.reshape(found, (len(paths), 3, 2)).transpose(2, 0, 1)
    table = pd.DataFrame(scores / scores[:, 1:].min(axis=1, keepdims=True), [path.stem for path in paths], learners)
    table["Time over SurvivalBoost's"] = seconds[:, 0] / seconds[:, 2]
    table.loc["**All**"] = gmean(table)
    show(table.map("{:.3f}".format).rename_axis("Table").reset_index())


def mgus2(folder):
    X, y = read(Path(folder) / "mgus2.csv")
    risk = ours(X, y, X, [240])[:, 0]
    ages = pd.cut(X["age"], [0, 60, 70, 80, 200], right=False, labels=["Under 60", "60 to 69", "70 to 79", "From 80"])
    lines = []
    for name, rows in {"All": X.index, **ages.groupby(ages, observed=True).groups}.items():
        own = y.loc[rows]
        times, curves, ends = cumulative_incidence_competing_risks(own["event"], own["duration"], conf_type="log-log")
        last = np.searchsorted(times, 240, "right") - 1
        estimate = "{:.1%} ({:.1%} to {:.1%})".format(curves[1, last], *ends[1, :, last])
        lines.append({"Age": name, "dr()": f"{risk[rows].mean():.1%}", "Aalen–Johansen": estimate})
    show(lines)


def cost(n_rows):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(int(n_rows), 10))
    times = rng.exponential(np.exp([0 * X[:, 0], X[:, 0] * X[:, 1] / 2 - X[:, 2], X[:, 2] / 2 - np.abs(X[:, 3])]))
    X[:, :3][rng.random((len(X), 3)) < 0.1] = np.nan
    seconds = []
    for rows, censored in ((slice(500), 0), (slice(None), [0, 2]), (slice(None), 0)):  # the first loads compiled code
        start = time.process_time()
        y = km.surv(times.min(axis=0), times.argmin(axis=0), event_value=1, censored=censored)
        km.dr(X[rows], y[rows], random_state=0)
        seconds.append(time.process_time() - start)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(
        f"Two causes take {seconds[2] / seconds[1]:.2f} times the {seconds[1]:.1f} s of one. The peak is {peak:.1f} GB."
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    {"accuracy": accuracy, "mgus2": mgus2, "cost": cost}[sys.argv[1]](sys.argv[2])
