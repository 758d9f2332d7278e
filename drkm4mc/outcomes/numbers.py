"""A continuous outcome or a count. The loss is the squared error or Poisson's, under both of which a fit is a mean."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from drkm4mc.advice import Advice, option
from drkm4mc.outcomes.losses.means import MeanLoss, PoissonDeviance, SquaredError
from drkm4mc.outcomes.outcome import Outcome, StrayOutcomeError
from drkm4mc.outcomes.recalibration import Recalibration
from drkm4mc.tables.people import People
from drkm4mc.tables.ranges import rounded

LOG_LINK_SKEW = 2.0  # an outcome that is never negative, and more skewed, gets the log link: sums against products
HEAP_SHARE = 0.03  # of the rows. If so many have the least or the greatest value, no prediction goes beyond it
MATERIAL_DEVIATIONS = 0.1  # by which the two estimands' means may differ. It is what 0.05 is for an even chance
UNBOUNDED = 1e300
_OFFSET_PASSES = 8


@dataclass(frozen=True, eq=False)
class Numbers(Outcome):
    """`y` is in the user's units. The outputs are the mean and the standard deviation, in those too.

    Attributes
    ----------
    is_log : bool
        Whether the function is the log of the mean over `centre`. Otherwise it is in units of `scale` from `centre`.
    centre, scale : float
        The training rows' mean and standard deviation, rounded.
    floor, ceiling : float
        No outcome lies beyond these, and so no mean or quantile does.
    """

    is_count: bool
    is_log: bool
    centre: float
    scale: float
    floor: float
    ceiling: float

    n_strata = 1

    @classmethod
    def find(cls, labels: np.ndarray, weight: np.ndarray, people: People, is_count: bool) -> tuple[Self, np.ndarray]:
        """The outcome of some rows, and those rows' `y`."""
        y = _as_numbers(labels, is_count)
        if len(y) == 1:
            raise ValueError("The table has one sample only. Supply more rows.")
        if np.ptp(y) > 0 and people.are_few(y != np.median(y)):
            raise ValueError(
                f"All but a handful of {people.noun} have the same outcome, which leaves too little to learn from. "
                "Supply more rows."
            )
        mean, deviation = _moments(y, weight)
        deviation = deviation or 1.0
        skew = np.average(((y - mean) / deviation) ** 3, weights=weight)
        is_log = bool(mean > 0 and y.min() >= 0 and (is_count or skew > LOG_LINK_SKEW))
        centre = rounded(mean, mean if is_log else deviation)
        return cls(is_count, is_log, centre, rounded(deviation, deviation), *_bounds(y, people, is_count)), y

    def holding(self, y: np.ndarray, people: People) -> Self:
        """With the bounds of these other rows, on any side where they lie beyond the present one."""
        floor, ceiling = _bounds(y, people, self.is_count)
        return replace(
            self,
            floor=floor if y.min() < self.floor else self.floor,
            ceiling=ceiling if y.max() > self.ceiling else self.ceiling,
        )

    @property
    def kind(self) -> str:
        return "count" if self.is_count else "continuous"

    @cached_property
    def loss(self) -> MeanLoss:
        return (PoissonDeviance if self.is_log else SquaredError)(self.centre, self.scale)

    def encode(self, labels: np.ndarray) -> np.ndarray:
        return _as_numbers(labels, self.is_count)

    @property
    def usual_exposure(self) -> float:
        return 1.0

    def amounts(self, y: np.ndarray) -> np.ndarray:
        """The outcomes as plain numbers."""
        return y

    def means(self, outputs: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Of the rows of `y`, at their own exposures."""
        return outputs[:, 0]

    def comparable(self, y: np.ndarray) -> np.ndarray:
        """Numbers that lie far out only if the outcomes are suspect."""
        return y

    def decode(self, y: np.ndarray) -> pd.Series:
        return pd.Series(self.amounts(y))

    def describe(self, y: np.ndarray, weight: np.ndarray) -> str:
        mean, deviation = _moments(y, weight)
        link = ", modelled on the log scale" if self.is_log else ""
        mean, deviation = rounded(mean, min(abs(mean), deviation) or abs(mean) or 1), rounded(deviation, deviation or 1)
        return f"{self.kind}{link}: mean {mean:g}, standard deviation {deviation:g}"

    def strata(self, y: np.ndarray) -> np.ndarray:
        return np.zeros(len(y), int)

    def as_covariates(self, y: np.ndarray) -> np.ndarray:
        return y[:, None]

    def as_predictors(self, y: np.ndarray) -> np.ndarray:
        standardised = (self.as_covariates(y) - self.centre) / self.scale
        return np.hstack([standardised, self.loss.as_targets(y)]) if self.is_log else standardised

    def outputs(self, values: np.ndarray) -> np.ndarray:
        """The standard deviation is left at 0."""
        return np.column_stack(
            [self.loss.from_link(values[:, 0]).clip(self.floor, self.ceiling), np.zeros(len(values))]
        )

    @property
    def offset(self) -> np.ndarray:
        return np.zeros(2)

    def distribution(self, outputs: np.ndarray) -> np.ndarray:
        """The first two moments, standardised."""
        mean, deviation = (outputs[:, 0] - self.centre) / self.scale, outputs[:, 1] / self.scale
        return np.column_stack([mean, mean**2 + deviation**2])

    def link(self, distribution: np.ndarray) -> np.ndarray:
        mean, square = distribution.T
        deviation = np.sqrt(np.maximum(square - mean**2, 0))
        in_units = self.centre + self.scale * mean
        return np.column_stack([in_units.clip(self.floor, self.ceiling), self.scale * deviation])

    def predict(self, outputs: np.ndarray) -> np.ndarray:
        return outputs[:, 0].copy()

    def baseline_error(self, y: np.ndarray, weight: np.ndarray) -> float:
        return _moments(y, weight)[1]

    @property
    def moved(self) -> str:
        return "prediction by {:.2f} " + ("times the mean outcome" if self.is_log else "standard deviations")

    def distance(self, values: np.ndarray, others: np.ndarray) -> np.ndarray:
        return np.abs(self.outputs(values) - self.outputs(others))[:, 0] / (self.centre if self.is_log else self.scale)

    def material_distance(self, y: np.ndarray, weight: np.ndarray) -> float:
        """Under the log link a long tail inflates the standard deviation, so the mean is the unit if it is less."""
        return MATERIAL_DEVIATIONS * (min(1.0, self.scale / self.centre) if self.is_log else 1.0)

    def updated(self, outputs: np.ndarray, update: Recalibration) -> np.ndarray:
        """The first offset moves the mean on the scale of the link, and the second the log of the deviation."""
        mean = self.loss.from_link(update.slope * self.loss.to_link(outputs[:, 0]) + update.offset[0])
        return np.column_stack([mean.clip(self.floor, self.ceiling), outputs[:, 1] * np.exp(update.offset[1])])

    def fit_offsets(self, outputs: np.ndarray, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
        wanted = self.loss.to_link(np.average(self.amounts(y), weights=weight))
        offsets = np.zeros(2)
        for _ in range(_OFFSET_PASSES):  # one would do, but for the floor and the ceiling
            mean = self.means(self.updated(outputs, Recalibration(1.0, offsets)), y)
            offsets[0] += wanted - self.loss.to_link(np.average(mean, weights=weight))
        return offsets


def numbers_of(holder: Any) -> Numbers:
    """The outcome of a model or its rule, for what takes numbers alone."""
    assert isinstance(holder.outcome, Numbers)
    return holder.outcome


def _moments(y: np.ndarray, weight: np.ndarray) -> tuple[float, float]:
    """The mean and the standard deviation."""
    mean = float(np.average(y, weights=weight))
    return mean, float(np.sqrt(np.average((y - mean) ** 2, weights=weight)))


def _as_numbers(labels: np.ndarray, is_count: bool) -> np.ndarray:
    if labels.dtype.kind in "mMc":
        raise ValueError(f"The outcome is of the type {labels.dtype}. Turn it into plain numbers, such as days.")
    y = pd.to_numeric(pd.Series(labels), errors="coerce").to_numpy(float)
    if not np.isfinite(y).all():
        place = np.isfinite(y).argmin()
        raise StrayOutcomeError(f"One outcome is {labels.tolist()[place]!r}. Correct it to a finite number.", place)
    if np.abs(y).max() > 1e150:
        raise ValueError("The outcome is too large to square. Rescale it.")
    is_no_count = (y < 0) | (y % 1 != 0)
    if is_count and is_no_count.any():
        cause = f"A count is a whole number from 0, but one outcome is {y[is_no_count][0]:g}. Correct it, or pass "
        raise StrayOutcomeError(Advice(cause, option("outcome", "continuous"), "."), is_no_count.argmax())
    return y


def _bounds(y: np.ndarray, people: People, is_count: bool) -> tuple[float, float]:
    """A heap at either end is a bound, and so is zero. Otherwise there is none."""

    def is_heap(value: float) -> bool:
        is_there = y == value
        return not is_count and is_there.sum() >= max(2, HEAP_SHARE * len(y)) and not people.are_few(is_there)

    low, high = float(y.min()), float(y.max())
    floor = low if is_heap(low) else 0.0 if low >= 0 else -UNBOUNDED
    return floor, high if is_heap(high) else UNBOUNDED
