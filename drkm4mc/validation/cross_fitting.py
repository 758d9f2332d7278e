"""Fitting any classifier in each fold, and predicting the held-out rows and their weighted samples."""

import time
import warnings
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn import config_context
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import has_fit_parameter

from drkm4mc import constants
from drkm4mc.assessment.completing import Completed, complete
from drkm4mc.assessment.evaluation import tables_to_predict
from drkm4mc.missing.methods import DR
from drkm4mc.missing.patterns import Subjects
from drkm4mc.missing.propensity import seeded_clone, weight_parameter
from drkm4mc.missing.recipe import Recipe
from drkm4mc.model.questions import GapsMatterWarning
from drkm4mc.tables.classes import class_probabilities, count_functions, signs
from drkm4mc.tables.frames import TableLike, as_frame
from drkm4mc.tables.labelled import LabelledRows, read_labelled
from drkm4mc.tables.problems import TableWarning
from drkm4mc.tables.ranges import FarValueWarning
from drkm4mc.tuning.folds import Folds, Split, make_splits, read_folds
from drkm4mc.tuning.grid import judging_floor
from drkm4mc.tuning.recalibration import Recalibration


@dataclass(frozen=True)
class Table:
    """A user's labelled rows, which a classifier gets in the form that they came in."""

    frame: pd.DataFrame
    is_array: bool
    rows: LabelledRows
    weighted: bool

    def with_categories(self) -> Self:
        """With text as pandas categories, which more classifiers take."""
        is_category = zip(self.frame.columns, self.rows.schema.levels, strict=True)
        return replace(self, frame=self.frame.astype({name: "category" for name, levels in is_category if levels}))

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
        return self._formed(points)

    def _formed(self, frame: pd.DataFrame) -> TableLike:
        return frame.to_numpy(float, na_value=np.nan) if self.is_array else frame

    def fit(self, estimator: ClassifierMixin, rows: np.ndarray, seed: int) -> Any:
        """A fitted copy. It gets the weights, and the groups if it takes them."""
        options = {}
        if self.weighted:
            options[weight_parameter(estimator)] = self.rows.weight[rows] / self.rows.weight.mean()
        if self.rows.cluster.max() + 1 < len(self.frame) and has_fit_parameter(estimator, "groups"):
            options["groups"] = self.rows.cluster[rows]
        labels = pd.Series(self.rows.classes[self.rows.y[rows]], name=self.rows.target_name)
        with warnings.catch_warnings(), config_context(enable_metadata_routing=False):
            warnings.simplefilter("ignore", GapsMatterWarning)  # the result shows both kinds of row
            warnings.simplefilter("ignore", TableWarning)  # the whole table has given its own
            return seeded_clone(estimator, seed).fit(self.take(rows), labels, **options)

    def predict(self, fitted: Any, X: TableLike) -> np.ndarray:
        """Probabilities, shape (n_rows, n_classes), or else decision values, shape (n_rows, n_functions)."""
        classes = pd.Index(self.rows.classes)
        seen = classes.get_indexer(fitted.classes_)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", FarValueWarning)  # these rows are the user's training rows
            warnings.simplefilter("ignore", TableWarning)
            if hasattr(fitted, "predict_proba"):
                chances = np.zeros((len(X), len(classes)))
                chances[:, seen] = fitted.predict_proba(X)
                return chances
            if hasattr(fitted, "decision_function") and len(seen) == len(classes):
                return np.reshape(fitted.decision_function(X), (len(X), count_functions(len(classes))))
            return signs(classes.get_indexer(np.ravel(fitted.predict(X))), len(classes)).T


@dataclass(frozen=True)
class Design:
    """The folds and the weighted samples, which are the same for every classifier.

    `fold_of` gives the fold in which each row is held out.
    """

    table: Table
    subjects: Subjects
    splits: list[Split]
    fold_of: np.ndarray
    completed: Completed
    seed: int

    @classmethod
    def of(
        cls,
        X: TableLike,
        y: ArrayLike,
        groups: ArrayLike | None,
        sample_weight: ArrayLike | None,
        cv: Folds,
        rng: np.random.Generator,
        n_refits: int = constants.NUISANCE_REFITS,
    ) -> Self:
        rows = read_labelled(X, y, sample_weight, groups=groups)
        is_array = not hasattr(X, "columns") and not rows.schema.categories
        table = Table(as_frame(X)[rows.kept], is_array, rows, sample_weight is not None)
        subjects = Subjects.from_rows(rows)
        splits = make_splits(read_folds(cv, rows, X, y, groups), subjects, rng)
        held = np.concatenate([split.held for split in splits])
        if np.bincount(held).max() > 1:
            raise ValueError(
                "cv holds some rows out twice, which would make the intervals too narrow. Use plain folds."
            )
        fold_of = np.full(len(subjects), -1)
        for fold, split in enumerate(splits):
            fold_of[split.held] = fold

        judged = subjects.take(np.sort(held)).renumbered()
        floor = judging_floor(Recipe(DR), judged, len(judged), constants.LEARNT_JUDGING_FLOOR_RATE)
        completed = complete(judged, rows.classes, floor, rng, n_refits=n_refits)
        return cls(table, judged, splits, fold_of, completed, int(rng.integers(2**31)))

    def points_in(self, fold: int) -> list[np.ndarray]:
        """For each of `tables_to_predict`, a mask of the points that a fold holds out."""
        tables = tables_to_predict(self.subjects, self.completed)
        return [self.fold_of[self.subjects.row[subject]] == fold for _, subject in tables]


class FoldFit(NamedTuple):
    """`outputs` are those of `Table.predict`, at the fold's points of each of `tables_to_predict`."""

    fitted: Any
    outputs: list[np.ndarray]
    seconds: float


def fit_fold(design: Design, estimator: ClassifierMixin, fold: int) -> FoldFit:
    table = design.table
    held, *in_samples = design.points_in(fold)
    _, *samples = tables_to_predict(design.subjects, design.completed)
    points = [X[mask] for (X, _), mask in zip(samples, in_samples, strict=True)]

    start = time.perf_counter()
    fitted = table.fit(estimator, design.splits[fold].train, design.seed)
    as_given = table.predict(fitted, table.take(design.subjects.row[held]))
    seconds = time.perf_counter() - start
    if design.subjects.patterns.complete.all():
        return FoldFit(fitted, [as_given, as_given], seconds)
    at_points = table.predict(fitted, table.restore(np.vstack(points)))
    sample_ends = np.cumsum([len(X) for X in points])
    by_sample = np.split(at_points, sample_ends[:-1])
    return FoldFit(fitted, [as_given, *by_sample], seconds)


def join_folds(design: Design, fits: list[FoldFit]) -> list[np.ndarray]:
    """The outputs for the whole of each of `tables_to_predict`."""
    masks = [design.points_in(fold) for fold in range(len(fits))]
    joined = [np.empty((len(mask), fits[0].outputs[0].shape[1])) for mask in masks[0]]
    for fit, fold_masks in zip(fits, masks, strict=True):
        for whole, mask, part in zip(joined, fold_masks, fit.outputs, strict=True):
            whole[mask] = part
    return joined


def calibrate_across_folds(design: Design, values: list[np.ndarray]) -> list[np.ndarray]:
    """Probabilities for a classifier that has none: a logistic curve of its values, fitted on the other folds."""
    subjects = design.subjects
    scale = 2 / max(values[0].std(), 1e-300)
    chances = [np.empty((len(own), subjects.n_classes)) for own in values]
    for fold in range(len(design.splits)):
        masks = design.points_in(fold)
        others = ~masks[0] | masks[0].all()
        curve = Recalibration.fit(scale * values[0][others], subjects.y[others], subjects.weight[others], others.sum())
        for whole, own, mask in zip(chances, values, masks, strict=True):
            whole[mask] = class_probabilities(curve(scale * own[mask]))
    return chances
