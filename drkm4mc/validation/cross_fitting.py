"""Fitting any classifier in each fold, and predicting the held-out rows and their weighted samples."""

import time
import warnings
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn import config_context
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import has_fit_parameter

from drkm4mc.assessment.aipw import AipwSample, aipw_sample
from drkm4mc.assessment.predictions import Scorers
from drkm4mc.learners.estimands import GapsMatterWarning
from drkm4mc.learners.tuning.folds import Folds, Split, make_splits, read_folds
from drkm4mc.missing.subjects import Subjects
from drkm4mc.outcomes.classes import classes_of
from drkm4mc.outcomes.labelled import LabelledRows, read_labelled
from drkm4mc.outcomes.log_odds import class_probabilities, recalibrate_log_odds
from drkm4mc.outcomes.one_vs_rest import count_functions, signs
from drkm4mc.tables.frames import TableLike, as_frame
from drkm4mc.tables.problems import TableWarning
from drkm4mc.tables.ranges import FarValueWarning
from drkm4mc.tables.weights import SampleWeight
from drkm4mc.user_estimators import seeded_clone, weight_parameter

RANKING_FOLDS = 10  # into which folds too small to hold both classes are merged: time against fewer training rows


@dataclass(frozen=True)
class GivenTable:
    """A user's labelled rows, which a classifier gets in the form that they came in."""

    frame: pd.DataFrame
    is_array: bool
    rows: LabelledRows

    @property
    def has_weights(self) -> bool:
        """Counts have become repeated rows, and as a rule need none."""
        return bool(np.ptp(self.rows.weight) > 0)

    def with_categories(self) -> Self:
        """With text as pandas categories, which more classifiers take."""
        names = [name for name in self.frame if str(name) in self.rows.schema.category_names]
        return replace(self, frame=self.frame.astype(dict.fromkeys(names, "category")))

    def take(self, rows: np.ndarray) -> TableLike:
        return self._formed(self.frame.iloc[rows])

    def restore(self, X: np.ndarray) -> TableLike:
        """Encoded points in the user's form. A level is spelled as in some row that has it, and a gap likewise."""
        schema = self.rows.schema
        points = schema.decode(X).set_axis(self.frame.columns, axis=1)
        for place, (name, column) in enumerate(self.frame.items()):
            if schema.levels[place]:
                level = schema.level_numbers(self.rows.X, place)
                example = np.zeros(len(schema.levels[place] or ()) + 1, int)
                example[level] = np.arange(len(level))
                points[name] = column.iloc[example[schema.level_numbers(X, place)]].reset_index(drop=True)
            elif str(name) in schema.level_means:
                values = self.rows.X[:, schema.spans[place].start]
                rising = np.argsort(values)  # with any gaps last, where a gap is sought too
                nearest = np.searchsorted(values[rising], X[:, schema.spans[place].start])
                last = np.where(points[name].isna(), len(values), column.count()) - 1
                points[name] = column.iloc[rising[np.minimum(nearest, last)]].reset_index(drop=True)
        return self._formed(points)

    def _formed(self, frame: pd.DataFrame) -> TableLike:
        return frame.to_numpy(float, na_value=np.nan) if self.is_array else frame

    def fit(self, estimator: ClassifierMixin, rows: np.ndarray, seed: int) -> Any:
        """A fitted copy. It gets the weights, and the groups if it takes them."""
        options = {}
        if self.has_weights:
            options[weight_parameter(estimator)] = self.rows.weight[rows] / self.rows.weight.mean()
        if self.rows.cluster.max() + 1 < len(self.frame) and has_fit_parameter(estimator, "groups"):
            options["groups"] = self.rows.cluster[rows]
        labels = self.rows.outcome.decode(self.rows.y[rows]).set_axis(self.frame.index[rows])
        with warnings.catch_warnings(), config_context(enable_metadata_routing=False):
            warnings.simplefilter("ignore", GapsMatterWarning)  # the result shows both kinds of row
            warnings.simplefilter("ignore", TableWarning)  # the whole table has given its own
            return seeded_clone(estimator, seed).fit(self.take(rows), labels.rename(self.rows.target_name), **options)

    def predict(self, fitted: Any, X: TableLike) -> np.ndarray:
        """Probabilities, shape (n_rows, n_classes), or else decision values, shape (n_rows, n_functions)."""
        classes = pd.Index(classes_of(self.rows).labels)
        seen = classes.get_indexer(fitted.classes_)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", FarValueWarning)  # these rows are the user's training rows
            warnings.simplefilter("ignore", TableWarning)
            if hasattr(fitted, "predict_proba"):
                probabilities = np.zeros((len(X), len(classes)))
                probabilities[:, seen] = fitted.predict_proba(X)
                return probabilities
            if hasattr(fitted, "decision_function") and len(seen) == len(classes):
                return np.reshape(fitted.decision_function(X), (len(X), count_functions(len(classes))))
            return signs(classes.get_indexer(np.ravel(fitted.predict(X))), len(classes)).T


@dataclass(frozen=True)
class FoldPlan:
    """The folds and the weighted samples, which are the same for every classifier."""

    table: GivenTable
    subjects: Subjects
    splits: list[Split]
    aipw: AipwSample
    seed: int

    @classmethod
    def of(
        cls,
        X: TableLike,
        y: ArrayLike,
        groups: ArrayLike | None,
        sample_weight: SampleWeight,
        cv: Folds,
        rng: np.random.Generator,
    ) -> Self:
        rows = read_labelled(X, y, sample_weight, groups=groups)
        is_array = not hasattr(X, "columns") and not rows.schema.category_names
        table = GivenTable(as_frame(X).iloc[rows.source], is_array, rows)
        subjects = Subjects.from_rows(rows)
        splits = make_splits(read_folds(cv, rows, X, y, groups), subjects, rng)
        held = np.concatenate([split.held for split in splits])
        if np.bincount(held).max() > 1:
            raise ValueError(
                "cv holds some rows out twice, which would make the intervals too narrow. Use plain folds."
            )
        judged = subjects.take(np.sort(held)).renumbered()
        return cls(table, judged, splits, aipw_sample(judged, rng), int(rng.integers(2**31)))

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
        return [of_subject, of_subject[self.aipw.sample.subject]]

    def scorers(self, probabilities: list[np.ndarray]) -> list[Scorers]:
        return [Scorers(*pair) for pair in zip(self.folds_of_points, probabilities, strict=True)]

    def for_ranking(self, rng: np.random.Generator) -> Self:
        """This plan or, if most of its many folds hold next to no pair of classes, one that merges them."""
        n_folds = len(self.splits)
        by_stratum = np.zeros((n_folds, self.subjects.outcome.n_strata))
        np.add.at(by_stratum, (self.folds_of_points[0], self.subjects.stratum), 1)
        outside_commonest = by_stratum.sum(axis=1) - by_stratum.max(axis=1)
        if n_folds <= RANKING_FOLDS or np.median(outside_commonest) > 1:
            return self
        by_commonest = np.lexsort((rng.random(n_folds), by_stratum.argmax(axis=1)))
        dealt = (by_commonest[first::RANKING_FOLDS] for first in range(RANKING_FOLDS))
        return replace(self, splits=[_merged([self.splits[fold] for fold in folds]) for folds in dealt])

    def points_in(self, fold: int) -> list[np.ndarray]:
        """Masks of the subjects that a fold holds out, then of their points in the sample."""
        return [own == fold for own in self.folds_of_points]


def _merged(splits: list[Split]) -> Split:
    """It trains only on rows that each of them trains on, so whatever they keep apart stays apart."""
    train = reduce(np.intersect1d, (split.train for split in splits))
    return Split(train, np.concatenate([split.held for split in splits]))


class FoldFit(NamedTuple):
    """`outputs` are those of `GivenTable.predict`, at the fold's rows and then at their points in the sample."""

    fitted: Any
    outputs: list[np.ndarray]
    seconds: float


def fit_fold(folds: FoldPlan, estimator: ClassifierMixin, fold: int) -> FoldFit:
    held, in_sample = folds.points_in(fold)
    start = time.perf_counter()
    fitted = folds.table.fit(estimator, folds.splits[fold].train, folds.seed)
    as_given = _predict_rows(folds, fitted, held)
    seconds = time.perf_counter() - start
    return FoldFit(fitted, [as_given, _predict_sample(folds, fitted, in_sample, as_given)], seconds)


def predict_all(folds: FoldPlan, fitted: Any) -> list[np.ndarray]:
    """One fit's outputs for all the subjects, then for the whole sample."""
    as_given = _predict_rows(folds, fitted, slice(None))
    return [as_given, _predict_sample(folds, fitted, slice(None), as_given)]


def _predict_rows(folds: FoldPlan, fitted: Any, subjects: np.ndarray | slice) -> np.ndarray:
    return folds.table.predict(fitted, folds.table.take(folds.subjects.row[subjects]))


def _predict_sample(folds: FoldPlan, fitted: Any, points: np.ndarray | slice, as_given: np.ndarray) -> np.ndarray:
    """Without gaps the sample is the rows, whose outputs are `as_given`."""
    if folds.subjects.patterns.complete.all():
        return as_given
    return folds.table.predict(fitted, folds.table.restore(folds.aipw.sample.X[points]))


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
