"""A classifier's predictions at some points."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import logit

from drkm4mc.assessment.measures.points import Points
from drkm4mc.criteria.ranking import Ranking
from drkm4mc.outcomes.one_vs_rest import indicators
from drkm4mc.tables.handful import HANDFUL

LEAST_CLASS_ROWS = 5  # a smaller class is left out of a mean over classes: its noise would swamp the others
_LEAST_PROBABILITY = np.finfo(float).eps


@dataclass(frozen=True)
class ClassPoints(Points):
    """`y` has class numbers, and the forecasts are each class's probability.

    Attributes
    ----------
    predicted : ndarray of shape (n_points,)
    positive : int or None
        With two classes, the one that is sought. With more, each is taken against the rest, and the mean given.
    """

    predicted: np.ndarray
    positive: int | None

    @property
    def probabilities(self) -> np.ndarray:
        return self.forecasts

    def _by_point(self) -> tuple[str, ...]:
        return *super()._by_point(), "predicted"

    @cached_property
    def class_rows(self) -> np.ndarray:
        """The subjects in each class, shape (n_classes,)."""
        first_points = np.unique(self.subject, return_index=True)[1]
        return np.bincount(self.y[first_points], minlength=self.probabilities.shape[1])

    @property
    def lacks_rows_of_an_outcome(self) -> bool:
        return bool(np.sum(self.class_rows >= HANDFUL) < 2)

    def noise_variance(self, predicted: np.ndarray) -> np.ndarray:
        return predicted * (1 - predicted)

    @cached_property
    def sought(self) -> list[int]:
        """The classes that a measure is taken for. Of several, the very small are left out if two others remain."""
        if self.positive is not None:
            return [self.positive]
        large = np.flatnonzero(self.class_rows >= LEAST_CLASS_ROWS).tolist()
        return large if len(large) > 1 else list(range(len(self.class_rows)))

    def rankings(self, label: int) -> list[tuple[np.ndarray, Ranking]]:
        """Each fold's points and their order, for the folds that hold both this class and another."""
        probabilities = self.ranked.forecasts
        is_mixed = self.has_both_sides(label)
        return [
            (points, Ranking(probabilities[points, label], self.y[points] == label))
            for points, mixed in zip(self.by_fold(), is_mixed, strict=True)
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
