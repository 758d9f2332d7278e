"""A right-censored time to an event, under a piecewise exponential model."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from drkm4mc.outcomes.log_odds import material_risk
from drkm4mc.outcomes.losses.piecewise_exponential import PiecewiseExponential
from drkm4mc.outcomes.outcome import Outcome
from drkm4mc.outcomes.recalibration import Recalibration
from drkm4mc.outcomes.times.baseline_hazard import BaselineHazard
from drkm4mc.outcomes.times.censored import as_censored, coded, coding_of
from drkm4mc.outcomes.times.event_coding import EventCoding
from drkm4mc.tables.handful import least_rows
from drkm4mc.tables.people import People

PERIODS = (1, 10)  # in each of which a row's hazard is one multiple of the baseline: detail against time
EVENTS_PER_PERIOD = 25  # sets their number within those
OFFSET_PRIOR_EVENTS = 30.0  # towards the offset common to all periods: a wrong baseline against noise
_LOG_HAZARD_RANGE = (-30.0, 12.0)
_ENCODED = np.dtype([("event", bool), ("time", float), ("exposure", float)])


@dataclass(frozen=True, eq=False)
class TimeToEvent(Outcome):
    """A row's hazard is that of the Kaplan–Meier estimate, times a ratio in each period.

    `y` has each row's `event`, `time` and `exposure`, which is the baseline's cumulative hazard while it was at risk.
    The outputs are the log ratios in each period, and a distribution is the survival at each period's end.

    Attributes
    ----------
    edges : ndarray of shape (n_periods + 1,)
        The baseline's cumulative hazard where the periods meet, from 0.
    coding : EventCoding
        Of the training rows.
    """

    hazard: BaselineHazard
    edges: np.ndarray
    coding: EventCoding

    kind = "survival"
    moved = "risk by {:.2f}"
    n_strata = 2

    def __post_init__(self) -> None:
        if self.edges.ndim != 1 or len(self.edges) < 2 or not (np.diff(self.edges) > 0).all():
            raise ValueError("The periods' edges must rise.")  # compiled code trusts them

    @classmethod
    def find(cls, labels: np.ndarray, weight: np.ndarray, people: People) -> tuple[Self, np.ndarray]:
        """The outcome of some rows, and those rows' `y`."""
        given = as_censored(labels)
        n_events = int(people.count(given["event"]))
        hazard = BaselineHazard.fit(given, weight, people)
        if people.are_few(given["event"]) or not given["event"][given["time"] <= hazard.follow_up].any():
            raise ValueError(
                f"Only {n_events} of the {people.described} have the event, which is too few to learn from. Check how "
                "it is coded, or supply more rows."
            )
        n_periods = int(np.clip(given["event"].sum() // EVENTS_PER_PERIOD, *PERIODS))
        at_events = np.quantile(hazard(given["time"][given["event"]]), np.arange(1, n_periods) / n_periods)
        at_knots = hazard.cumulative[np.searchsorted(hazard.cumulative, at_events)]  # so that no edge is a row's time
        outcome = cls(
            hazard, np.unique([0, *at_knots, hazard.cumulative[-1]]), replace(coding_of(given), is_stated=True)
        )
        return outcome, outcome.encode(labels)

    @cached_property
    def loss(self) -> PiecewiseExponential:
        return PiecewiseExponential(self.edges)

    @property
    def stratum_names(self) -> list[str]:
        return ["censored", "with the event"]

    def encode(self, labels: np.ndarray) -> np.ndarray:
        given = as_censored(labels)
        y = np.empty(len(given), _ENCODED)
        y["event"], y["time"], y["exposure"] = given["event"], given["time"], self.hazard.exposure(given)
        return y

    def decode(self, y: np.ndarray) -> np.ndarray:
        return coded(y["time"], y["event"], self.coding)

    def describe(self, y: np.ndarray, weight: np.ndarray) -> str:
        share = np.average(y["event"], weights=weight)
        return f"time to an event: {y['event'].sum():,} events ({share:.1%}), and the other rows censored"

    def shortage(self, y: np.ndarray, is_complete: np.ndarray) -> str | None:
        n_events = np.sum(y["event"] & is_complete)
        is_enough = is_complete.all() or n_events >= max(2, least_rows(len(y)))
        return None if is_enough else f"only {n_events} are complete and have the event"

    def strata(self, y: np.ndarray) -> np.ndarray:
        return y["event"].astype(int)

    def as_covariates(self, y: np.ndarray) -> np.ndarray:
        """With the event as the stratum, this is what White and Royston (2009) give an imputer."""
        return y["exposure"][:, None]

    def as_predictors(self, y: np.ndarray) -> np.ndarray:
        by_hazard = y["exposure"] / self.edges[-1]
        by_time = np.minimum(y["time"] / self.hazard.follow_up, 1)
        return np.column_stack([2 * y["event"] - 1, 3 * by_hazard - 1.5, 3 * by_time - 1.5])

    def outputs(self, values: np.ndarray) -> np.ndarray:
        return (values[:, :1] + values[:, 1:] * self.loss.places).clip(*_LOG_HAZARD_RANGE)

    @property
    def offset(self) -> np.ndarray:
        return np.zeros(len(self.loss.places))

    def distribution(self, outputs: np.ndarray) -> np.ndarray:
        return np.exp(-np.cumsum(np.exp(outputs) * np.diff(self.edges), axis=1))

    def link(self, distribution: np.ndarray) -> np.ndarray:
        hazards = np.diff(-np.log(np.maximum(distribution, 1e-300)), axis=1, prepend=0) / np.diff(self.edges)
        return np.log(np.maximum(hazards, 1e-300)).clip(*_LOG_HAZARD_RANGE)

    def predict(self, outputs: np.ndarray) -> np.ndarray:
        """The risk score: the mean of the risks by each period's end."""
        return 1 - self.distribution(outputs).mean(axis=1)

    def survival(self, outputs: np.ndarray, times: ArrayLike) -> np.ndarray:
        """Shape (n_rows, n_times)."""
        by_period = self.by_period(self.hazard(self.hazard.checked(times)))
        cumulative = np.zeros((len(outputs), len(by_period)))
        for ratio, exposure in zip(np.exp(outputs).T, by_period.T, strict=True):  # in one order, so no curve rises
            cumulative += np.outer(ratio, exposure)
        return np.exp(-cumulative)

    def by_period(self, exposure: np.ndarray) -> np.ndarray:
        """Shape (n, n_periods)."""
        return (exposure[:, None] - self.edges[:-1]).clip(0, np.diff(self.edges))

    def baseline_error(self, y: np.ndarray, weight: np.ndarray) -> float:
        """A constant's concordance."""
        return 0.5

    def distance(self, values: np.ndarray, others: np.ndarray) -> np.ndarray:
        return np.abs(self.predict(self.outputs(values)) - self.predict(self.outputs(others)))

    def material_distance(self, y: np.ndarray, weight: np.ndarray) -> float:
        return material_risk(float(self.predict(self.offset[None])[0]))

    def updated(self, outputs: np.ndarray, update: Recalibration) -> np.ndarray:
        return update(outputs).clip(*_LOG_HAZARD_RANGE)

    def events_by_period(self, y: np.ndarray) -> np.ndarray:
        """Shape (n_rows, n_periods). An event after the baseline's follow-up was not seen within it."""
        period = np.searchsorted(self.edges[1:-1], y["exposure"])
        is_seen = y["event"] & (y["time"] <= self.hazard.follow_up)
        return is_seen[:, None] & (period[:, None] == np.arange(len(self.loss.places)))

    def fit_offsets(self, outputs: np.ndarray, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
        observed = np.maximum(weight @ self.events_by_period(y), 0)  # the weights may be signed
        expected = np.maximum(weight @ (np.exp(outputs) * self.by_period(y["exposure"])), 0)
        common = max(observed.sum(), 0.5) / max(expected.sum(), 1e-300)
        ratios = (observed + OFFSET_PRIOR_EVENTS) / (common * expected + OFFSET_PRIOR_EVENTS)
        return np.log(ratios * max(observed.sum(), 0.5) / max(ratios @ expected, 1e-300))


def times_of(holder: Any) -> TimeToEvent:
    """The outcome of a model, for what takes a time to an event alone."""
    assert isinstance(holder.outcome, TimeToEvent)
    return holder.outcome
