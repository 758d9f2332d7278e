"""Paired differences between two models that were judged on the same rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from drkm4mc.assessment.estimation.aipw import warn_of_withheld
from drkm4mc.assessment.estimation.cohort import Cohort, Run
from drkm4mc.assessment.estimation.intervals import variance_of_fits
from drkm4mc.assessment.estimation.metrics import COLUMNS, LEVEL, estimate_names
from drkm4mc.assessment.measures.points import Measure, Measured, Points

_FIXED = "the other model's predictions are for the rows as they stand. Pass that model itself, or its evaluation"


class _Paired(NamedTuple):
    """A measure over some runs: its value, and the influence on it of each subject and of each point."""

    value: float
    influence: np.ndarray
    of_points: np.ndarray


@dataclass(frozen=True)
class PairedPoints:
    """Two models' predictions at the same points. The folds are those of the first."""

    first: Points
    second: Points

    def by_fold(self) -> list[np.ndarray]:
        return self.first.by_fold()

    def take(self, points: np.ndarray) -> Self:
        return type(self)(self.first.take(points), self.second.take(points))


def paired_variance_of_fits(
    measure: Measure, held_out: PairedPoints, by_fit: Sequence[PairedPoints], sampling_variance: float
) -> float:
    """`variance_of_fits` for the difference of a measure between two models."""

    def difference(pair: PairedPoints) -> Measured | None:
        first, second = measure.of(pair.first), measure.of(pair.second)
        return first and second and Measured(first.value - second.value, first.influence - second.influence)

    values = [found.value for found in map(difference, by_fit) if found]
    return variance_of_fits(np.array(values), difference, held_out, sampling_variance)


def differences(runs: Sequence[Run], others: Sequence[Run]) -> pd.DataFrame:
    """The first model's measures less the other's, with the columns of `Assessment.metrics`."""
    cohort = runs[0].cohort
    _check_same_rows(cohort, others[0].cohort)
    names = [name for name in estimate_names(runs) if name in estimate_names(others) and "baseline" not in name]
    withheld = runs[0].withheld or others[0].withheld or (_FIXED if others[0].is_fixed and cohort.has_gaps else None)
    runs = [run.like(others[0]) for run in runs]
    others = [other.like(runs[0]) for other in others]
    figures = {}
    for name in names:
        measure = cohort.task.measures[name]
        observed = weighted = _difference(measure, runs, others, 0)
        if cohort.has_gaps:
            weighted = None if withheld else _difference(measure, runs, others, 1)
        if observed:
            figures[name] = [*(weighted or [np.nan] * 3), *observed]
    if withheld:
        warn_of_withheld(withheld)
    return pd.DataFrame.from_dict(figures, "index", float, COLUMNS)


def _check_same_rows(cohort: Cohort, other: Cohort) -> None:
    first, second = (np.asarray(own.subjects.outcome.decode(own.subjects.y)) for own in (cohort, other))
    if first.dtype.names and second.dtype.names:  # two models may number the competing states differently
        first, second = first[["event", "time"]], second[["event", "time"]]
    is_same = bool(first.dtype.names) == bool(second.dtype.names) and np.array_equal(first, second)
    if not (is_same and np.allclose(cohort.subjects.weight, other.subjects.weight)):
        raise ValueError(
            "The two results are not of the same rows, outcomes and weights. Judge both models on one table."
        )
    settings = (
        [getattr(own.task, name, None) for name in ("horizon", "origin", "positive")] for own in (cohort, other)
    )
    if next(settings) != next(settings):
        raise ValueError("The two results have different horizons, origins or positive classes. Give both the same.")


def _difference(measure: Measure, runs: Sequence[Run], others: Sequence[Run], side: int) -> list[float] | None:
    """With its interval. `side` is 0 for the rows as they stand, and 1 for their sample."""
    first, second = (_over_runs(measure, own, side) for own in (runs, others))
    if first is None or second is None:
        return None
    cohort, other = runs[0].cohort, others[0].cohort
    share_a_sample = cohort.aipw is other.aipw
    slack = 0.0
    if side and share_a_sample:
        slack = cohort.aipw.slack(first.of_points - second.of_points)
    elif side:
        slack = cohort.aipw.slack(first.of_points) + other.aipw.slack(second.of_points)
    variance = cohort.units.variance(first.influence - second.influence, np.arange(len(cohort.subjects)))
    variance += _variance_of_fits(measure, runs[0], others[0], side * share_a_sample, variance)
    half_width = cohort.units.quantile(LEVEL) * variance**0.5 + slack
    difference = first.value - second.value
    return [difference, difference - half_width, difference + half_width]


def _variance_of_fits(measure: Measure, run: Run, other: Run, side: int, sampling_variance: float) -> float:
    """A model that was not cross-validated is the same in every fold."""
    if not run.by_fit:
        run, other = other, run
    rivals = other.by_fit or [other.predictions] * len(run.by_fit)
    by_fit = [PairedPoints(own[side], rival[side]) for own, rival in zip(run.by_fit, rivals, strict=False)]
    held_out = PairedPoints(run.predictions[side], other.predictions[side])
    return paired_variance_of_fits(measure, held_out, by_fit, sampling_variance)


def _over_runs(measure: Measure, runs: Sequence[Run], side: int) -> _Paired | None:
    found = [own for run in runs if (own := measure.of(run.predictions[side]))]
    if not found:
        return None
    of_points = np.mean([own.influence for own in found], axis=0)
    by_subject = np.bincount(runs[0].predictions[side].subject, of_points)
    return _Paired(float(np.mean([own.value for own in found])), by_subject, of_points)
