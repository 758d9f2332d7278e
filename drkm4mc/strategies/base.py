"""What the strategies share, and the inner classifier of those that prepare complete tables for one."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import has_fit_parameter

from drkm4mc.estimators.base import DecisionClassifier
from drkm4mc.estimators.classifiers import CompleteCaseClassifier
from drkm4mc.learners.tuning.folds import Folding, read_folds
from drkm4mc.missing.subjects import Subjects
from drkm4mc.model.decision import DecisionModel, Rule
from drkm4mc.options import Seed, random_streams
from drkm4mc.outcomes.labelled import read_labelled
from drkm4mc.outcomes.one_vs_rest import count_functions
from drkm4mc.parallel import single_threaded_blas
from drkm4mc.tables.frames import TableLike
from drkm4mc.tables.weights import SampleWeight
from drkm4mc.user_estimators import seeded_clone, weight_parameter


class Strategy(DecisionClassifier[DecisionModel[Any]], ABC):
    random_state: Seed

    def _fit(self, X: TableLike, y: ArrayLike, groups: ArrayLike | None, sample_weight: SampleWeight = None) -> Self:
        rows = read_labelled(X, y, sample_weight, groups=groups)
        folding = read_folds(getattr(self, "cv", 5), rows, X, y, groups)
        with single_threaded_blas():
            rule = self._learn(Subjects.from_rows(rows), folding, random_streams(self.random_state)[0])
        self.model_ = DecisionModel(rows.schema, rows.outcome, rule)
        return self

    @abstractmethod
    def _learn(self, subjects: Subjects, folding: Folding, rng: np.random.Generator) -> Rule: ...


class WrappingStrategy(Strategy):
    """One that prepares complete tables for an inner classifier, to which it hands any weights."""

    def fit(
        self, X: TableLike, y: ArrayLike, groups: ArrayLike | None = None, sample_weight: SampleWeight = None
    ) -> Self:
        """Train on a table with gaps.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_columns)
        y : array-like of shape (n_rows,)
        groups, sample_weight : array-like of shape (n_rows,), optional
            As in `drkm4mc.dr`.

        Returns
        -------
        self
        """
        return self._fit(X, y, groups, sample_weight)


def train_inner(estimator: ClassifierMixin | None, X: np.ndarray, subjects: Subjects, rng: np.random.Generator) -> Any:
    """A fitted copy of `estimator`, or of the tuned Gaussian kernel machine if it is None. X has the subjects' rows."""
    template = CompleteCaseClassifier(kernel="rbf") if estimator is None else estimator
    if not hasattr(template, "decision_function"):
        raise ValueError(f"{type(template).__name__} has no decision_function. Use a classifier with one, such as SVC.")
    grouped = subjects.is_clustered and has_fit_parameter(template, "groups")
    options = {"groups": subjects.cluster} if grouped else {}
    if np.ptp(subjects.weight) > 0:
        options[weight_parameter(template)] = subjects.weight
    return seeded_clone(template, int(rng.integers(2**31))).fit(X, subjects.y, **options)


def inner_values(estimator: ClassifierMixin, X: np.ndarray) -> np.ndarray:
    """An inner classifier's decision values, shape (n_rows, n_functions)."""
    if len(X) == 0:
        return np.empty((0, count_functions(len(estimator.classes_))))
    return estimator.decision_function(X).reshape(len(X), -1)
