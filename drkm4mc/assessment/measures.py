"""The measures of a classifier, under signed weights, each with its influence function."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import expit, logit

from drkm4mc.constants import SIGNED_LEAST_CHANCE
from drkm4mc.criteria.ranking import Ranking

_LEAST_CHANCE = np.finfo(float).eps
_MAX_NEWTON_STEPS = 60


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
    """

    y: np.ndarray
    predicted: np.ndarray
    chances: np.ndarray
    weights: np.ndarray
    subject: np.ndarray
    positive: int | None

    @property
    def sought(self) -> list[int]:
        return list(range(self.chances.shape[1])) if self.positive is None else [self.positive]

    @cached_property
    def rankings(self) -> list[Ranking]:
        return [Ranking(self.chances[:, label], self.y == label) for label in self.sought]

    @cached_property
    def squared_misses(self) -> np.ndarray:
        return ((self.chances[:, self.sought] - (self.y[:, None] == self.sought)) ** 2).sum(axis=1)

    @cached_property
    def surprises(self) -> np.ndarray:
        """-log P of each class, shape (n_points, n_classes). A negative weight would let it run away unclipped."""
        least = SIGNED_LEAST_CHANCE if (self.weights < 0).any() else _LEAST_CHANCE
        return -np.log(np.clip(self.chances, least, 1 - _LEAST_CHANCE))

    @cached_property
    def log_odds(self) -> np.ndarray:
        return logit(np.clip(self.chances, _LEAST_CHANCE, 1 - _LEAST_CHANCE)).T.copy()

    def confusion(self) -> np.ndarray:
        """The weight by true class and predicted class."""
        n_classes = self.chances.shape[1]
        return np.bincount(self.y * n_classes + self.predicted, self.weights, n_classes**2).reshape(
            n_classes, n_classes
        )


class Measured(NamedTuple):
    """A measure's value, and what each point adds to its sampling error, to first order.

    `least_variance` is a model's own variance, below which the one from `influence` is not believed.
    """

    value: float
    influence: np.ndarray
    least_variance: float = 0.0


def _over_classes(by_class: list[Measured | None]) -> Measured | None:
    """The mean over the classes for which a measure is defined."""
    defined = [measured for measured in by_class if measured is not None]
    if not defined:
        return None
    values, influences, variances = zip(*defined, strict=True)
    return Measured(float(np.mean(values)), np.mean(influences, axis=0), float(np.mean(variances)) / len(defined))


def _weighted_mean(values: np.ndarray, weights: np.ndarray) -> Measured | None:
    total = weights.sum()
    if not total > 1e-9 * np.abs(weights).sum():
        return None
    mean = float(weights @ values / total)
    return Measured(mean, weights * (values - mean) / total)


@dataclass(frozen=True)
class Proportion:
    """Among the points that `among` marks, the share that `counts` marks, for each class that is sought."""

    among: Callable[[Points, int], np.ndarray]
    counts: Callable[[Points, int], np.ndarray]

    def __call__(self, points: Points) -> Measured | None:
        def of_class(label: int) -> Measured | None:
            return _weighted_mean(self.counts(points, label), points.weights * self.among(points, label))

        return _over_classes([of_class(label) for label in points.sought])


def _is(points: Points, label: int) -> np.ndarray:
    return points.y == label


def _is_not(points: Points, label: int) -> np.ndarray:
    return points.y != label


def _is_called(points: Points, label: int) -> np.ndarray:
    return points.predicted == label


def _is_not_called(points: Points, label: int) -> np.ndarray:
    return points.predicted != label


def _error(points: Points) -> Measured | None:
    return _weighted_mean(points.predicted != points.y, points.weights)


def _baseline_error(points: Points) -> Measured | None:
    return _weighted_mean(points.y != np.bincount(points.y, points.weights).argmax(), points.weights)


def _brier(points: Points) -> Measured | None:
    return _weighted_mean(points.squared_misses, points.weights)


def _log_loss(points: Points) -> Measured | None:
    return _weighted_mean(points.surprises[np.arange(len(points.y)), points.y], points.weights)


def _area(ranking: Ranking, weights: np.ndarray) -> Measured | None:
    """A point's influence is how far the share of the other class that it beats lies from the area, as DeLong's."""
    area = ranking.auc(weights)
    if area is None:
        return None
    positives, negatives = ranking.tallies(weights)
    negatives_behind = (np.cumsum(negatives) - negatives / 2) / negatives.sum()
    positives_ahead = 1 - (np.cumsum(positives) - positives / 2) / positives.sum()
    of_positive = (negatives_behind[ranking.rank] - area) / positives.sum()
    of_negative = (positives_ahead[ranking.rank] - area) / negatives.sum()
    return Measured(area, weights * np.where(ranking.is_positive, of_positive, of_negative))


def _auc(points: Points) -> Measured | None:
    return _over_classes([_area(ranking, points.weights) for ranking in points.rankings])


def _regression(points: Points, label: int, with_slope: bool) -> Measured | None:
    """Regress the label on the log odds: the slope, or the intercept with the slope held at 1. None if it diverges."""
    log_odds = points.log_odds[label]
    design = np.stack([np.ones(len(log_odds)), log_odds][: 1 + with_slope])
    weights = points.weights
    outcome = points.y == label
    departure = np.zeros(len(design))  # from the intercept 0 and the slope 1
    for _ in range(_MAX_NEWTON_STEPS):
        risk = expit(log_odds + departure @ design)
        information = (design * (weights * risk * (1 - risk))) @ design.T
        if not np.linalg.eigvalsh(information)[0] > 1e-9 * np.abs(weights).sum():
            return None
        inverse = np.linalg.inv(information)
        influence = inverse @ design * (weights * (outcome - risk))
        step = influence.sum(axis=1)
        if np.abs(step).max() < 1e-7:
            return Measured(float(departure[-1] + with_slope), influence[-1], inverse[-1, -1])
        # A full step can overshoot for good.
        longest = [2.0, max(abs(1 + departure[-1]) / 2, 0.02)][: len(step)]
        departure += step / max(1.0, np.max(np.abs(step) / longest))
    return None


def _calibration_intercept(points: Points) -> Measured | None:
    return _over_classes([_regression(points, label, with_slope=False) for label in points.sought])


def _calibration_slope(points: Points) -> Measured | None:
    return _over_classes([_regression(points, label, with_slope=True) for label in points.sought])


class Measure(NamedTuple):
    """`kind` chooses the interval. `needs` says what the rows lack when it is undefined."""

    title: str
    of: Callable[[Points], Measured | None]
    kind: Literal["proportion", "area", "bounded loss", "unbounded loss", "coefficient"]
    needs: str = "rows of both classes"


MEASURES = {
    "error": Measure("Error", _error, "proportion"),
    "baseline_error": Measure("Error of always naming the commoner class", _baseline_error, "proportion"),
    "auc": Measure("AUC", _auc, "area"),
    "brier": Measure("Brier score", _brier, "bounded loss"),
    "log_loss": Measure("Log loss", _log_loss, "unbounded loss"),
    "calibration_intercept": Measure("Calibration intercept (0 is right)", _calibration_intercept, "coefficient"),
    "calibration_slope": Measure(
        "Calibration slope (1 is right)", _calibration_slope, "coefficient", "classes whose probabilities overlap"
    ),
    "sensitivity": Measure("Sensitivity", Proportion(_is, _is_called), "proportion", "a positive row"),
    "specificity": Measure("Specificity", Proportion(_is_not, _is_not_called), "proportion", "a negative row"),
    "ppv": Measure("Positive predictive value", Proportion(_is_called, _is), "proportion", "a row predicted positive"),
    "npv": Measure(
        "Negative predictive value", Proportion(_is_not_called, _is_not), "proportion", "a row predicted negative"
    ),
}
