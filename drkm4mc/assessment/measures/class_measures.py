"""The measures of a classifier, under signed weights, each with its influence function."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from drkm4mc.assessment.measures.class_points import ClassPoints, clipped_log_odds
from drkm4mc.assessment.measures.points import SLOPE_TITLE, Measure, Measured, ratio_of_sums, weighted_mean
from drkm4mc.criteria.ranking import Ranking
from drkm4mc.outcomes.one_vs_rest import indicators

Worth = Callable[[np.ndarray], float]
_MAX_NEWTON_STEPS = 60
_MOST_LEVERAGE = 0.75
_LONGEST_STEP = 2.0  # in log odds: a full step can overshoot for good


def _over_classes(by_class: list[Measured | None]) -> Measured | None:
    """The mean over the classes for which a measure is defined."""
    defined = [measured for measured in by_class if measured is not None]
    if not defined:
        return None
    values, influences, variances = zip(*defined, strict=True)
    return Measured(float(np.mean(values)), np.mean(influences, axis=0), float(np.mean(variances)) / len(defined))


@dataclass(frozen=True)
class Proportion:
    """Among the points that `among` marks, the share that `counts` marks, for each class that is sought."""

    among: Callable[[ClassPoints, int], np.ndarray]
    counts: Callable[[ClassPoints, int], np.ndarray]

    def __call__(self, points: ClassPoints) -> Measured | None:
        def of_class(label: int) -> Measured | None:
            return weighted_mean(self.counts(points, label), points.weights * self.among(points, label))

        return _over_classes([of_class(label) for label in points.sought])

    def trials(self, points: ClassPoints, worth: Worth, has_spread: bool) -> float:
        return _trials_of_a_mean([worth(self.among(points, label)) for label in points.sought])


def _trials_of_a_mean(by_class: list[float]) -> float:
    present = np.array([trials for trials in by_class if trials > 0])
    return float(len(present) ** 2 / (1 / present).sum())


def trials_of_an_area(points: ClassPoints, worth: Worth, has_spread: bool) -> float:
    pairs = [(worth(points.y == label), worth(points.y != label)) for label in points.sought]
    return _trials_of_a_mean([trials_of_pairs(m, n, has_spread) for m, n in pairs])


def trials_of_pairs(m: float, n: float, has_spread: bool) -> float:
    """For m positive and n negative rows. The variance of an area of ½ is (m + n)/12mn."""
    return 3 * m * n / (m + n) if has_spread else min(m, n)


def _proportion(title: str, proportion: Proportion, needs: str) -> Measure:
    return Measure(title, proportion, "proportion", needs, proportion.trials, is_higher_better=True)


def _is(points: ClassPoints, label: int) -> np.ndarray:
    return points.y == label


def _is_not(points: ClassPoints, label: int) -> np.ndarray:
    return points.y != label


def _is_called(points: ClassPoints, label: int) -> np.ndarray:
    return points.predicted == label


def _is_not_called(points: ClassPoints, label: int) -> np.ndarray:
    return points.predicted != label


def _error(points: ClassPoints) -> Measured | None:
    return weighted_mean(points.predicted != points.y, points.weights)


def _baseline_error(points: ClassPoints) -> Measured | None:
    return weighted_mean(points.y != np.bincount(points.y, points.weights).argmax(), points.weights)


def _brier(points: ClassPoints) -> Measured | None:
    return weighted_mean(points.squared_misses, points.weights)


def _log_loss(points: ClassPoints) -> Measured | None:
    return weighted_mean(points.log_losses[np.arange(len(points.y)), points.y], points.weights)


def area_of(points: ClassPoints, label: int) -> Measured | None:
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


def _auc(points: ClassPoints) -> Measured | None:
    return _over_classes([area_of(points, label) for label in points.sought])


def _intercept(points: ClassPoints, label: int) -> Measured | None:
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


def _slope(points: ClassPoints, label: int) -> Measured | None:
    """Regress the label on the log odds, with an intercept for each fold that has both sides. None if that diverges."""
    used = points.has_both_sides(label)[points.ranked.fold]
    if not used.any():
        return None
    fold = np.unique(points.ranked.fold[used], return_inverse=True)[1]
    log_odds = clipped_log_odds(points.ranked.forecasts[used, label])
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


def _calibration_intercept(points: ClassPoints) -> Measured | None:
    return _over_classes([_intercept(points, label) for label in points.sought])


def _calibration_slope(points: ClassPoints) -> Measured | None:
    return _over_classes([_slope(points, label) for label in points.sought])


def _observed_over_expected(points: ClassPoints) -> Measured | None:
    label = points.sought[0]
    return ratio_of_sums(points.weights * (points.y == label), points.weights * points.probabilities[:, label])


def _average_precision_of(points: ClassPoints, label: int) -> Measured | None:
    """Of the pooled predictions, since a mean over small folds is biased upwards."""
    ranking = Ranking(points.probabilities[:, label], points.y == label)
    positives, negatives = ranking.tallies(points.weights)
    if not min(positives.sum(), negatives.sum()) > 1e-9 * np.abs(points.weights).sum():
        return None
    found, wrong = (np.maximum(np.cumsum(own[::-1])[::-1], 0) for own in (positives, negatives))
    called = np.maximum(found + wrong, 1e-6 * np.abs(points.weights).mean())
    precision = found / called
    value = float(positives @ precision / positives.sum())
    # A point also moves the precision at every threshold that calls it.
    called = np.maximum(called, points.weights.sum() / points.class_rows.sum())  # signed weights may all but cancel
    by_positive = precision - value + np.cumsum(positives * (1 - precision) / called)
    by_negative = -np.cumsum(positives * precision / called)
    influence = np.where(ranking.is_positive, by_positive[ranking.rank], by_negative[ranking.rank])
    return Measured(value, points.weights * influence / positives.sum())


def _average_precision(points: ClassPoints) -> Measured | None:
    return _over_classes([_average_precision_of(points, label) for label in points.sought])


def ranked_probability_score(order: np.ndarray) -> Measure:
    """The mean of the Brier scores of lying above each cut, for classes in this `order`."""

    def of(points: ClassPoints) -> Measured | None:
        misses = (points.probabilities - indicators(points.y, len(order)))[:, order]
        return weighted_mean((np.cumsum(misses, axis=1)[:, :-1] ** 2).mean(axis=1), points.weights)

    return Measure("Ranked probability score", of, "loss")


_SENSITIVITY = Proportion(_is, _is_called)
MEASURES = {
    "error": Measure("Error", _error, "proportion"),
    "baseline_error": Measure("Error of always naming the commoner class", _baseline_error, "proportion"),
    "auc": Measure(
        "AUC", _auc, "area", "rows of both classes, scored by one fit", trials_of_an_area, is_higher_better=True
    ),
    "average_precision": Measure(
        "Average precision", _average_precision, "proportion", trials=_SENSITIVITY.trials, is_higher_better=True
    ),
    "brier": Measure("Brier score", _brier, "loss"),
    "log_loss": Measure(
        "Log loss", _log_loss, "loss", bad_miss=lambda points: np.quantile(points.log_losses.max(axis=1), 0.9)
    ),
    "observed_over_expected": Measure(
        "Observed over expected (1 is right)",
        _observed_over_expected,
        "ratio",
        bad_miss=lambda points: 1 / np.abs(points.probabilities[:, points.sought[0]]).mean(),
    ),
    "calibration_intercept": Measure("Calibration intercept (0 is right)", _calibration_intercept, "coefficient"),
    "calibration_slope": Measure(SLOPE_TITLE, _calibration_slope, "coefficient", "probabilities that vary and overlap"),
    "sensitivity": _proportion("Sensitivity", _SENSITIVITY, "a positive row"),
    "specificity": _proportion("Specificity", Proportion(_is_not, _is_not_called), "a negative row"),
    "ppv": _proportion("Positive predictive value", Proportion(_is_called, _is), "a row predicted positive"),
    "npv": _proportion("Negative predictive value", Proportion(_is_not_called, _is_not), "a row predicted negative"),
}
