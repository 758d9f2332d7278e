"""The Kaplan–Meier and Aalen–Johansen estimates, for rows that are at risk after their `entry`, up to their `time`."""

from typing import NamedTuple

import numpy as np

from drkm4mc.tables.handful import HANDFUL


class StepFunction(NamedTuple):
    """A step function of time, which is `before` until the first of the rising `times`."""

    times: np.ndarray
    values: np.ndarray
    before: float

    def at(self, times: np.ndarray) -> np.ndarray:
        return np.append(self.before, self.values)[np.searchsorted(self.times, times, "right")]

    def just_before(self, times: np.ndarray) -> np.ndarray:
        return np.append(self.before, self.values)[np.searchsorted(self.times, times, "left")]


def weight_at_risk(times: np.ndarray, entry: np.ndarray, exit: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """At each of the rising `times`, shape (n_times,)."""

    def from_then_on(moments: np.ndarray) -> np.ndarray:
        by_place = np.bincount(np.searchsorted(times, moments, "right"), weight, len(times) + 1)
        return np.cumsum(by_place[::-1])[::-1][1:]

    return from_then_on(exit) - from_then_on(entry)


def risk_sets(times: np.ndarray, entry: np.ndarray, exit: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """The weight at risk, but no less than a handful of rows have while more are still to enter.

    Otherwise the event of a lone first entrant would end the curve at 0 for everyone (Lai and Ying, 1991).
    """
    at_risk = weight_at_risk(times, entry, exit, weight)
    most_to_come = np.maximum.accumulate(at_risk[::-1])[::-1]
    return np.maximum(at_risk, np.minimum(most_to_come, HANDFUL * weight.mean()))


def hazard_steps(entry: np.ndarray, exit: np.ndarray, ending: np.ndarray, at_risk: np.ndarray) -> StepFunction:
    """At each distinct time of exit, the `ending` weight of the rows that leave then, over the weight `at_risk`."""
    times, place = np.unique(exit, return_inverse=True)
    return StepFunction(
        times, np.bincount(place, ending) / np.maximum(risk_sets(times, entry, exit, at_risk), 1e-300), 0
    )


def product_limit(hazards: StepFunction) -> StepFunction:
    return StepFunction(hazards.times, np.cumprod(1 - hazards.values.clip(0, 1)), 1.0)


def kaplan_meier(y: np.ndarray, weight: np.ndarray) -> StepFunction:
    """The chance of being free of every cause."""
    return product_limit(hazard_steps(y["entry"], y["time"], weight * (y["cause"] > 0), weight))


def aalen_johansen(y: np.ndarray, weight: np.ndarray, cause: int, survival: StepFunction) -> StepFunction:
    """The cumulative incidence of one cause. `survival` is the Kaplan–Meier estimate of the same rows."""
    times, hazards, _ = hazard_steps(y["entry"], y["time"], weight * (y["cause"] == cause), weight)
    return StepFunction(times, np.cumsum(survival.just_before(times) * hazards), 0.0)
