"""The figures of a fit's summary: its folds' fits, measured as `validate` measures its own."""

import numpy as np

from drkm4mc.assessment.aipw import AipwSample, aipw_sample
from drkm4mc.assessment.decisions import Decision
from drkm4mc.assessment.intervals import COMPARED_FITS, Units, estimate
from drkm4mc.assessment.measures import MEASURES
from drkm4mc.assessment.predictions import Points, Scorers, at_rows, at_sample
from drkm4mc.assessment.result import LEVEL
from drkm4mc.learners.result import FoldModel, LearnerFit
from drkm4mc.missing.subjects import Subjects
from drkm4mc.model.scores import Figures, Scores
from drkm4mc.options import Estimand
from drkm4mc.outcomes.classes import classes_of

SUMMARY_IMPUTATIONS = 5  # copies of each row: the draws' noise against time
SUMMARY_CELLS = 400_000  # over the classes. A larger table with gaps is summarised on a sample: precision against time
SUMMARY_ROWS = (500, 10_000)  # the least and the most in that sample


def cross_validated_figures(fit: LearnerFit, rng: np.random.Generator) -> dict[Estimand, Figures]:
    """For each estimand that the rule offers. There are none without folds, or with one unit held out."""
    if fit.searched is None:
        return {}
    held_rows = np.concatenate([fold.held_rows for fold in fit.fold_models["random"]])
    judged = fit.searched.take(np.isin(fit.searched.row, held_rows)).renumbered()
    if judged.cluster.max() == 0:
        return {}
    if judged.patterns.complete.all():
        folds = fit.fold_models["random"]
        scores = _scores_as_given(judged, folds, _by_fit(judged, judged.X, folds))
        return dict.fromkeys(fit.fold_models, Figures(scores, scores))

    affordable_rows = SUMMARY_CELLS // (judged.X.shape[1] * len(classes_of(judged)))
    some = judged.at_most(int(np.clip(affordable_rows, *SUMMARY_ROWS)), rng).renumbered()
    aipw = aipw_sample(some, rng, fit.population, n_imputations=SUMMARY_IMPUTATIONS)
    # Averaging over every row's gaps is slow, and so is done only where a reader will want it.
    wants_averages = fit.rule.future_gaps == "random" or (fit.contrast and fit.contrast.differ)

    figures = {}
    for estimand, folds in fit.fold_models.items():
        if estimand == "same":
            by_fit = _by_fit(judged, judged.X, folds)
            as_given: Scores | None = _scores_as_given(judged, folds, by_fit)
        else:
            by_fit = _by_fit(some, _one_completion_each(aipw), folds)
            as_given = _scores_as_given(some, folds, by_fit) if wants_averages else None
        figures[estimand] = Figures(as_given, *_scores_if_complete(some, aipw, folds, by_fit))
    return figures


def _one_completion_each(aipw: AipwSample) -> np.ndarray:
    """A subject's first point is its own if it is complete, and otherwise an imputed copy."""
    return aipw.sample.X[np.unique(aipw.sample.subject, return_index=True)[1]]


def _by_fit(subjects: Subjects, X: np.ndarray, folds: list[FoldModel]) -> list[Points]:
    """What some of the fits each predict for all the subjects, at X."""
    return [at_rows(subjects, fold.predict(X), _decision(subjects)) for fold in folds[:COMPARED_FITS]]


def _predict(folds: list[FoldModel], X: np.ndarray, row: np.ndarray, n_classes: int) -> Scorers:
    """Each point by a fit that did not see its `row` of the table."""
    fold_of = np.zeros(1 + max(fold.held_rows.max() for fold in folds), int)
    for number, fold in enumerate(folds):
        fold_of[fold.held_rows] = number
    scorer = fold_of[row]
    probabilities = np.empty((len(X), n_classes))
    for number in np.unique(scorer):
        probabilities[scorer == number] = folds[number].predict(X[scorer == number])
    return Scorers(scorer, probabilities)


def _decision(subjects: Subjects) -> Decision:
    return Decision(positive=1 if len(classes_of(subjects)) == 2 else None, threshold=None)


def _scores_as_given(subjects: Subjects, folds: list[FoldModel], by_fit: list[Points]) -> Scores:
    scorers = _predict(folds, subjects.X, subjects.row, len(classes_of(subjects)))
    return _scores(at_rows(subjects, scorers.probabilities, _decision(subjects), scorers), subjects, by_fit)


def _scores_if_complete(
    subjects: Subjects, aipw: AipwSample, folds: list[FoldModel], by_fit: list[Points]
) -> tuple[Scores | None, str | None]:
    """The scores, or the reason that there are none."""
    sample = aipw.sample
    scorers = _predict(folds, sample.X, subjects.row[sample.subject], len(classes_of(subjects)))
    points = at_sample(aipw, scorers.probabilities, _decision(subjects), scorers)
    reason = aipw.reason_to_withhold(points.squared_misses)
    return None if reason else _scores(points, subjects, by_fit, aipw), reason


def _scores(points: Points, subjects: Subjects, by_fit: list[Points], aipw: AipwSample | None = None) -> Scores:
    units = Units(subjects.cluster, subjects.weight)
    error = estimate(MEASURES["error"], points, units, aipw, by_fit)
    auc, brier = (estimate(MEASURES[name], points, units) for name in ("auc", "brier"))
    assert error is not None and brier is not None
    low, high = error.interval(LEVEL)
    return Scores(error.value, low, high, auc.value if auc else None, brier.value)
