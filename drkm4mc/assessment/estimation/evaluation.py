"""Judging a fitted model on new labelled rows that may have gaps."""

from functools import partial

import numpy as np

from drkm4mc.assessment.estimation.cohort import Cohort, Forecaster, Run, run_of
from drkm4mc.assessment.tasks.task import Task
from drkm4mc.missing.subjects import Subjects
from drkm4mc.missing.weighting.methods import DR
from drkm4mc.missing.weighting.recipe import Recipe
from drkm4mc.model.fitted import FittedModel
from drkm4mc.options import Seed, check_fraction, random_streams
from drkm4mc.outcomes.labelled import LabelledRows


def model_run(
    model: FittedModel, rows: LabelledRows, task: Task, min_propensity: float | None, random_state: Seed
) -> Run:
    task = task.for_model(model)
    model.warn_of_far_values(rows.X)
    subjects = Subjects.from_rows(rows)
    Recipe(DR).check(subjects)
    floor = None if min_propensity is None else check_fraction("min_propensity", min_propensity)
    cohort = Cohort.of(subjects, task, random_streams(random_state)[0], model.population, floor)
    return model_run_on(cohort, model, rows)


def model_run_on(cohort: Cohort, model: FittedModel, rows: LabelledRows) -> Run:
    forecaster = forecaster_of(model, cohort.task, rows)
    return run_of(cohort, forecaster, forecaster(cohort.subjects.X, cohort.subjects.row))


def forecaster_of(model: FittedModel, task: Task, rows: LabelledRows) -> Forecaster:
    return partial(_forecast, model, task, rows.y)


def _forecast(model: FittedModel, task: Task, y: np.ndarray, X: np.ndarray, row: np.ndarray) -> np.ndarray:
    return task.forecast(model, model.at_exposure(model.values(X), model.outcome.exposure(y[row])))


def headlines(model: FittedModel, task: Task, X: np.ndarray) -> np.ndarray:
    """At encoded rows, shape (n_rows, n_headlines)."""
    return task.headline(model, model.values(X))
