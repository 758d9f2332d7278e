"""One-call forms of the estimators, and the weighted sample for use with any learner."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np

from drkm4mc.estimators.classifiers import (
    ESTIMATORS,
    CompleteCaseClassifier,
    DoublyRobustClassifier,
    GapClassifier,
    WeightedCompleteCaseClassifier,
)
from drkm4mc.files.model_file import read_model
from drkm4mc.missing.methods import method_named
from drkm4mc.missing.recipe import Recipe, streams
from drkm4mc.options import check_budget, check_fraction, check_memory
from drkm4mc.parallel import single_threaded_blas
from drkm4mc.tables.labelled import read_training


def _split_propensity(propensity: Any) -> tuple[Any, Any]:
    """The model and the known values, of which `propensity` is one."""
    return ("logit", propensity) if not hasattr(propensity, "fit") and np.ndim(propensity) else (propensity, None)


def cc(X: Any, y: Any, *, sample_weight: Any = None, **options: Any) -> CompleteCaseClassifier:
    """Tune and train on the complete rows alone. The options are those of `GapClassifier`."""
    return CompleteCaseClassifier(**options).fit(X, y, sample_weight)


def wcc(
    X: Any, y: Any, *, sample_weight: Any = None, propensity: Any = "logit", **options: Any
) -> WeightedCompleteCaseClassifier:
    """Tune and train a weighted-complete-case machine. The options are those of `GapClassifier`.

    `propensity` is a model, or each row's known probability of being complete.
    """
    model, known = _split_propensity(propensity)
    return WeightedCompleteCaseClassifier(propensity=model, **options).fit(X, y, sample_weight, known)


def dr(
    X: Any, y: Any, *, sample_weight: Any = None, propensity: Any = "logit", **options: Any
) -> DoublyRobustClassifier:
    """Tune and train a doubly robust machine. The options are those of `GapClassifier`.

    `propensity` is a model, or each row's known probability of being complete.
    """
    model, known = _split_propensity(propensity)
    return DoublyRobustClassifier(propensity=model, **options).fit(X, y, sample_weight, known)


def load(path: str | os.PathLike[str]) -> GapClassifier:
    """Read a model written by `save`. Nothing in the file is run."""
    return read_model(path, ESTIMATORS)


@dataclass(frozen=True)
class AugmentedSample:
    """Complete points in the table's units. `subject` is the row that each came from.

    Train on `y` and `weight`, in which a negative weight has become a positive one on the other class.
    Estimate errors from `subject_y` and `signed_weight`.
    """

    X: np.ndarray
    subject: np.ndarray
    subject_y: np.ndarray
    signed_weight: np.ndarray
    imputed: np.ndarray
    columns: list[str]
    classes: np.ndarray

    @property
    def weight(self) -> np.ndarray:
        return np.abs(self.signed_weight)

    @property
    def y(self) -> np.ndarray:
        negative = self.signed_weight < 0
        if negative.any() and len(self.classes) > 2:
            raise ValueError(
                "With more than two classes a negative weight has no single opposite label. Augment each "
                "class against the rest, or use subject_y with signed_weight."
            )
        other = self.classes[(self.subject_y == self.classes[0]).astype(int)]
        return np.where(negative, other, self.subject_y)


def augment(
    X: Any,
    y: Any,
    method: str = "dr",
    *,
    propensity: Any = "logit",
    imputer: Any = "normal",
    n_imputations: int = 5,
    min_propensity: float = 0.1,
    sample_weight: Any = None,
    max_memory: str | float = "3GB",
    random_state: Any = None,
) -> AugmentedSample:
    """The weighted sample that `method` ("dr", "wcc" or "cc") trains on, for use with any learner.

    With the same options and `random_state`, it is the very sample of the estimator's final fit.
    Cross-validation on it must keep each `subject` in one fold.
    """
    model, known = _split_propensity(propensity)
    recipe, floor = (
        Recipe(method_named(method), model, imputer, n_imputations),
        check_fraction("min_propensity", min_propensity),
    )
    subjects, schema, classes, kept = read_training(X, y, sample_weight, known)
    recipe.check(subjects, classes)
    check_budget("The weighted sample", recipe.memory(subjects), check_memory(max_memory), "use fewer rows")
    floor = floor if subjects.patterns.complete.any() else 1.0
    rng = streams(random_state)[0]
    with single_threaded_blas():
        sample = recipe.nuisance(subjects, rng).sample(subjects, [floor], rng)
    weight = sample.weights(floor) * subjects.weight[sample.subject]
    return AugmentedSample(
        sample.X,
        np.flatnonzero(kept)[sample.subject],
        classes[sample.y],
        weight,
        sample.imputed,
        schema.encoded_names,
        classes,
    )
