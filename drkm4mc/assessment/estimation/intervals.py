"""Confidence intervals that hold on few rows, with rare events, and with rows that are not independent."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import gammaincinv, ndtri, stdtrit

from drkm4mc.assessment.estimation.aipw import AipwSample
from drkm4mc.assessment.measures.points import SLOPE_TITLE, Measure, Measured, MeasureKind, Points

COMPARED_FITS = 5  # of the folds' fits, which are measured on the same rows to see how much fits vary: time
FIT_VARIANCE_FACTOR = 3.0  # times that variance is added to a cross-validated figure's: width against coverage
UNSEEN_FIT_VARIANCE = 0.5  # times the sampling variance, which fits may vary by though the folds agree: the same


@dataclass(frozen=True)
class Units:
    """The independent units of an interval: each subject's cluster, numbered from 0, and each subject's weight."""

    cluster: np.ndarray
    weight: np.ndarray | None = None

    def __post_init__(self) -> None:
        if self.count < 2:
            raise ValueError("An interval needs at least two labelled rows, from different groups.")

    @property
    def count(self) -> int:
        return int(self.cluster.max()) + 1

    @cached_property
    def shares(self) -> np.ndarray:
        """Each unit's share of the weight, shape (count,)."""
        totals = np.bincount(self.cluster, self.weight)
        return totals / totals.sum()

    def variance(self, influence: np.ndarray, subject: np.ndarray) -> float:
        """Of an estimate, from the `influence` of some points and the `subject` of each.

        A unit draws the estimate towards itself by its share, which is allowed for. A few units may agree by chance,
        so the variance is never taken to be less than that of independent subjects.
        """
        by_unit = np.bincount(self.cluster[subject], influence, self.count)
        between_units = by_unit**2 @ (1 / np.maximum(1 - self.shares, 1e-12))
        return float(max(between_units, _variance_by_subject(influence, subject)))

    def quantile(self, level: float) -> float:
        """Student's, with fewer degrees of freedom where the units' weights are uneven."""
        return float(stdtrit(max(1.0, _kish(self.shares) - 1), (1 + level) / 2))

    def half_width(self, influence: np.ndarray, subject: np.ndarray, level: float, aipw: AipwSample | None) -> float:
        """Of the interval for a difference. `aipw` is given if the points are its sample."""
        slack = aipw.slack(influence) if aipw else 0.0
        return self.quantile(level) * self.variance(influence, subject) ** 0.5 + slack


def _variance_by_subject(influence: np.ndarray, subject: np.ndarray) -> float:
    by_subject = np.bincount(subject, influence)
    return float(by_subject @ by_subject)


class Estimate(NamedTuple):
    """A measure's value, and what its interval needs.

    Attributes
    ----------
    size : float
        For a proportion or an area, the number of independent trials that it is worth. For a loss, one over what
        a single badly predicted trial would add to it.
    slack : float
        How far wrong imputations may have moved the value. The interval is wider by this on each side.
    """

    kind: MeasureKind
    value: float
    variance: float
    size: float
    slack: float
    units: Units

    def interval(self, level: float) -> tuple[float, float]:
        t = self.units.quantile(level)
        if self.kind == "coefficient":
            half_width = t * self.variance**0.5 + self.slack
            return self.value - half_width, self.value + half_width
        if self.kind in ("proportion", "area"):
            low, high = score_interval(self.value, self.size, t)
            return max(0.0, low - self.slack), min(1.0, high + self.slack)
        variance = self.variance * (t / ndtri((1 + level) / 2)) ** 2
        if self.kind == "explained share":
            low, high = _gamma_interval(1 - self.value, variance, 1 / self.size, level)
            return 1 - high - self.slack, min(1.0, 1 - low + self.slack)
        if self.kind == "root loss":
            low, high = np.sqrt(_gamma_interval(self.value**2, 4 * self.value**2 * variance, 1 / self.size, level))
        else:
            low, high = _gamma_interval(self.value, variance, 1 / self.size, level)
        return max(0.0, float(low) - self.slack), float(high) + self.slack

    @classmethod
    def mean(cls, repeats: Sequence["Estimate"]) -> "Estimate":
        """Over several sets of folds. They judge the same rows, so the interval is no narrower than a single one's."""
        names = ("value", "variance", "size", "slack")
        means: dict[str, Any] = {name: float(np.mean([getattr(own, name) for own in repeats])) for name in names}
        return repeats[0]._replace(**means)


def estimate(
    measure: Measure, points: Points, units: Units, aipw: AipwSample | None = None, by_fit: Sequence[Points] = ()
) -> Estimate | None:
    """`aipw` is given if the points are its sample.

    After cross-validation, `by_fit` has several folds' predictions for one set of points. The final model is another
    fit than any of them, so how much they vary widens the interval.
    """
    measured = measure.of(points)
    if measured is None:
        return None
    value, influence = measured.value, measured.influence
    slack = aipw.slack(influence) if aipw else 0.0
    if measure.kind == "area":
        influence = influence * _counting_pairs_once(points, units)
    variance = max(units.variance(influence, points.subject), measured.least_variance)
    variance += variance_of_fits(_values_of_fits(measure, value, by_fit), measure.of, points, variance)

    if measure.kind == "coefficient":
        return Estimate(measure.kind, value, variance, 0.0, slack, units)
    if measure.kind in ("proportion", "area"):
        value = float(np.clip(value, 0, 1))
        return Estimate(measure.kind, value, variance, _trials(measure, points, units, value, variance), slack, units)
    bad_miss = max(measure.bad_miss(points), 1e-300) if measure.bad_miss else 1.0
    value = min(value, 1.0) if measure.kind == "explained share" else max(value, 0.0)
    design_effect = max(1.0, variance / max(_variance_by_subject(influence, points.subject), 1e-300))
    trials = _kish(np.abs(np.bincount(points.subject, points.weights))) / design_effect
    return Estimate(measure.kind, value, variance, max(trials, _kish(units.shares)) / bad_miss, slack, units)


def _values_of_fits(measure: Measure, value: float, by_fit: Sequence[Points]) -> np.ndarray:
    """Each fit has seen most of these points. That steepens a slope, so slopes are scaled back to `value`."""
    values = np.array([found.value for found in map(measure.of, by_fit) if found])
    if len(values) and measure.title == SLOPE_TITLE and abs(values.mean()) > abs(value):
        values *= value / values.mean()
    return values


def variance_of_fits(
    of_fits: np.ndarray, measure: Callable[[Any], Measured | None], held_out: Any, sampling_variance: float
) -> float:
    """What is added to a cross-validated figure's variance, since the final model is another fit than any fold's.

    `of_fits` has the figure of several folds' fits on the same points. Trees also differ in how well they remember
    their own rows, so their variance counts only as far as the folds' figures at the `held_out` points leave room.
    """
    if len(of_fits) < 2:
        return 0.0
    measured = (measure(held_out.take(own)) for own in held_out.by_fold() if len(own) > 1)
    of_folds = np.array([found.value for found in measured if found])
    room = np.inf
    if len(of_folds) > 1:
        beyond_sampling = max(0.0, of_folds.var(ddof=1) - len(of_folds) * sampling_variance)
        room = beyond_sampling + UNSEEN_FIT_VARIANCE * sampling_variance
    return FIT_VARIANCE_FACTOR * min(float(of_fits.var(ddof=1)), room)


def _counting_pairs_once(points: Points, units: Units) -> np.ndarray:
    """Factors for the points' influence on an area, shape (n_points,).

    Both ends of a pair have an influence. Where a unit fills much of its fold, as a site may, it holds both ends.
    """
    unit = units.cluster[points.subject]
    fold_shares = np.bincount(points.ranked.fold, points.weights) / points.weights.sum()
    share_of_fold = np.clip(units.shares[unit] / fold_shares[points.ranked.fold], 0, 1)
    return 1 - (share_of_fold - units.shares[unit]) / 2


def _kish(weights: np.ndarray) -> float:
    return float(weights.sum() ** 2 / max(weights @ weights, 1e-300))


def _trials(measure: Measure, points: Points, units: Units, share: float, variance: float) -> float:
    """The number of independent trials that would give this variance, but no more than there are subjects.

    When no row is wrong, or all are, there is nothing to go by, and each cluster counts as one trial.
    """
    has_spread = 0 < share < 1
    unit = points.subject if has_spread else units.cluster[points.subject]

    def size(among: np.ndarray) -> float:
        return _kish(np.bincount(unit, np.maximum(points.weights, 0) * among))

    most = measure.trials(points, size, has_spread) if measure.trials else size(np.ones(len(unit)))
    return min(most, share * (1 - share) / max(variance, 1e-300)) if has_spread else most


def score_interval(share: float, trials: float, z: float) -> tuple[float, float]:
    """Wilson's interval, with the continuity correction that keeps its level when events are few."""

    def bound(direction: int) -> float:
        shifted = float(np.clip(share + direction / (2 * trials), 0, 1))
        half_width = z * np.sqrt(shifted * (1 - shifted) / trials + (z / trials) ** 2 / 4)
        return float(np.clip((shifted + z**2 / (2 * trials) + direction * half_width) / (1 + z**2 / trials), 0, 1))

    return min(share, bound(-1)), max(share, bound(1))


def _gamma_interval(mean: float, variance: float, one_more: float, level: float) -> tuple[float, float]:
    """For a mean of skewed losses. The upper end allows for one more bad miss than was seen."""

    def quantile(mean: float, variance: float, share: float) -> float:
        return float(gammaincinv(mean**2 / variance, share) * variance / mean) if mean * variance > 1e-30 else mean

    low = quantile(mean, variance, (1 - level) / 2)
    return min(mean, low), max(mean, quantile(mean + one_more, variance + one_more**2, (1 + level) / 2))
