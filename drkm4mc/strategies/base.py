"""What strategies share, and those that prepare complete tables for another classifier."""

from typing import Any, Self

import numpy as np

from drkm4mc.estimators.base import DecisionClassifier
from drkm4mc.estimators.classifiers import CompleteCaseClassifier
from drkm4mc.missing.patterns import Subjects
from drkm4mc.missing.propensity import seeded_clone
from drkm4mc.missing.recipe import streams
from drkm4mc.parallel import single_threaded_blas
from drkm4mc.tables.labelled import read_training


class Strategy(DecisionClassifier):
    random_state: Any

    def fit(self, X: Any, y: Any) -> Self:
        subjects, schema, classes, _ = read_training(X, y, estimator=self)
        with single_threaded_blas():
            self._fit(subjects, streams(self.random_state)[0])
        self.schema_, self.classes_ = schema, classes
        return self

    def _fit(self, subjects: Subjects, rng: np.random.Generator) -> None:
        raise NotImplementedError


class Wrapping(Strategy):
    """`estimator` needs a `decision_function`; None is the package's tuned kernel machine."""

    estimator: Any

    def _train(self, X: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> Any:
        template = CompleteCaseClassifier() if self.estimator is None else self.estimator
        if not hasattr(template, "decision_function"):
            raise ValueError(
                f"{type(template).__name__} has no decision_function. Use a classifier with one, such as SVC."
            )
        return seeded_clone(template, int(rng.integers(2**31))).fit(X, y)


def values_of(estimator: Any, X: np.ndarray) -> np.ndarray:
    """An inner classifier's decision values, a column for each function."""
    if len(X) == 0:
        return np.empty((0, len(estimator.classes_) if len(estimator.classes_) > 2 else 1))
    return estimator.decision_function(X).reshape(len(X), -1)
