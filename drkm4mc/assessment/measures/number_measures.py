"""The measures of a numeric prediction and of its interval, under signed weights."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import kl_div

from drkm4mc.assessment.measures.points import SLOPE_TITLE, Measure, Measured, Points, ratio_of_sums, weighted_mean

INTERVAL_LEVEL = 0.9  # of the predictions' intervals that are measured
_BAD_MISS = 0.995


@dataclass(frozen=True)
class NumberPoints(Points):
    """The forecasts are the mean and, if the model gives one, the ends of its interval.

    Each point's `exposure` is 1 for an outcome that has none.
    """

    exposure: np.ndarray

    def _by_point(self) -> tuple[str, ...]:
        return *super()._by_point(), "exposure"

    @cached_property
    def as_rates(self) -> "NumberPoints":
        """For each unit of exposure, and weighted by that. A long exposure would make any model look calibrated."""
        per_unit = self.with_forecasts(lambda forecasts: forecasts / self.exposure[:, None])
        return replace(per_unit, y=self.y / self.exposure, weights=self.weights * self.exposure)

    @cached_property
    def misses(self) -> np.ndarray:
        return self.y - self.forecasts[:, 0]

    @cached_property
    def squared_misses(self) -> np.ndarray:
        return self.misses**2

    @cached_property
    def squared_deviations(self) -> np.ndarray:
        return (self.y - self.exposure * (self.weights @ self.y) / (self.weights @ self.exposure)) ** 2


def _root(mean_square: Measured | None) -> Measured | None:
    if mean_square is None:
        return None
    root = max(mean_square.value, 0) ** 0.5
    return Measured(root, mean_square.influence / (2 * root or np.inf))


def _r2(points: NumberPoints) -> Measured | None:
    if np.ptp(points.y) == 0:
        return None
    unexplained = ratio_of_sums(points.weights * points.squared_misses, points.weights * points.squared_deviations)
    return unexplained and Measured(1 - unexplained.value, -unexplained.influence)


def _slope(points: NumberPoints) -> Measured | None:
    """Regress the outcome on the mean, with an intercept for each fold."""
    points = points.as_rates
    fold, forecasts = points.ranked
    totals = np.maximum(np.bincount(fold, points.weights), 1e-300)
    mean, y = (own - (np.bincount(fold, points.weights * own) / totals)[fold] for own in (forecasts[:, 0], points.y))
    if not np.abs(mean).max() > 1e-9 * np.abs(forecasts[:, 0]).max():
        return None
    return ratio_of_sums(points.weights * mean * y, points.weights * mean**2)


def _observed_over_expected(points: NumberPoints) -> Measured | None:
    return ratio_of_sums(points.weights * points.y, points.weights * points.forecasts[:, 0])


def _poisson_deviance(points: NumberPoints) -> np.ndarray:
    return 2 * kl_div(points.y, np.maximum(points.forecasts[:, 0], 1e-300))


def _coverage(points: NumberPoints) -> Measured | None:
    return weighted_mean((points.forecasts[:, 1] <= points.y) & (points.y <= points.forecasts[:, 2]), points.weights)


def _worst(values: np.ndarray) -> float:
    return float(np.quantile(values, _BAD_MISS))


NUMBER_MEASURES = {
    "rmse": Measure(
        "Root mean squared error",
        lambda points: _root(weighted_mean(points.squared_misses, points.weights)),
        "root loss",
        bad_miss=lambda points: _worst(points.squared_misses),
    ),
    "baseline_rmse": Measure(
        "The same of always naming the mean",
        lambda points: _root(weighted_mean(points.squared_deviations, points.weights)),
        "root loss",
        bad_miss=lambda points: _worst(points.squared_deviations),
    ),
    "mae": Measure(
        "Mean absolute error",
        lambda points: weighted_mean(np.abs(points.misses), points.weights),
        "loss",
        bad_miss=lambda points: _worst(np.abs(points.misses)),
    ),
    "r2": Measure(
        "R²",
        _r2,
        "explained share",
        "outcomes that vary",
        bad_miss=lambda points: _worst(points.squared_misses) / points.squared_deviations.mean(),
        is_higher_better=True,
    ),
    "observed_over_expected": Measure(
        "Observed over expected (1 is right)", _observed_over_expected, "coefficient", "positive predictions"
    ),
    "calibration_intercept": Measure(
        "Outcome less prediction (0 is right)",
        lambda points: weighted_mean(points.misses, points.weights),
        "coefficient",
    ),
    "calibration_slope": Measure(SLOPE_TITLE, _slope, "coefficient", "predictions that vary"),
    "coverage": Measure(f"Coverage of the {INTERVAL_LEVEL:.0%} intervals", _coverage, "proportion"),
    "width": Measure(
        "Their mean width",
        lambda points: weighted_mean(points.forecasts[:, 2] - points.forecasts[:, 1], points.weights),
        "coefficient",
    ),
}
RATE_MEASURES = NUMBER_MEASURES | {
    "baseline_rmse": NUMBER_MEASURES["baseline_rmse"]._replace(title="The same of one rate for all the rows"),
    "poisson_deviance": Measure(
        "Mean Poisson deviance",
        lambda points: weighted_mean(_poisson_deviance(points), points.weights),
        "loss",
        bad_miss=lambda points: _worst(_poisson_deviance(points)),
    ),
}
