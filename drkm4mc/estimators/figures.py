"""The figures of a fit's summary: its folds' fits, measured as `validate` measures its own."""

from typing import Any

import numpy as np

from drkm4mc.assessment.estimation.aipw import AipwSample
from drkm4mc.assessment.estimation.cohort import Cohort, points_at_rows
from drkm4mc.assessment.estimation.intervals import COMPARED_FITS, Units, estimate
from drkm4mc.assessment.estimation.metrics import LEVEL
from drkm4mc.assessment.measures.points import Measure, Points, Scorers, by_own_fold
from drkm4mc.assessment.tasks.choosing import make_task
from drkm4mc.assessment.tasks.task import Task
from drkm4mc.learners.result import FoldModel, LearnerFit
from drkm4mc.missing.subjects import Subjects
from drkm4mc.model.scores import AnyScores, Figures
from drkm4mc.options import Estimand

SUMMARY_IMPUTATIONS = 5  # copies of each row: the draws' noise against time
SUMMARY_CELLS = 400_000  # over the strata. A larger table with gaps is summarised on a sample: precision against time
SUMMARY_ROWS = (500, 10_000)  # the least and the most in that sample
OPTIMISM = 1.0  # standard errors by which the folds that chose the settings may flatter them: coverage against width
MOST_WIDENING = 2.5  # of an interval by the variance of the folds' fits, beyond which they are no guide to the model
_NO_PAIRS = "no fold holds an event that another row outlives"


def cross_validated_figures(fit: LearnerFit, rng: np.random.Generator) -> dict[Estimand, Figures]:
    """For each estimand that the rule offers. There are none without folds, or with one unit held out."""
    if fit.searched is None:
        return {}
    held_rows = np.concatenate([fold.held_rows for fold in fit.fold_models["random"]])
    judged = fit.searched.take(np.isin(fit.searched.row, held_rows)).renumbered()
    if judged.cluster.max() == 0:
        return {}
    if judged.patterns.complete.all():
        task = make_task(judged.outcome).for_subjects(judged)
        folds = fit.fold_models["random"]
        scores = _scores_as_given(task, judged, folds, _by_fit(task, judged, judged.X, folds))
        return dict.fromkeys(fit.fold_models, Figures(scores, scores, None if scores else _NO_PAIRS))

    affordable_rows = SUMMARY_CELLS // (judged.X.shape[1] * judged.outcome.n_strata)
    some = judged.at_most(int(np.clip(affordable_rows, *SUMMARY_ROWS)), rng).renumbered()
    cohort = Cohort.of(some, make_task(some.outcome), rng, fit.population, n_imputations=SUMMARY_IMPUTATIONS)
    task = cohort.task.for_subjects(judged)  # with the same horizon
    # Averaging over every row's gaps is slow, and so is done only where a reader will want it.
    wants_averages = fit.rule.future_gaps == "random" or (fit.contrast and fit.contrast.differ)
    figures = {}
    for estimand, folds in fit.fold_models.items():
        if estimand == "same":
            by_fit = _by_fit(task, judged, judged.X, folds)
            as_given = _scores_as_given(task, judged, folds, by_fit)
        else:
            by_fit = _by_fit(cohort.task, some, _one_completion_each(cohort.aipw), folds)
            as_given = _scores_as_given(cohort.task, some, folds, by_fit) if wants_averages else None
        figures[estimand] = Figures(as_given, *_scores_if_complete(cohort, folds, by_fit))
    return figures


def _one_completion_each(aipw: AipwSample) -> np.ndarray:
    """A subject's first point is its own if it is complete, and otherwise an imputed copy."""
    return aipw.sample.X[np.unique(aipw.sample.subject, return_index=True)[1]]


def _by_fit(task: Task, subjects: Subjects, X: np.ndarray, folds: list[FoldModel]) -> list[Points]:
    """What some of the fits each predict for all the subjects, at X."""
    return [
        points_at_rows(task, subjects, task.from_distribution(fold.predict(X), subjects.y))
        for fold in folds[:COMPARED_FITS]
    ]


def _predict(task: Task, folds: list[FoldModel], X: np.ndarray, y: np.ndarray, row: np.ndarray) -> Scorers:
    """Each point by a fit that did not see its `row` of the table."""
    fold_of = np.zeros(1 + max(fold.held_rows.max() for fold in folds), int)
    for number, fold in enumerate(folds):
        fold_of[fold.held_rows] = number
    scorer = fold_of[row]
    distribution = by_own_fold(scorer, lambda own, held: folds[own].predict(X[held]))
    return Scorers(scorer, task.from_distribution(distribution, y))


def _scores_as_given(task: Task, subjects: Subjects, folds: list[FoldModel], by_fit: list[Points]) -> AnyScores | None:
    scorers = _predict(task, folds, subjects.X, subjects.y, subjects.row)
    units = Units(subjects.cluster, subjects.weight)
    return _scores(task, points_at_rows(task, subjects, scorers.forecasts, scorers), units, by_fit)


def _scores_if_complete(
    cohort: Cohort, folds: list[FoldModel], by_fit: list[Points]
) -> tuple[AnyScores | None, str | None]:
    """The scores, or the reason that there are none."""
    scorers = _predict(cohort.task, folds, cohort.aipw.sample.X, cohort.aipw.sample.y, cohort.sample_rows)
    points = cohort.at_sample(scorers.forecasts, scorers)
    if reason := cohort.aipw.reason_to_withhold(points.squared_misses):
        return None, reason
    scores = _scores(cohort.task, points, cohort.units, by_fit, cohort.aipw)
    return scores, None if scores else _NO_PAIRS


def _scores(
    task: Task, points: Points, units: Units, by_fit: list[Points], aipw: AipwSample | None = None
) -> AnyScores | None:
    def value(name: str) -> Any:
        found = estimate(task.measures[name], points, units)
        return found and found.value

    with_interval = _with_interval(task.measures[task.leading], points, units, by_fit, aipw)
    return with_interval and task.summary_scores(with_interval, value)


def _with_interval(
    measure: Measure, points: Points, units: Units, by_fit: list[Points], aipw: AipwSample | None
) -> tuple[float, float | None, float | None] | None:
    """A measure's value, and its interval unless the folds' fits differ too much to tell of the final one."""
    of_one_fit, of_any_fit = (estimate(measure, points, units, aipw, fits) for fits in ((), by_fit))
    if of_one_fit is None or of_any_fit is None:
        return None
    low, high = of_any_fit.interval(LEVEL)
    if high - low > MOST_WIDENING * np.ptp(of_one_fit.interval(LEVEL)):
        return of_any_fit.value, None, None
    optimism = OPTIMISM * of_one_fit.variance**0.5
    if measure.is_higher_better:
        return of_any_fit.value, max(0.0, low - optimism), high
    return of_any_fit.value, low, min(high + optimism, 1.0 if measure.kind == "proportion" else np.inf)
