"""How often the 95% intervals for a time to an event hold the truth, under several kinds of follow-up.

python benchmarks/time_coverage.py [REPLICATIONS [WORDS]]

Only the scenarios whose names have one of the WORDS are run, if any are given.

`evaluate` judges one model on new tables. `validate` and the summary judge a new model in each replication, of which
there are a quarter as many. The truth is the fitted model's measure on many rows that are followed to the end. That of
Uno's concordance counts the events up to the time that the result states. Harrell's depends on the censoring, so its
truth is that of censored rows. An interval counts only where it is shown.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from timing import show

import drkm4mc as km
from drkm4mc.assessment.estimation.cohort import points_at_rows
from drkm4mc.assessment.measures.concordance import harrell
from drkm4mc.assessment.measures.time_measures import TIME_MEASURES
from drkm4mc.assessment.tasks.choosing import make_task
from drkm4mc.missing.subjects import Subjects
from drkm4mc.outcomes.times.censored import in_full

ROWS = 1000
POPULATION_ROWS = 30_000
HORIZON = 6.0
AT_THE_HORIZON = [name for name in TIME_MEASURES if name not in ("concordance", "harrell")]
KINDS = {"complete": ("estimate", "low", "high"), "as given": ("observed", "observed_low", "observed_high")}
# The fall in the log hazard with each year of entry, and the end of each row's follow-up.
SCENARIOS = {
    "20% censored at random": (0, lambda X, entry, rng: rng.exponential(45, len(X))),
    "70% censored at random": (0, lambda X, entry, rng: rng.exponential(4, len(X))),
    "censored by a predictor": (0, lambda X, entry, rng: rng.exponential(15 * np.exp(-0.7 * X["age"]))),
    "staggered entry": (0, lambda X, entry, rng: 10 - entry),
    "staggered entry, with a trend": (0.1, lambda X, entry, rng: 10 - entry),
    "staggered entry, a steep trend": (0.3, lambda X, entry, rng: 10 - entry),
    "a site that opened late": (0, lambda X, entry, rng: np.where(entry > 6, 1, 7) + rng.uniform(0, 4, len(X))),
    "competing risks": (0, lambda X, entry, rng: rng.exponential(10, len(X))),
    "competing risks, censored by a predictor": (
        0,
        lambda X, entry, rng: rng.exponential(15 * np.exp(-0.7 * X["age"])),
    ),
    "delayed entry": (0, lambda X, entry, rng: rng.exponential(10, len(X))),
    "delayed entry by a predictor, and competing risks": (0, lambda X, entry, rng: rng.exponential(15, len(X))),
}


def cohort(scenario, n, rng):
    """Columns with gaps and without, the rows that enter, and those that would by the horizon if they lived.

    Also the outcome of the former, and everyone's without censoring.
    """
    trend, closing = SCENARIOS[scenario]
    entry = rng.uniform(0, 10, n)
    full = pd.DataFrame(rng.normal(size=(n, 3)), columns=["age", "marker", "dose"]).assign(year=np.floor(entry))
    log_hazard = 0.7 * full["age"] + 0.4 * full["marker"] * (1 + (full["dose"] > 0)) - trend * (entry - 5)
    time, end = rng.exponential(10 * np.exp(-log_hazard)), closing(full, entry, rng)
    X = full.assign(marker=full["marker"].mask(rng.random(n) < 0.2))
    other = rng.exponential(12 * np.exp(-0.5 * full["age"] + 0.5 * full["dose"])) if "competing" in scenario else np.inf
    time, cause = np.minimum(time, other), np.where(time < other, 1, 2)
    start = np.zeros(n)
    if "delayed" in scenario:
        start = np.maximum(rng.uniform(-1, 5, n), 0) * np.exp(0.3 * full["age"].to_numpy() * ("predictor" in scenario))
    seen, end = time > start, np.asarray(start + end)

    def outcome(time, state, start):
        return km.surv(time, state, event_value=1, censored=0, entry=start if "delayed" in scenario else None)

    y = outcome(np.minimum(time, end)[seen], (cause * (time <= end))[seen], start[seen])
    return X, full, seen, start < HORIZON, y, outcome(time, cause, np.zeros(n))


def entered(scenario, n, rng):
    X, _, seen, _, y, _ = cohort(scenario, n, rng)
    return X[seen], y


def true_measures(fit, scenario, n, rng):
    """A function of a result, which gives the truth of its measures by kind of row."""
    X, full, seen, in_cohort, y, uncensored = cohort(scenario, n, rng)
    kinds = {"complete": full, "as given": X}
    risks = {kind: fit.predict(rows) for kind, rows in kinds.items()}
    at_horizon = {
        kind: measured(fit, rows[in_cohort], uncensored[in_cohort], AT_THE_HORIZON) for kind, rows in kinds.items()
    }
    harrells = {kind: harrell(in_full(y), risk[seen], np.ones(len(y))) for kind, risk in risks.items()}

    def truth_of(result):
        first, last = result.task.follow_up.pair_times
        until_then = in_full(uncensored)
        until_then["event"] &= (first <= until_then["time"]) & (until_then["time"] <= last)
        return {
            kind: at_horizon[kind] | {"harrell": harrells[kind], "concordance": harrell(until_then, risk, np.ones(n))}
            for kind, risk in risks.items()
        }

    return truth_of


def measured(fit, X, y, names):
    """As `evaluate` does for the rows as they stand, but without intervals."""
    model = fit.model_
    subjects = Subjects.from_rows(model.read_labelled(X, y))
    task = make_task(model.outcome, horizon=HORIZON).for_subjects(subjects)
    points = points_at_rows(task, subjects, task.forecast(model, model.values(subjects.X)))
    return {name: task.measures[name].of(points).value for name in names}


def coverage_of(metrics, truth, **labels):
    """`is_covered` is NaN for a withheld figure."""
    found = []
    for kind, (_, low, high) in KINDS.items():
        for name, value in truth[kind].items():
            is_covered = metrics[low][name] <= value <= metrics[high][name] if name in metrics.index else np.nan
            found.append(labels | {"kind": kind, "measure": name, "is_covered": float(is_covered)})
    return found


def of_evaluate(scenario, replications):
    warnings.simplefilter("ignore")
    rng = np.random.default_rng(0)
    X, y = entered(scenario, 2 * ROWS, rng)
    fit = km.dr(X, y, n_jobs=1, random_state=0)
    truth_of = true_measures(fit, scenario, 4 * POPULATION_ROWS, rng)
    found = []
    for _ in range(replications):
        X, y = entered(scenario, ROWS, rng)
        result = fit.evaluate(X, y, horizon=HORIZON)
        found += coverage_of(result.metrics, truth_of(result), scenario=scenario, source="evaluate")
    return found


def of_validate_and_the_summary(scenario, replication):
    warnings.simplefilter("ignore")
    rng = np.random.default_rng([1, replication])
    X, y = entered(scenario, ROWS, rng)
    result = km.validate(X, y, km.DoublyRobustSurvival(n_jobs=1), horizon=HORIZON, random_state=replication)
    truth = true_measures(result.estimator, scenario, POPULATION_ROWS, rng)(result)
    scores = result.estimator.summary().observed_scores
    is_covered = np.nan if scores.low is None else scores.low <= truth["as given"]["concordance"] <= scores.high
    summary = {"source": "summary", "kind": "as given", "measure": "concordance", "is_covered": float(is_covered)}
    return [*coverage_of(result.metrics, truth, scenario=scenario, source="validate"), summary | {"scenario": scenario}]


def described(found):
    """The mean coverage over the measures, the least, and how often the Brier score or the interval was withheld."""
    by_measure = found.dropna().groupby(["measure", "kind"])["is_covered"]
    n_tried = found.groupby(["measure", "kind"]).size().max()
    coverage = 100 * by_measure.mean()[by_measure.size() >= n_tried / 4]
    withheld = 100 * found["is_covered"].isna().groupby(found["measure"]).mean().max()
    return f"{coverage.mean():.0f}; {coverage.min():.0f} ({coverage.idxmin()[0]}); **{withheld:.0f}**"


if __name__ == "__main__":
    replications = int(sys.argv[1]) if len(sys.argv) > 1 else 400
    names = [name for name in SCENARIOS if any(word in name for word in sys.argv[2:] or [""])]
    runs = [delayed(of_evaluate)(name, replications) for name in names]
    runs += [delayed(of_validate_and_the_summary)(name, k) for name in names for k in range(replications // 4)]
    found = pd.DataFrame([row for run in Parallel(-1)(runs) for row in run])
    cells = found.groupby(["scenario", "source"], sort=False).apply(described, include_groups=False)
    show(cells.unstack().loc[names, ["evaluate", "validate", "summary"]].rename_axis("Follow-up").reset_index())
