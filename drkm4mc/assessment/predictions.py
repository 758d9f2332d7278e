"""A classifier's predictions for labelled rows, and for the sample that stands for them had they been complete."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from drkm4mc import constants
from drkm4mc.assessment.completing import Completed
from drkm4mc.assessment.decisions import Decision
from drkm4mc.criteria.ranking import Ranking
from drkm4mc.missing.patterns import Subjects

_LEAST_CHANCE = np.finfo(float).eps


class Scorers(NamedTuple):
    """Which fit scored each point, and its probabilities: shapes (n_points,) and (n_points, n_classes).

    A fit that lacks a fold's rows leans away from that fold's classes. So only points of one fold may be ranked
    against each other, or share a calibration line.
    """

    fold: np.ndarray
    chances: np.ndarray


@dataclass(frozen=True)
class Points:
    """Predictions at some points: a table's rows as they stand, or its weighted sample.

    Attributes
    ----------
    y, predicted : ndarray of shape (n_points,)
        Class numbers.
    chances : ndarray of shape (n_points, n_classes)
    weights : ndarray of shape (n_points,)
        Signed.
    subject : ndarray of shape (n_points,)
    positive : int or None
        With two classes, the one that is sought. With more, each is taken against the rest, and the mean given.
    scorers : Scorers or None
        What the AUC and the calibration slope go by. None if one model made all of `chances`.
    """

    y: np.ndarray
    predicted: np.ndarray
    chances: np.ndarray
    weights: np.ndarray
    subject: np.ndarray
    positive: int | None
    scorers: Scorers | None = None

    @cached_property
    def class_rows(self) -> np.ndarray:
        """The subjects in each class, shape (n_classes,)."""
        first_points = np.unique(self.subject, return_index=True)[1]
        return np.bincount(self.y[first_points], minlength=self.chances.shape[1])

    @cached_property
    def sought(self) -> list[int]:
        """The classes that a measure is taken for. Of several, the very small are left out if two others remain."""
        if self.positive is not None:
            return [self.positive]
        large = np.flatnonzero(self.class_rows >= constants.LEAST_CLASS_ROWS).tolist()
        return large if len(large) > 1 else list(range(len(self.class_rows)))

    @cached_property
    def ranked(self) -> Scorers:
        return self.scorers or Scorers(np.zeros(len(self.y), int), self.chances)

    def rankings(self, label: int) -> list[tuple[np.ndarray, Ranking]]:
        """Each fold's points and their order, for the folds that hold both this class and another."""
        fold, chances = self.ranked
        by_fold = np.split(np.argsort(fold, kind="stable"), np.cumsum(np.bincount(fold))[:-1])
        is_mixed = self.has_both_sides(label)
        return [
            (points, Ranking(chances[points, label], self.y[points] == label))
            for points, mixed in zip(by_fold, is_mixed, strict=True)
            if mixed
        ]

    def has_both_sides(self, label: int) -> np.ndarray:
        """Whether each fold holds this class and another, shape (n_folds,)."""
        inside = np.bincount(self.ranked.fold, self.weights * (self.y == label))
        outside = np.bincount(self.ranked.fold, self.weights * (self.y != label))
        return np.minimum(inside, outside) > 1e-9 * np.abs(self.weights).sum()

    @cached_property
    def squared_misses(self) -> np.ndarray:
        """Of the positive class's probability or, with more than two classes, summed over them all."""
        labels = np.arange(self.chances.shape[1]) if self.positive is None else np.array([self.positive])
        return ((self.chances[:, labels] - (self.y[:, None] == labels)) ** 2).sum(axis=1)

    @cached_property
    def surprises(self) -> np.ndarray:
        """-log P of each class, shape (n_points, n_classes)."""
        return -np.log(np.clip(self.chances, _LEAST_CHANCE, 1 - _LEAST_CHANCE))

    def confusion(self) -> np.ndarray:
        """The weight by true class and predicted class."""
        n_classes = self.chances.shape[1]
        cell = self.y * n_classes + self.predicted
        return np.bincount(cell, self.weights, n_classes**2).reshape(n_classes, n_classes)


def clipped_log_odds(chances: np.ndarray) -> np.ndarray:
    return logit(np.clip(chances, _LEAST_CHANCE, 1 - _LEAST_CHANCE))


class Predictions(NamedTuple):
    as_given: Points
    if_complete: Points


def at_rows(subjects: Subjects, chances: np.ndarray, decision: Decision, scorers: Scorers | None = None) -> Points:
    """The predictions for some rows as they stand."""
    own = np.arange(len(subjects))
    return Points(subjects.y, decision(chances), chances, subjects.weight, own, decision.positive, scorers)


def at_sample(completed: Completed, chances: np.ndarray, decision: Decision, scorers: Scorers | None = None) -> Points:
    """The predictions for their weighted sample."""
    sample = completed.sample
    return Points(sample.y, decision(chances), chances, completed.weights, sample.subject, decision.positive, scorers)


def gather(
    chances: Sequence[np.ndarray],
    subjects: Subjects,
    completed: Completed,
    decision: Decision,
    scorers: Sequence[Scorers | None] = (None, None),
) -> Predictions:
    """`chances` and `scorers` each have an item for the rows, then one for the sample."""
    return Predictions(
        at_rows(subjects, chances[0], decision, scorers[0]), at_sample(completed, chances[1], decision, scorers[1])
    )
