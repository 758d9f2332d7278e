"""The weighted sample, for use with any learner."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin

from drkm4mc.estimators.functions import holds_known_propensities
from drkm4mc.missing.imputation.imputers import Imputer
from drkm4mc.missing.subjects import Subjects
from drkm4mc.missing.weighting.methods import method_named
from drkm4mc.missing.weighting.recipe import Recipe
from drkm4mc.options import (
    ImputerName,
    LinkName,
    MethodName,
    Seed,
    check_budget,
    check_fraction,
    check_memory,
    random_streams,
)
from drkm4mc.outcomes.classes import classes_of
from drkm4mc.outcomes.labelled import read_labelled
from drkm4mc.parallel import single_threaded_blas
from drkm4mc.tables.frames import TableLike
from drkm4mc.tables.weights import SampleWeight


@dataclass(frozen=True)
class AugmentedSample:
    """Complete points in the table's units. `subject` is the row that each came from.

    Train on `y` and `weight`, in which a negative weight has become a positive one on the other class.
    Estimate errors from `subject_y` and `signed_weight`.

    Attributes
    ----------
    X : ndarray of shape (n_points, n_encoded_columns)
        With an indicator column for each level of a category. `columns` names them.
    subject, subject_y, signed_weight, imputed, y, weight : ndarray of shape (n_points,)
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
        other_class = self.classes[(self.subject_y == self.classes[0]).astype(int)]
        return np.where(negative, other_class, self.subject_y)


def augment(
    X: TableLike,
    y: ArrayLike,
    method: MethodName = "dr",
    *,
    propensity: LinkName | ClassifierMixin | ArrayLike = "logit",
    imputer: ImputerName | Imputer = "normal",
    n_imputations: int = 5,
    min_propensity: float = 0.1,
    sample_weight: SampleWeight = None,
    max_memory: str | float = "3GB",
    random_state: Seed = None,
) -> AugmentedSample:
    """The weighted sample that a method trains on, for use with any learner.

    With the same options and `random_state`, it is the very sample of a final fit with one of the paper's kernels.
    Cross-validation on it must keep each `subject` in one fold.

    Parameters
    ----------
    X : array-like or DataFrame of shape (n_rows, n_columns)
    y : array-like of shape (n_rows,)
    method : {"dr", "wcc", "cc"}, default="dr"
    min_propensity : float, default=0.1
        The floor under the propensities.
    propensity, imputer, n_imputations, sample_weight, max_memory, random_state
        As in `dr`.

    Returns
    -------
    AugmentedSample

    Examples
    --------
    >>> import drkm4mc as km
    >>> d = km.gen_data(model=1, n=200, random_state=0)
    >>> sample = km.augment(d.X, d.y, random_state=0)
    >>> round(float(sample.signed_weight.sum()))
    200
    """
    known = propensity if holds_known_propensities(propensity) else None
    recipe = Recipe(method_named(method), propensity if known is None else "logit", imputer, n_imputations)
    floor = check_fraction("min_propensity", min_propensity)
    rows = read_labelled(X, y, sample_weight, known, memory=check_memory(max_memory))
    subjects = Subjects.from_rows(rows)
    recipe.check(subjects)
    check_budget("The weighted sample", recipe.memory(subjects), check_memory(max_memory), "use fewer rows")
    if not subjects.patterns.complete.any():
        floor = 1.0
    rng = random_streams(random_state)[0]
    with single_threaded_blas():
        sample = recipe.nuisance(subjects, rng).sample(subjects, [floor], rng)
    return AugmentedSample(
        X=sample.X,
        subject=rows.source[sample.subject],
        subject_y=classes_of(rows).labels[sample.y],
        signed_weight=sample.weights(floor) * subjects.weight[sample.subject],
        imputed=sample.imputed,
        columns=rows.schema.encoded_names,
        classes=classes_of(rows).labels,
    )
