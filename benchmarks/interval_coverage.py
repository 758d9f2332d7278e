"""How often 95% intervals hold the truth, and the 90% ranges of explain_gaps() a hidden risk.

python benchmarks/interval_coverage.py [REPLICATIONS] [KERNEL] [FILE]

The truth is the measure of the fitted model on many new rows, as given and complete. `evaluate` judges one model on
new tables of three sizes. `validate` and the summary judge a new model in each replication, of which there are a
fifth as many. An interval counts only where it is shown, so the widths and the share withheld are given too.
KERNEL is the estimator's option, and FILE gets every interval as CSV.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from coverage_scenarios import SCENARIOS
from joblib import Parallel, delayed
from timing import show

import drkm4mc as km
from drkm4mc.assessment.measures.class_measures import MEASURES
from drkm4mc.assessment.measures.class_points import ClassPoints

TEST_ROWS = (30, 200, 2000)
TRAINING_ROWS = 2000
KERNEL = sys.argv[2] if len(sys.argv) > 2 else "auto"
KINDS = {"complete": ["low", "high"], "as given": ["observed_low", "observed_high"]}


def true_measures(fit, population):
    """By kind of row, then by measure."""

    def measured(X):
        chances = fit.predict_proba(X)
        n = len(X)
        points = ClassPoints(population.y, chances, np.ones(n), np.arange(n), None, chances.argmax(axis=1), positive=1)
        return {name: found.value for name, measure in MEASURES.items() if (found := measure.of(points))}

    return {"complete": measured(population.full), "as given": measured(population.gappy)}


def intervals_of(result, truth, **labels):
    """A withheld interval is NaN."""
    return [
        {**labels, "kind": kind, "measure": name, "low": low, "high": high, "truth": truth[kind][name]}
        for kind, columns in KINDS.items()
        for name, (low, high) in result.metrics[columns].iterrows()
        if name in truth[kind]
    ]


def of_evaluate(scenario, replications):
    warnings.simplefilter("ignore")
    draw = SCENARIOS[scenario]
    train = draw(TRAINING_ROWS, np.random.default_rng(0))
    fit = km.dr(train.gappy, train.y, groups=train.groups, kernel=KERNEL, random_state=0, n_jobs=1)
    truth = true_measures(fit, draw(300_000, np.random.default_rng(1)))
    intervals = []
    for n in TEST_ROWS:
        for replication in range(replications):
            test = draw(n, np.random.default_rng([n, replication]))
            result = fit.evaluate(test.gappy, test.y, groups=test.groups, random_state=replication)
            intervals += intervals_of(result, truth, scenario=scenario, source=f"evaluate, {n:,} rows")
    return intervals


def of_validate_and_the_summary(scenario, replication):
    warnings.simplefilter("ignore")
    draw = SCENARIOS[scenario]
    rng = np.random.default_rng([2, replication])
    table = draw(TRAINING_ROWS, rng)
    estimator = km.DoublyRobustClassifier(kernel=KERNEL, n_jobs=1)
    result = km.validate(table.gappy, table.y, estimator, table.groups, random_state=rng)
    truth = true_measures(result.estimator, draw(50_000, rng))
    intervals = intervals_of(result, truth, scenario=scenario, source="validate")
    summary = result.estimator.summary()
    for kind, scores in {"complete": summary.scores, "as given": summary.observed_scores}.items():
        ends = {"low": scores.low, "high": scores.high} if scores and scores.low is not None else {}
        labels = {"scenario": scenario, "source": "summary", "kind": kind, "measure": "error"}
        intervals.append(labels | ends | {"truth": truth[kind]["error"]})
    return intervals


def described(intervals):
    """The coverage of the error's intervals and their width, the least coverage of any measure, and what is withheld.

    The least is among the measures that were shown in at least a quarter of the replications.
    """
    shown = intervals.dropna()
    covered = shown["truth"].between(shown["low"], shown["high"]).groupby([shown["kind"], shown["measure"]])
    errors = intervals[intervals["measure"] == "error"]
    coverage = 100 * covered.mean()[covered.size() >= len(errors) / 2 / 4]
    widths = 100 * (errors["high"] - errors["low"]).groupby(errors["kind"]).median()

    def pair(values):
        return ", ".join("-" if np.isnan(value) else f"{value:.0f}" for value in values.reindex(list(KINDS)))

    return {
        "Error covered": pair(coverage[:, "error"]),
        "Width": pair(widths),
        "Least covered": "{:.0f} ({}, {})".format(coverage.min(), *coverage.idxmin()[::-1]),
        "Withheld": f"{100 * errors.loc[errors['kind'] == 'complete', 'low'].isna().mean():.0f}",
    }


def range_coverage(name, X, y):
    """Hide a fifth of the cells, in training and in the other half of the rows."""
    warnings.simplefilter("ignore")
    gappy = X.mask(np.random.default_rng(0).random(X.shape) < 0.2)
    fit = km.dr(gappy[::2], y[::2], random_state=0, n_jobs=1)
    has_gaps = gappy[1::2].isna().any(axis=1)
    explained = fit.explain_gaps(gappy[1::2][has_gaps])
    hidden = pd.Series(fit.predict_proba(X[1::2][has_gaps])[:, 1], explained.index)
    covered = hidden.between(explained["gaps_low"] - 1e-9, explained["gaps_high"] + 1e-9)
    return {"Table": name, "Rows with gaps": len(hidden), "Covered, %": f"{100 * covered.mean():.0f}"}


if __name__ == "__main__":
    replications = int(sys.argv[1]) if len(sys.argv) > 1 else 200
    runs = [delayed(of_evaluate)(scenario, replications) for scenario in SCENARIOS]
    runs += [delayed(of_validate_and_the_summary)(name, k) for name in SCENARIOS for k in range(replications // 5)]
    intervals = pd.DataFrame([interval for run in Parallel(-1)(runs) for interval in run])
    if len(sys.argv) > 3:
        intervals.to_csv(sys.argv[3], index=False)
    for _, of_source in intervals.groupby("source", sort=False):
        by_scenario = of_source.groupby("scenario", sort=False)
        show([{of_source["source"].iloc[0]: scenario} | described(own) for scenario, own in by_scenario])

    tables = {"vertebral": km.load_vertebral(), "liver": km.load_liver(), "transfusion": km.load_transfusion()}
    for model in (1, 2, 3):
        simulated = km.gen_data(model, 2000, random_state=0)
        tables[f"model {model}"] = pd.DataFrame(simulated.X_full), simulated.y
    show(Parallel(-1)(delayed(range_coverage)(name, *table) for name, table in tables.items()))
