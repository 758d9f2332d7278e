"""Predictions for labelled rows, or for the sample that stands for them had they been complete, and their measures."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

import numpy as np


class Scorers(NamedTuple):
    """Which fit scored each point, and its forecasts: shapes (n_points,) and (n_points, n_forecasts).

    A fit that lacks a fold's rows leans away from that fold's outcomes. So only points of one fold may be ranked
    against each other, or share a calibration line.
    """

    fold: np.ndarray
    forecasts: np.ndarray


@dataclass(frozen=True)
class Points(ABC):
    """A table's rows as they stand, or its weighted sample. Each kind of outcome has its own kind.

    Attributes
    ----------
    y, weights, subject : ndarray of shape (n_points,)
        The weights are signed.
    forecasts : ndarray of shape (n_points, n_forecasts)
        All that the measures need of a prediction.
    scorers : Scorers or None
        What ranking and the calibration slope go by. None if one model made all of the `forecasts`.
    """

    y: np.ndarray
    forecasts: np.ndarray
    weights: np.ndarray
    subject: np.ndarray
    scorers: Scorers | None

    @property
    @abstractmethod
    def squared_misses(self) -> np.ndarray:
        """Each point's Brier score or squared error, shape (n_points,)."""

    @property
    def lacks_rows_of_an_outcome(self) -> bool:
        """Whether those with the outcome, or those without, are only a handful."""
        return False

    @property
    def as_classes(self) -> "Points":
        """The same points as a classifier's, if there is such a view of them."""
        return self

    def noise_variance(self, predicted: np.ndarray) -> np.ndarray:
        """The least variance that outcomes have about these predictions of them, if those are right."""
        return np.zeros_like(predicted)

    @cached_property
    def ranked(self) -> Scorers:
        return self.scorers or Scorers(np.zeros(len(self.y), int), self.forecasts)

    def by_fold(self) -> list[np.ndarray]:
        """The points that each fit scored."""
        fold = self.ranked.fold
        return np.split(np.argsort(fold, kind="stable"), np.cumsum(np.bincount(fold))[:-1])

    def take(self, points: np.ndarray) -> Self:
        scorers = self.scorers and Scorers(*(own[points] for own in self.scorers))
        arrays: dict[str, Any] = {name: getattr(self, name)[points] for name in self._by_point()}
        return replace(self, scorers=scorers, **arrays)

    def with_forecasts(self, change: Callable[[np.ndarray], np.ndarray]) -> Self:
        scorers = self.scorers and Scorers(self.scorers.fold, change(self.scorers.forecasts))
        return replace(self, forecasts=change(self.forecasts), scorers=scorers)

    def weighed_like(self, other: Self) -> Self:
        """These points of the same rows as the `other`'s, under weights on which both can be compared."""
        return self

    def _by_point(self) -> tuple[str, ...]:
        return "y", "forecasts", "weights", "subject"


class Predictions(NamedTuple):
    as_given: Points
    if_complete: Points


class Measured(NamedTuple):
    """A measure's value, and what each point adds to its sampling error, to first order.

    `least_variance` is a model's own variance, below which the one from `influence` is not believed.
    """

    value: float
    influence: np.ndarray
    least_variance: float = 0.0


def weighted_mean(values: np.ndarray, weights: np.ndarray) -> Measured | None:
    total = weights.sum()
    if not total > 1e-9 * np.abs(weights).sum():
        return None
    mean = float(weights @ values / total)
    return Measured(mean, weights * (values - mean) / total)


def ratio_of_sums(above: np.ndarray, below: np.ndarray) -> Measured | None:
    """Of two arrays of weighted terms, of which the second must have a positive sum."""
    if not below.sum() > 1e-9 * np.abs(below).sum():
        return None
    ratio = float(above.sum() / below.sum())
    return Measured(ratio, (above - ratio * below) / below.sum())


SLOPE_TITLE = "Calibration slope (1 is right)"
MeasureKind = Literal["proportion", "area", "loss", "root loss", "explained share", "ratio", "coefficient"]


class Measure(NamedTuple):
    """`kind` chooses the interval. `needs` says what the rows lack when it is undefined.

    Attributes
    ----------
    trials : callable, optional
        For a proportion or an area, the most independent trials that it can be worth. It takes the points, a function
        that gives the worth of those in a mask, and whether the value is neither 0 nor 1. By default all count.
    bad_miss : callable, optional
        For a loss or a ratio, what one more badly predicted point would add to its sum. By default it is 1.
    """

    title: str
    of: Callable[[Any], Measured | None]
    kind: MeasureKind
    needs: str = "rows of both classes"
    trials: Callable[[Any, Callable[[np.ndarray], float], bool], float] | None = None
    bad_miss: Callable[[Any], float] | None = None
    is_higher_better: bool = False


def by_own_fold(fold: np.ndarray, forecast: Callable[[int, np.ndarray], np.ndarray]) -> np.ndarray:
    """Each point's forecasts by its own `fold`. `forecast` takes a fold's number and the mask of its points."""
    parts = [forecast(own, fold == own) for own in np.unique(fold).tolist()]
    return np.concatenate(parts)[np.argsort(np.argsort(fold, kind="stable"))]
