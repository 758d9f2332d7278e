"""Reading the other model of `versus`: a fitted estimator, or a column of its predictions."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from drkm4mc.advice import Advice, option
from drkm4mc.assessment.estimation.aipw import WithheldWarning
from drkm4mc.assessment.estimation.cohort import Run, run_of
from drkm4mc.assessment.estimation.given_table import GivenTable, quietly
from drkm4mc.assessment.estimation.intervals import estimate
from drkm4mc.assessment.estimation.metrics import LEVEL
from drkm4mc.assessment.measures.time_measures import TimePoints
from drkm4mc.tables.alignment import check_same_order

# A rival's distance from the fit on all the rows, as a share of its distance from the held-out forecasts.
ROUNDING_SHARE = 0.05  # within which it is that fit: rounded columns against a distinct model
REFIT_SHARE = 0.7  # within which it may be a fit from another seed: a flattered rival against a needless error
RISK_LEVEL_RATIO = 1.15  # of a column's mean to the risk, beyond which it may be a score: wrong against no figures


def runs_of_estimator(other: Any, runs: Sequence[Run], table: GivenTable) -> list[Run]:
    """A fitted estimator's predictions for the rows of some `runs`."""
    names = list(getattr(other, "feature_names_in_", ()))
    if absent := [name for name in names if name not in table.frame]:
        raise ValueError(
            f"The other model needs {absent}, which this one lacks. Pass its evaluation, or its predictions."
        )
    cohort = replace(runs[0].cohort, task=runs[0].cohort.task.for_estimator(hasattr(other, "predict_proba")))

    def forecast(X: Any) -> np.ndarray:
        with quietly():
            return cohort.task.forecast_by(other, X[names] if names else X)

    rival = run_of(cohort, lambda X, row: forecast(table.restore(X, row)), forecast(table.take(cohort.subjects.row)))
    if cohort.task.scores_alone(rival.predictions.as_given.forecasts) is not None:
        _check_direction(rival)
    return [rival.in_the_folds_of(run) for run in runs]


def runs_of_column(
    column: Any, runs: Sequence[Run], table: GivenTable, own: np.ndarray | None, as_risk: bool
) -> list[Run]:
    """`own` are the forecasts of the model of the `runs`. If the column is those, its runs are that model's too.

    They are None where the user vouches for the column.
    """
    cohort = runs[0].cohort
    given = _for_each_row(column, table)
    decisions = cohort.task.decisions_in(given)
    cohort = replace(cohort, task=cohort.task.for_estimator(has_probabilities=decisions is None))
    forecasts = cohort.task.from_column(_as_numbers(given)) if decisions is None else decisions
    scores = None if as_risk else cohort.task.scores_alone(forecasts)
    readings = [forecasts] if scores is None else [forecasts, scores]

    def run_with(reading: np.ndarray) -> Run:
        return run_of(cohort, lambda _, row: reading[row], reading[cohort.subjects.row])._replace(is_fixed=True)

    for rival in map(run_with, readings):
        if own is not None and is_the_model_itself(rival, own, runs[0]):
            return [run.like(rival)._replace(cohort=cohort) for run in runs]
    rival = run_with(forecasts)
    _check_direction(rival)
    if doubt := cohort.task.about_a_column():
        warnings.warn(doubt, WithheldWarning, stacklevel=3)
        rival = run_with(forecasts[:, :1])
    elif scores is not None and _may_be_a_score(rival, runs[0]):
        rival = run_with(scores)
    return [rival.in_the_folds_of(run) for run in runs]


def is_the_model_itself(rival: Run, own: np.ndarray, run: Run) -> bool:
    """Whether a rival's forecasts are the model's `own` for these rows, but for rounding.

    After cross-validation those are of a fit that has seen the rows, and differ from the `run`'s held-out ones. A model
    that has not seen them is about as far from either. One that is much nearer the first may have seen them, or may
    only be a better model of the same sort, so it gets an error.
    """
    forecasts = rival.predictions.as_given.forecasts

    def distance(others: np.ndarray) -> float:
        shared = rival.cohort.task.reduced(others, like=forecasts)
        return float(np.nanmean(np.abs(shared - forecasts[:, : shared.shape[1]])))

    from_own, from_held_out = distance(own), distance(run.predictions.as_given.forecasts)
    if from_own <= max(ROUNDING_SHARE * from_held_out, 1e-6 * np.nanmean(np.abs(forecasts))):
        return True
    if from_own <= REFIT_SHARE * from_held_out:
        raise may_have_seen_the_rows("Its predictions are nearly those of this model when it is fitted on them.")
    return False


def may_have_seen_the_rows(evidence: str) -> ValueError:
    return ValueError(
        f"The other model may have been fitted on these rows, which would flatter it. {evidence} If so, pass it as an "
        "estimator that is not fitted, to cross-validate it. If it has never seen them, pass unseen=True."
    )


def _for_each_row(column: Any, table: GivenTable) -> pd.DataFrame:
    given = pd.DataFrame(column)
    if len(given) != table.rows.n_given:
        raise ValueError(f"There are {len(given)} predictions for {table.rows.n_given} rows. Give one for each row.")
    given = given.iloc[table.rows.source]
    if isinstance(column, pd.Series | pd.DataFrame) and not table.is_array:
        check_same_order(X=table.frame, other=given)
    return given


def _as_numbers(given: pd.DataFrame) -> np.ndarray:
    values = given.apply(pd.to_numeric, errors="coerce").to_numpy(float, na_value=np.nan)
    is_missing = ~np.isfinite(values).all(axis=1)
    if is_missing.any():
        raise ValueError(
            f"The other model has no prediction for {is_missing.sum():,} rows, first for row "
            f"{given.index[is_missing.argmax()]}. Judge both models on the rows that both can predict."
        )
    return values


def _check_direction(rival: Run) -> None:
    """A model that ranks clearly worse than chance has been read the wrong way round."""
    measures = rival.cohort.task.measures
    measure = measures.get("harrell") or measures.get("auc")
    found = measure and estimate(measure, rival.predictions.as_given, rival.cohort.units)
    if measure and found and found.interval(LEVEL)[1] < 0.5:
        raise ValueError(
            f"The other model ranks the rows backwards: its {measure.title} is {found.value:.2f}. Its predictions must "
            "rise with the risk. Give one less a chance of survival or of the other class, or minus a predicted time."
        )


def _may_be_a_score(rival: Run, own: Run) -> bool:
    """Whether a column from 0 to 1 is far from both the observed and our predicted risk by the horizon. If so, warn."""
    points, own_points = rival.predictions.as_given, own.predictions.as_given
    assert isinstance(points, TimePoints)
    if points.forecasts.shape[1] == 1:
        return False
    mean, predicted = (np.average(one.forecasts[:, -1], weights=one.weights) for one in (points, own_points))
    observed = np.average(points.at_horizon.y, weights=points.at_horizon.weights)
    if any(risk / RISK_LEVEL_RATIO <= mean <= risk * RISK_LEVEL_RATIO for risk in (observed, predicted)):
        return False
    cause = (
        f"The other model's predictions have a mean of {mean:.2g}, and the risk by the horizon is {observed:.2g}. They "
        "may be a risk score, as predict gives, so only their ranking is compared. If they are risks by the horizon, "
    )
    warnings.warn(Advice(cause, "pass ", option("as_risk", True), "."), WithheldWarning, stacklevel=5)
    return True
