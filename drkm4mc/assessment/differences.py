"""Paired differences between two models that were judged on the same rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from drkm4mc.assessment.aipw import warn_of_withheld
from drkm4mc.assessment.class_task import ClassTask
from drkm4mc.assessment.cohort import Cohort, Run, run_of
from drkm4mc.assessment.given_table import GivenTable, quietly
from drkm4mc.assessment.metrics import COLUMNS, LEVEL, estimate_names
from drkm4mc.assessment.points import Measure
from drkm4mc.tables.alignment import check_same_order


class _Paired(NamedTuple):
    """A measure over some runs: its value, each subject's influence on it, and its slack for wrong imputations."""

    value: float
    influence: np.ndarray
    of_points: np.ndarray


def differences(runs: Sequence[Run], others: Sequence[Run]) -> pd.DataFrame:
    """The first model's measures less the other's, with the columns of `Assessment.metrics`."""
    cohort = runs[0].cohort
    _check_same_rows(cohort, others[0].cohort)
    names = [name for name in estimate_names(runs) if name in estimate_names(others) and "baseline" not in name]
    withheld = runs[0].withheld or others[0].withheld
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
    is_same = first.dtype.names == second.dtype.names and np.array_equal(first, second)
    if not (is_same and np.allclose(cohort.subjects.weight, other.subjects.weight)):
        raise ValueError(
            "The two results are not of the same rows, outcomes and weights. Judge both models on one table."
        )
    settings = ((getattr(own.task, "horizon", None), getattr(own.task, "positive", None)) for own in (cohort, other))
    if len(set(settings)) > 1:
        raise ValueError("The two results have different horizons or positive classes. Give both the same.")


def _difference(measure: Measure, runs: Sequence[Run], others: Sequence[Run], side: int) -> list[float] | None:
    """With its interval. `side` is 0 for the rows as they stand, and 1 for their sample."""
    first, second = (_over_runs(measure, own, side) for own in (runs, others))
    if first is None or second is None:
        return None
    cohort, other = runs[0].cohort, others[0].cohort
    slack = 0.0
    if side and cohort.aipw is other.aipw:
        slack = cohort.aipw.slack(first.of_points - second.of_points)
    elif side:
        slack = cohort.aipw.slack(first.of_points) + other.aipw.slack(second.of_points)
    subjects = np.arange(len(cohort.subjects))
    half_width = cohort.units.half_width(first.influence - second.influence, subjects, LEVEL, None) + slack
    difference = first.value - second.value
    return [difference, difference - half_width, difference + half_width]


def _over_runs(measure: Measure, runs: Sequence[Run], side: int) -> _Paired | None:
    found = [own for run in runs if (own := measure.of(run.predictions[side]))]
    if not found:
        return None
    of_points = np.mean([own.influence for own in found], axis=0)
    by_subject = np.bincount(runs[0].predictions[side].subject, of_points)
    return _Paired(float(np.mean([own.value for own in found])), by_subject, of_points)


def run_of_other(other: Any, cohort: Cohort, table: GivenTable) -> Run:
    """For a fitted estimator, or a column of predictions, which stay as they are had the rows been complete."""
    task = cohort.task
    if isinstance(task, ClassTask):
        has_probabilities = hasattr(other, "predict_proba") or not hasattr(other, "predict")
        task = replace(task, has_probabilities=has_probabilities, row_thresholds=None)
        cohort = replace(cohort, task=task)
    if not hasattr(other, "predict"):
        forecasts = task.from_column(_checked_column(other, table))
        return run_of(cohort, lambda _, row: forecasts[row], forecasts[cohort.subjects.row])
    names = list(getattr(other, "feature_names_in_", ()))
    if absent := [name for name in names if name not in table.frame]:
        raise ValueError(
            f"The other model needs {absent}, which this one lacks. Pass its evaluation, or its predictions."
        )

    def forecast(X: Any) -> np.ndarray:
        with quietly():
            return task.forecast_by(other, X[names] if names else X)

    return run_of(cohort, lambda X, row: forecast(table.restore(X, row)), forecast(table.take(cohort.subjects.row)))


def _checked_column(column: Any, table: GivenTable) -> np.ndarray:
    """Shape (n_rows, n_columns), for the table's rows."""
    given = pd.DataFrame(column)
    if len(given) != table.rows.n_given:
        raise ValueError(f"There are {len(given)} predictions for {table.rows.n_given} rows. Give one for each row.")
    given = given.iloc[table.rows.source]
    if isinstance(column, pd.Series | pd.DataFrame) and not table.is_array:
        check_same_order(X=table.frame, other=given)
    values = given.apply(pd.to_numeric, errors="coerce").to_numpy(float, na_value=np.nan)
    is_missing = ~np.isfinite(values).all(axis=1)
    if is_missing.any():
        raise ValueError(
            f"The other model has no prediction for {is_missing.sum():,} rows, first for row "
            f"{given.index[is_missing.argmax()]}. Judge both models on the rows that both can predict."
        )
    return values
