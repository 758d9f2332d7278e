"""Fitting any estimator in each fold, and predicting the held-out rows and their weighted samples."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator, clone, is_regressor
from sklearn.pipeline import Pipeline

from drkm4mc.assessment.estimation.cohort import Cohort, Forecaster
from drkm4mc.assessment.estimation.given_table import GivenTable, quietly
from drkm4mc.assessment.measures.points import Scorers, by_own_fold
from drkm4mc.assessment.tasks.task import Task
from drkm4mc.estimators.gap_estimator import GapEstimator
from drkm4mc.learners.tuning.folds import Folding, Split, make_splits
from drkm4mc.missing.subjects import Subjects
from drkm4mc.options import OutcomeKind, OutcomeOption
from drkm4mc.outcomes.classes import classes_of
from drkm4mc.outcomes.kinds import choose_kind, is_ordered
from drkm4mc.outcomes.log_odds import class_probabilities, recalibrate_log_odds
from drkm4mc.outcomes.times.censored import is_censored
from drkm4mc.user_estimators import holds_ours

RANKING_FOLDS = 10  # into which folds too small to hold both classes are merged: time against fewer training rows


@dataclass(frozen=True)
class FoldPlan:
    """The folds and the weighted samples, which are the same for every estimator."""

    table: GivenTable
    cohort: Cohort
    splits: list[Split]
    seed: int

    @classmethod
    def of(cls, table: GivenTable, folding: Folding, task: Task, rng: np.random.Generator) -> Self:
        subjects = Subjects.from_rows(table.rows)
        splits = make_splits(folding, subjects, rng)
        held = np.concatenate([split.held for split in splits])
        if np.bincount(held).max() > 1:
            raise ValueError(
                "cv holds some rows out twice, which would make the intervals too narrow. Use plain folds, and "
                "repeats for several sets of them."
            )
        judged = subjects.take(np.sort(held)).renumbered()
        return cls(table, Cohort.of(judged, task, rng), splits, int(rng.integers(2**31)))

    def reshuffled(self, n_folds: int, rng: np.random.Generator) -> Self:
        return replace(self, splits=make_splits(n_folds, self.subjects, rng), seed=int(rng.integers(2**31)))

    @property
    def subjects(self) -> Subjects:
        return self.cohort.subjects

    @cached_property
    def fold_of(self) -> np.ndarray:
        """The fold in which each of the table's rows is held out, or -1."""
        fold_of = np.full(len(self.table.frame), -1)
        for fold, split in enumerate(self.splits):
            fold_of[split.held] = fold
        return fold_of

    @cached_property
    def folds_of_points(self) -> list[np.ndarray]:
        """The fold of each subject, then of each point of the sample."""
        of_subject = self.fold_of[self.subjects.row]
        return [of_subject, self.fold_of[self.cohort.sample_rows]]

    def scorers(self, forecasts: list[np.ndarray]) -> list[Scorers]:
        return [Scorers(*pair) for pair in zip(self.folds_of_points, forecasts, strict=True)]

    def for_ranking(self, rng: np.random.Generator) -> Self:
        """This plan or, if most of its many folds hold next to no pair of classes, one that merges them."""
        n_folds = len(self.splits)
        by_stratum = np.zeros((n_folds, self.subjects.outcome.n_strata))
        np.add.at(by_stratum, (self.folds_of_points[0], self.subjects.stratum), 1)
        outside_commonest = by_stratum.sum(axis=1) - by_stratum.max(axis=1)
        if by_stratum.shape[1] == 1:
            outside_commonest = by_stratum[:, 0] / 4
        if n_folds <= RANKING_FOLDS or np.median(outside_commonest) > 1:
            return self
        by_commonest = np.lexsort((rng.random(n_folds), by_stratum.argmax(axis=1)))
        dealt = (by_commonest[first::RANKING_FOLDS] for first in range(RANKING_FOLDS))
        return replace(self, splits=[_merged([self.splits[fold] for fold in folds]) for folds in dealt])

    def forecaster(self, fitted: Sequence[Any]) -> Forecaster:
        """Each point by the fit that did not see its row."""
        return partial(self._forecast_held_out, fitted)

    def _forecast_held_out(self, fitted: Sequence[Any], X: np.ndarray, row: np.ndarray) -> np.ndarray:
        return by_own_fold(self.fold_of[row], lambda fold, held: self.forecast(fitted[fold], X[held], row[held]))

    def forecast(self, fitted: Any, X: np.ndarray | None, row: np.ndarray) -> np.ndarray:
        """One fit's forecasts at encoded points or, without X, at the rows as they were given."""
        with quietly():
            return self.cohort.task.forecast_by(
                fitted, self.table.take(row) if X is None else self.table.restore(X, row)
            )

    def forecast_rows(self, fitted: Any) -> np.ndarray:
        """One fit's forecasts for all the subjects. It gets them fold by fold, since some limit a batch's patterns."""
        rows = self.subjects.row
        return by_own_fold(self.fold_of[rows] % RANKING_FOLDS, lambda _, held: self.forecast(fitted, None, rows[held]))

    def points_in(self, fold: int) -> list[np.ndarray]:
        """Masks of the subjects that a fold holds out, then of their points in the sample."""
        return [own == fold for own in self.folds_of_points]


def _merged(splits: list[Split]) -> Split:
    """It trains only on rows that each of them trains on, so whatever they keep apart stays apart."""
    train = reduce(np.intersect1d, (split.train for split in splits))
    return Split(train, np.concatenate([split.held for split in splits]))


class FoldFit(NamedTuple):
    """`outputs` are the forecasts at the fold's rows, and then at their points in the sample."""

    fitted: Any
    outputs: list[np.ndarray]
    seconds: float


def fit_fold(folds: FoldPlan, estimator: BaseEstimator, fold: int, fitted: Any = None) -> FoldFit:
    """The estimator is fitted unless that has been done, for another task."""
    held, in_sample = folds.points_in(fold)
    start = time.perf_counter()
    if fitted is None:
        fitted = folds.table.fit(estimator, folds.splits[fold].train, folds.seed)
    as_given = folds.forecast(fitted, None, folds.subjects.row[held])
    seconds = time.perf_counter() - start
    return FoldFit(fitted, [as_given, _forecast_sample(folds, fitted, in_sample, as_given)], seconds)


def forecast_all(folds: FoldPlan, fitted: Any) -> list[np.ndarray]:
    """One fit's forecasts for all the subjects, then for the whole sample."""
    as_given = folds.forecast_rows(fitted)
    return [as_given, _forecast_sample(folds, fitted, slice(None), as_given)]


def _forecast_sample(folds: FoldPlan, fitted: Any, points: np.ndarray | slice, as_given: np.ndarray) -> np.ndarray:
    """Without gaps the sample is the rows, whose forecasts are `as_given`."""
    cohort = folds.cohort
    return (
        folds.forecast(fitted, cohort.aipw.sample.X[points], cohort.sample_rows[points])
        if cohort.has_gaps
        else as_given
    )


def kind_for(estimator: Any, y: Any, outcome: OutcomeOption, exposure: Any = None) -> OutcomeKind:
    """The kind of outcome that the user names, or else that an estimator takes y for."""
    last = estimator[-1] if isinstance(estimator, Pipeline) else estimator
    if outcome != "auto" or estimator is None or is_censored(y) or exposure is not None:
        return choose_kind(y, outcome, has_exposure=exposure is not None)
    if isinstance(last, GapEstimator):
        return last.kind_for(y)
    if isinstance(estimator, BaseEstimator) and is_regressor(estimator):
        return "continuous"
    return "ordinal" if is_ordered(y) else "classes"


def exposure_of(estimator: Any, X: Any, exposure: Any) -> Any:
    """The column that the user names, or else that which one of our estimators is given, if X has it."""
    own = next((value for value in _exposure_options(estimator).values() if value is not None), None)
    is_in_X = isinstance(estimator, GapEstimator) or (isinstance(own, str) and own in getattr(X, "columns", ()))
    return own if exposure is None and is_in_X else exposure


def with_exposure_set(estimator: Any, exposure: Any) -> Any:
    """A copy in which any of our regressors without an exposure has this one."""
    unset = [name for name, value in _exposure_options(estimator).items() if value is None]
    return (
        clone(estimator).set_params(**dict.fromkeys(unset, exposure)) if unset and exposure is not None else estimator
    )


def _exposure_options(estimator: Any) -> dict[str, Any]:
    settings = estimator.get_params() if holds_ours(estimator) else {}
    return {name: value for name, value in settings.items() if name.rpartition("__")[2] == "exposure"}


def join_folds(folds: FoldPlan, fits: list[FoldFit]) -> list[np.ndarray]:
    """The outputs for all the subjects, then for the whole sample."""
    masks = [folds.points_in(fold) for fold in range(len(fits))]
    joined = [np.empty((len(mask), fits[0].outputs[0].shape[1])) for mask in masks[0]]
    for fit, fold_masks in zip(fits, masks, strict=True):
        for whole, mask, part in zip(joined, fold_masks, fit.outputs, strict=True):
            whole[mask] = part
    return joined


def calibrate_across_folds(folds: FoldPlan, values: list[np.ndarray]) -> list[np.ndarray]:
    """Probabilities for a classifier that has none: a logistic curve of its values, fitted on the other folds."""
    subjects = folds.subjects
    scale = 2 / max(values[0].std(), 1e-300)
    probabilities = [np.empty((len(own), len(classes_of(subjects)))) for own in values]
    for fold in range(len(folds.splits)):
        masks = folds.points_in(fold)
        others = ~masks[0] | masks[0].all()
        curve = recalibrate_log_odds(
            scale * values[0][others], subjects.y[others], subjects.weight[others], others.sum()
        )
        for whole, own, mask in zip(probabilities, values, masks, strict=True):
            whole[mask] = class_probabilities(curve(scale * own[mask]))
    return probabilities
