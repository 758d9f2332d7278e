"""A task's measures with their intervals, for the rows as they stand and had they been complete."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from drkm4mc.assessment.estimation.aipw import AipwSample
from drkm4mc.assessment.estimation.cohort import Run
from drkm4mc.assessment.estimation.intervals import Estimate, estimate
from drkm4mc.assessment.measures.points import Measure
from drkm4mc.assessment.tasks.task import Task

LEVEL = 0.95
COLUMNS = ["estimate", "low", "high", "observed", "observed_low", "observed_high"]


class Estimates(NamedTuple):
    """`by_measure` has each one's estimate had the rows been complete, unless those are `withheld`, then as given."""

    by_measure: dict[str, tuple[Estimate | None, Estimate]]
    withheld: str | None
    undefined: dict[str, str]

    def table(self) -> pd.DataFrame:
        figures = {name: [*_with_interval(pair[0]), *_with_interval(pair[1])] for name, pair in self.by_measure.items()}
        return pd.DataFrame.from_dict(figures, "index", float, COLUMNS)


def estimate_all(runs: Sequence[Run]) -> Estimates:
    """The mean over the runs, which judge the same rows."""
    cohort = runs[0].cohort
    withheld = runs[0].withheld
    undefined = cohort.task.unavailable(runs[0].predictions.as_given.forecasts)
    undefined = {name: need for name, need in undefined.items() if name in cohort.task.measures}

    def over_runs(measure: Measure, side: int, aipw: AipwSample | None) -> Estimate | None:
        found = (
            estimate(measure, run.predictions[side], cohort.units, aipw, [own[side] for own in run.by_fit])
            for run in runs
        )
        defined = [own for own in found if own]
        return Estimate.mean(defined) if defined else None

    by_measure = {}
    for name, measure in cohort.task.measures.items():
        if name in undefined:
            continue
        observed = weighted = over_runs(measure, 0, None)
        if cohort.has_gaps:
            weighted = None if withheld else over_runs(measure, 1, cohort.aipw)
        if observed and (weighted or withheld):
            by_measure[name] = weighted, observed
        else:
            undefined[name] = measure.needs
    return Estimates(by_measure, withheld, undefined)


def _with_interval(found: Estimate | None) -> tuple[float, float, float]:
    return (found.value, *found.interval(LEVEL)) if found else (np.nan, np.nan, np.nan)


def as_figure(measure: Measure, value: float, low: float, high: float) -> str:
    if np.isnan(value):
        return "not given"
    return "{} ({} to {})".format(*(as_number(measure, own, value) for own in (value, low, high)))


def as_number(measure: Measure, number: float, usual: float) -> str:
    """With the digits that suit the `usual` size of such numbers."""
    if measure.kind == "proportion":
        return f"{number:.1%}"
    if abs(usual) >= 1000:
        return f"{number:,.0f}"
    is_tiny = 0 < abs(usual) < 1e-3 and measure.kind != "coefficient"
    return f"{number:.3g}" if is_tiny else f"{number:.3f}"


def undefined_notes(undefined: dict[str, str], task: Task) -> list[str]:
    """One for each thing that some measures need."""
    titles_by_need = defaultdict(list)
    for name, need in undefined.items():
        titles_by_need[need].append(task.measures[name].title)
    return [f"Not given: {', '.join(titles)}. That needs {need}." for need, titles in titles_by_need.items()]


def estimate_names(runs: Sequence[Run]) -> list[str]:
    task = runs[0].cohort.task
    return [name for name in task.measures if name not in task.unavailable(runs[0].predictions.as_given.forecasts)]
