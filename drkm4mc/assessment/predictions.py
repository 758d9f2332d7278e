"""A classifier's predictions for labelled rows, and for the sample that stands for them had they been complete."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from drkm4mc.assessment.aipw import AipwSample
from drkm4mc.assessment.decisions import Decision
from drkm4mc.criteria.ranking import Ranking
from drkm4mc.missing.subjects import Subjects
from drkm4mc.outcomes.one_vs_rest import indicators

LEAST_CLASS_ROWS = 5  # a smaller class is left out of a mean over classes: its noise would swamp the others
_LEAST_PROBABILITY = np.finfo(float).eps


class Scorers(NamedTuple):
    """Which fit scored each point, and its probabilities: shapes (n_points,) and (n_points, n_classes).

    A fit that lacks a fold's rows leans away from that fold's classes. So only points of one fold may be ranked
    against each other, or share a calibration line.
    """

    fold: np.ndarray
    probabilities: np.ndarray


@dataclass(frozen=True)
class Points:
    """Predictions at some points: a table's rows as they stand, or its weighted sample.

    Attributes
    ----------
    y, predicted : ndarray of shape (n_points,)
        Class numbers.
    probabilities : ndarray of shape (n_points, n_classes)
    weights : ndarray of shape (n_points,)
        Signed.
    subject : ndarray of shape (n_points,)
    positive : int or None
        With two classes, the one that is sought. With more, each is taken against the rest, and the mean given.
    scorers : Scorers or None
        What the AUC and the calibration slope go by. None if one model made all of `probabilities`.
    """

    y: np.ndarray
    predicted: np.ndarray
    probabilities: np.ndarray
    weights: np.ndarray
    subject: np.ndarray
    positive: int | None
    scorers: Scorers | None = None

    def take(self, points: np.ndarray) -> "Points":
        scorers = self.scorers and Scorers(*(own[points] for own in self.scorers))
        arrays = (self.y, self.predicted, self.probabilities, self.weights, self.subject)
        y, predicted, probabilities, weights, subject = (own[points] for own in arrays)
        return Points(y, predicted, probabilities, weights, subject, self.positive, scorers)

    @cached_property
    def class_rows(self) -> np.ndarray:
        """The subjects in each class, shape (n_classes,)."""
        first_points = np.unique(self.subject, return_index=True)[1]
        return np.bincount(self.y[first_points], minlength=self.probabilities.shape[1])

    @cached_property
    def sought(self) -> list[int]:
        """The classes that a measure is taken for. Of several, the very small are left out if two others remain."""
        if self.positive is not None:
            return [self.positive]
        large = np.flatnonzero(self.class_rows >= LEAST_CLASS_ROWS).tolist()
        return large if len(large) > 1 else list(range(len(self.class_rows)))

    @cached_property
    def ranked(self) -> Scorers:
        return self.scorers or Scorers(np.zeros(len(self.y), int), self.probabilities)

    def rankings(self, label: int) -> list[tuple[np.ndarray, Ranking]]:
        """Each fold's points and their order, for the folds that hold both this class and another."""
        fold, probabilities = self.ranked
        by_fold = np.split(np.argsort(fold, kind="stable"), np.cumsum(np.bincount(fold))[:-1])
        is_mixed = self.has_both_sides(label)
        return [
            (points, Ranking(probabilities[points, label], self.y[points] == label))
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
        squares = (self.probabilities - indicators(self.y, self.probabilities.shape[1])) ** 2
        return squares.sum(axis=1) if self.positive is None else squares[:, self.positive]

    @cached_property
    def log_losses(self) -> np.ndarray:
        """-log P of each class, shape (n_points, n_classes)."""
        return -np.log(np.clip(self.probabilities, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY))

    def confusion(self) -> np.ndarray:
        """The weight by true class and predicted class."""
        n_classes = self.probabilities.shape[1]
        cell = self.y * n_classes + self.predicted
        return np.bincount(cell, self.weights, n_classes**2).reshape(n_classes, n_classes)


def clipped_log_odds(probabilities: np.ndarray) -> np.ndarray:
    return logit(np.clip(probabilities, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY))


class Predictions(NamedTuple):
    as_given: Points
    if_complete: Points


def at_rows(
    subjects: Subjects, probabilities: np.ndarray, decision: Decision, scorers: Scorers | None = None
) -> Points:
    """The predictions for some rows as they stand."""
    own = np.arange(len(subjects))
    return Points(subjects.y, decision(probabilities), probabilities, subjects.weight, own, decision.positive, scorers)


def at_sample(
    aipw: AipwSample, probabilities: np.ndarray, decision: Decision, scorers: Scorers | None = None
) -> Points:
    """The predictions for their weighted sample."""
    sample = aipw.sample
    return Points(
        sample.y, decision(probabilities), probabilities, aipw.weights, sample.subject, decision.positive, scorers
    )


def gather(
    probabilities: Sequence[np.ndarray],
    subjects: Subjects,
    aipw: AipwSample,
    decision: Decision,
    scorers: Sequence[Scorers | None] = (None, None),
) -> Predictions:
    """`probabilities` and `scorers` each have an item for the rows, then one for the sample."""
    return Predictions(
        at_rows(subjects, probabilities[0], decision, scorers[0]),
        at_sample(aipw, probabilities[1], decision, scorers[1]),
    )
