"""Confidence intervals that hold on few rows, with rare events, and with rows that are not independent."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import gammaincinv, ndtri, stdtrit

from drkm4mc.assessment.measures import Measure, Points, Proportion


@dataclass(frozen=True)
class Units:
    """The independent units of an interval: each subject's cluster, numbered from 0."""

    cluster: np.ndarray

    def __post_init__(self) -> None:
        if self.count < 2:
            raise ValueError("An interval needs at least two labelled rows, from different groups.")

    @property
    def count(self) -> int:
        return int(self.cluster.max()) + 1

    def variance(self, influence: np.ndarray, subject: np.ndarray | slice = slice(None)) -> float:
        """Of an estimate, from the `influence` of some points and the `subject` of each."""
        by_unit = np.bincount(self.cluster[subject], influence)
        return float(by_unit @ by_unit * self.count / (self.count - 1))

    def quantile(self, level: float) -> float:
        return float(stdtrit(self.count - 1, (1 + level) / 2))


class Estimate(NamedTuple):
    """A measure's value, and what its interval needs.

    Attributes
    ----------
    size : float
        For a proportion or an area, the number of independent trials that it is worth. For a loss, one over what
        a single badly predicted unit would add to it.
    """

    measure: Measure
    value: float
    variance: float
    size: float
    units: Units

    def interval(self, level: float) -> tuple[float, float]:
        t = self.units.quantile(level)
        if self.measure.kind in ("proportion", "area"):
            return score_interval(self.value, self.size, t)
        if self.measure.kind == "coefficient":
            return self.value - t * self.variance**0.5, self.value + t * self.variance**0.5
        inflation = (t / ndtri((1 + level) / 2)) ** 2
        return _gamma_interval(self.value, self.variance * inflation, 1 / self.size, level)


def estimate(measure: Measure, points: Points, units: Units, refits: list[Points]) -> Estimate | None:
    """`refits` are the same subjects' samples under resampled nuisance models, whose spread adds to the variance."""
    measured = measure.of(points)
    if measured is None:
        return None
    value = measured.value
    variance = max(units.variance(measured.influence, points.subject), measured.least_variance)
    others = [other.value for other in map(measure.of, refits) if other is not None]
    if others:
        variance += float(np.mean((np.array(others) - value) ** 2))

    if measure.kind == "coefficient":
        return Estimate(measure, value, variance, 0.0, units)
    if measure.kind in ("proportion", "area"):
        value = float(np.clip(value, 0, 1))
        return Estimate(measure, value, variance, _trials(measure, points, units, value, variance), units)
    bad_miss = 1.0 if measure.kind == "bounded loss" else np.quantile(points.surprises.max(axis=1), 0.9)
    size = _kish(np.abs(np.bincount(units.cluster[points.subject], points.weights))) / bad_miss
    return Estimate(measure, max(value, 0.0), variance, size, units)


def _kish(weights: np.ndarray) -> float:
    return float(weights.sum() ** 2 / max(weights @ weights, 1e-300))


def _trials(measure: Measure, points: Points, units: Units, share: float, variance: float) -> float:
    """The number of independent trials that would give this variance, but no more than there are subjects.

    With no spread to go by, as when no row is wrong, each cluster counts as one trial.
    """
    has_spread = variance > 1e-20 and 0 < share < 1
    unit = points.subject if has_spread else units.cluster[points.subject]

    def size(among: np.ndarray) -> float:
        return _kish(np.bincount(unit, np.maximum(points.weights, 0) * among))

    if isinstance(measure.of, Proportion):
        sizes = [size(measure.of.among(points, label)) for label in points.sought]
    elif measure.kind == "area":  # the variance of an area of ½ is (m + n)/12mn
        pairs = [(size(points.y == label), size(points.y != label)) for label in points.sought]
        sizes = [3 * m * n / (m + n) if has_spread else min(m, n) for m, n in pairs]
    else:
        sizes = [size(np.ones(len(unit)))]
    present = np.array([size for size in sizes if size > 0])
    most = float(len(present) ** 2 / (1 / present).sum())
    return min(most, share * (1 - share) / variance) if has_spread else most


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
