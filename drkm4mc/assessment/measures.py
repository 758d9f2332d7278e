"""The measures of a classifier, under signed weights, each with its influence function."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import expit

from drkm4mc.assessment.predictions import Points, clipped_log_odds

_MAX_NEWTON_STEPS = 60
_MOST_LEVERAGE = 0.75
_LONGEST_STEP = 2.0  # in log odds: a full step can overshoot for good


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
    return _weighted_mean(points.log_losses[np.arange(len(points.y)), points.y], points.weights)


def area_of(points: Points, label: int) -> Measured | None:
    """The share of pairs within a fold that are rightly ordered. Each fold has a say in proportion to its size.

    A point's influence is how far the share of its rivals that it beats lies from the area, as DeLong's.
    """
    weights = points.weights
    rivals = np.zeros(len(weights))
    beaten = np.zeros(len(weights))
    for fold, ranking in points.rankings(label):
        positives, negatives = ranking.tallies(weights[fold] / weights[fold].sum())
        negatives_behind = np.cumsum(negatives) - negatives / 2
        positives_ahead = positives.sum() - np.cumsum(positives) + positives / 2
        rivals[fold] = np.where(ranking.is_positive, negatives.sum(), positives.sum())
        beaten[fold] = np.where(ranking.is_positive, negatives_behind[ranking.rank], positives_ahead[ranking.rank])
    if not rivals.any():
        return None
    pairs = weights @ rivals / 2
    area = float(weights @ beaten / 2 / pairs)
    return Measured(area, weights * (beaten - area * rivals) / pairs)


def _auc(points: Points) -> Measured | None:
    return _over_classes([area_of(points, label) for label in points.sought])


def _intercept(points: Points, label: int) -> Measured | None:
    """Regress the label on a constant, with the log odds as an offset. None if that diverges."""
    log_odds = clipped_log_odds(points.probabilities[:, label])
    weights = points.weights
    intercept = 0.0
    for _ in range(_MAX_NEWTON_STEPS):
        risk = expit(log_odds + intercept)
        information = weights @ (risk * (1 - risk))
        if not information > 1e-9 * np.abs(weights).sum():
            return None
        influence = weights * ((points.y == label) - risk) / information
        if abs(influence.sum()) < 1e-7:
            return Measured(intercept, influence, 1 / information)
        intercept += float(np.clip(influence.sum(), -_LONGEST_STEP, _LONGEST_STEP))
    return None


def _slope(points: Points, label: int) -> Measured | None:
    """Regress the label on the log odds, with an intercept for each fold that has both sides. None if that diverges."""
    used = points.has_both_sides(label)[points.ranked.fold]
    if not used.any():
        return None
    fold = np.unique(points.ranked.fold[used], return_inverse=True)[1]
    log_odds = clipped_log_odds(points.ranked.probabilities[used, label])
    weights, outcome = points.weights[used], points.y[used] == label
    least_information = 1e-9 * np.abs(weights).sum()
    # Each further intercept takes up one row, and steepens the fitted slope by that share.
    n_rows = len(np.unique(points.subject[used]))
    unbias = (n_rows - fold.max() - 1) / (n_rows - 1)

    slope, intercepts = 1.0, np.zeros(fold.max() + 1)
    for _ in range(_MAX_NEWTON_STEPS):
        risk = expit(slope * log_odds + intercepts[fold])
        curvature = weights * risk * (1 - risk)
        fold_information = np.bincount(fold, curvature)
        if not fold_information.min() > least_information:
            return None
        centre = np.bincount(fold, curvature * log_odds) / fold_information
        information = curvature @ (log_odds - centre[fold]) ** 2
        if not information > least_information:
            return None
        residuals = weights * (outcome - risk)
        influence = residuals * (log_odds - centre[fold]) / information
        slope_step = influence.sum()
        intercept_steps = np.bincount(fold, residuals) / fold_information - slope_step * centre
        if max(abs(slope_step), np.abs(intercept_steps).max()) < 1e-7:
            every_influence = np.zeros(len(used))
            leverage = curvature * (log_odds - centre[fold]) ** 2 / information  # such points hide their own misses
            every_influence[used] = influence / (1 - leverage.clip(0, _MOST_LEVERAGE))
            return Measured(float(unbias * slope), every_influence, 1 / information)
        longest_slope_step = max(abs(slope) / 2, 0.02, 0.2 / log_odds.std())
        overshoot = max(1.0, abs(slope_step) / longest_slope_step, np.abs(intercept_steps).max() / _LONGEST_STEP)
        slope += slope_step / overshoot
        intercepts += intercept_steps / overshoot
    return None


def _calibration_intercept(points: Points) -> Measured | None:
    return _over_classes([_intercept(points, label) for label in points.sought])


def _calibration_slope(points: Points) -> Measured | None:
    return _over_classes([_slope(points, label) for label in points.sought])


class Measure(NamedTuple):
    """`kind` chooses the interval. `needs` says what the rows lack when it is undefined."""

    title: str
    of: Callable[[Points], Measured | None]
    kind: Literal["proportion", "area", "bounded loss", "unbounded loss", "coefficient"]
    needs: str = "rows of both classes"


MEASURES = {
    "error": Measure("Error", _error, "proportion"),
    "baseline_error": Measure("Error of always naming the commoner class", _baseline_error, "proportion"),
    "auc": Measure("AUC", _auc, "area", "rows of both classes, scored by one fit"),
    "brier": Measure("Brier score", _brier, "bounded loss"),
    "log_loss": Measure("Log loss", _log_loss, "unbounded loss"),
    "calibration_intercept": Measure("Calibration intercept (0 is right)", _calibration_intercept, "coefficient"),
    "calibration_slope": Measure(
        "Calibration slope (1 is right)", _calibration_slope, "coefficient", "probabilities that vary and overlap"
    ),
    "sensitivity": Measure("Sensitivity", Proportion(_is, _is_called), "proportion", "a positive row"),
    "specificity": Measure("Specificity", Proportion(_is_not, _is_not_called), "proportion", "a negative row"),
    "ppv": Measure("Positive predictive value", Proportion(_is_called, _is), "proportion", "a row predicted positive"),
    "npv": Measure(
        "Negative predictive value", Proportion(_is_not_called, _is_not), "proportion", "a row predicted negative"
    ),
}
