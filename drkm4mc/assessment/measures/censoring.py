"""Inverse probability of censoring weights (IPCW), by the Kaplan–Meier estimate of the censoring within strata.

A model's predictions may go with the censoring within a stratum, as when it uses the year of entry. Rows that were
followed then cannot stand in for the others' predictions. So with several strata the weights are augmented (AIPCW):
each row keeps its own prediction and its whole weight, shared between the two states.

A competing event is a known non-event, and is not weighted for. With delayed entry, G is the chance of being under
observation: of having entered, and not been censored (Geskus, 2011). The weights then stand for a cohort that is
followed from the origin.
"""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from drkm4mc.missing.subjects import Subjects
from drkm4mc.outcomes.times.risk_sets import (
    StepFunction,
    aalen_johansen,
    hazard_steps,
    kaplan_meier,
    product_limit,
    risk_sets,
)

Conditioning = Literal["nothing", "columns", "prognosis"]


@dataclass(frozen=True)
class Censoring:
    """Each subject's `stratum`, and each stratum's `curves` G, `survival` S, and `incidence` F of the event.

    `origin` is the time from which rows with delayed entry are followed, or None if all were from the start.
    """

    conditioning: Conditioning
    stratum: np.ndarray
    curves: list[StepFunction]
    survival: list[StepFunction]
    incidence: list[StepFunction]
    origin: float | None

    @classmethod
    def within(
        cls, stratum: np.ndarray, conditioning: Conditioning, subjects: Subjects, origin: float | None, until: float
    ) -> Self:
        members = [(subjects.y[stratum == own], subjects.weight[stratum == own]) for own in range(stratum.max() + 1)]
        survival = [kaplan_meier(*rows) for rows in members]
        incidence = [aalen_johansen(*rows, 1, own) for rows, own in zip(members, survival, strict=True)]
        if origin is None:
            return cls(conditioning, stratum, [_staying(*rows) for rows in members], survival, incidence, origin)
        sizes = np.array([size_at_the_origin(*rows, own, until) for rows, own in zip(members, survival, strict=True)])
        sizes *= subjects.weight.sum() / sizes.sum()
        curves = [
            _under_observation(*rows, own, size) for rows, own, size in zip(members, survival, sizes, strict=True)
        ]
        return cls(conditioning, stratum, curves, survival, incidence, origin)

    def inverse_chance(self, times: np.ndarray, stratum: np.ndarray) -> np.ndarray:
        """One over each point's chance of staying uncensored until its time, or 0 if it has none. Shape (n_points,)."""
        chance = np.empty(len(times))
        for own in np.flatnonzero(np.bincount(stratum)):
            chance[stratum == own] = self.curves[own].just_before(times[stratum == own])
        return _inverse(chance)

    def weights(self, y: np.ndarray, subject: np.ndarray, time: float) -> np.ndarray:
        """0 for a point whose state at this `time` is unknown. One that is censored then was seen free of the event."""
        is_known = ((y["cause"] > 0) | (y["time"] >= time)) & (y["entry"] < time) & (y["time"] > (self.origin or -1))
        return is_known * self.inverse_chance(np.minimum(y["time"], time), self.stratum[subject])

    def states(self, y: np.ndarray, subject: np.ndarray, time: float) -> np.ndarray:
        """Each point's weights for not having had the event by this time, and for having had it: (2, n_points)."""
        if self.conditioning == "nothing" or self.origin is not None:
            has_event = y["event"] & (y["time"] <= time)
            return self.weights(y, subject, time) * np.array([~has_event, has_event])
        stratum = self.stratum[subject]
        free = np.empty(len(y))
        for own in np.flatnonzero(np.bincount(stratum)):
            curves = self.curves[own], self.survival[own], self.incidence[own]
            free[stratum == own] = _pseudo_values(y[stratum == own], *curves, time)
        return np.array([free, 1 - free])


def _staying(y: np.ndarray, weight: np.ndarray) -> StepFunction:
    """The Kaplan–Meier estimate of staying uncensored."""
    times, hazards, _ = hazard_steps(y["entry"], exit_times(y), weight * (y["cause"] == 0), weight)
    return product_limit(StepFunction(times[hazards > 0], hazards[hazards > 0], 0.0))


def size_at_the_origin(y: np.ndarray, weight: np.ndarray, survival: StepFunction, until: float) -> float:
    """Each row that enters before a time also stands for those like it who had an event before they could enter."""
    is_counted = (y["entry"] < until) & (y["entry"] < y["time"])
    return float(weight @ (is_counted * _inverse(survival.at(y["entry"])))) + 1e-300


def _under_observation(y: np.ndarray, weight: np.ndarray, survival: StepFunction, size: float) -> StepFunction:
    """The weight at risk, over that in a cohort of this `size` without truncation or censoring."""
    times = np.union1d(y["entry"], y["time"])
    chance = risk_sets(times, y["entry"], y["time"], weight) * _inverse(survival.just_before(times)) / size
    return StepFunction(times, np.append(chance[1:], 0), chance[0])


def _pseudo_values(
    y: np.ndarray, staying: StepFunction, survival: StepFunction, incidence: StepFunction, horizon: float
) -> np.ndarray:
    """The augmented estimate of not having had the event by the horizon h, for each row. Their mean is 1 − F(h).

    Let u be the earlier of a row's time and h, and q(t) = 1 − (F(h) − F(t))/S(t) the chance of that state for a row
    still at risk after t. The estimate is the row's state, or q(u) if that is not known, over G(u-), less the sum over
    the times c before u at which a row was censored of q(c) times the step of 1/G there.
    """

    def chance_after(times: np.ndarray) -> np.ndarray:
        return 1 - (incidence.at(np.array(horizon)) - incidence.at(times)) * _inverse(survival.at(times))

    last_seen = np.minimum(y["time"], horizon)
    has_ended = (y["cause"] > 0) & (y["time"] <= horizon)
    own_term = np.where(has_ended, ~y["event"], chance_after(last_seen)) * _inverse(staying.just_before(last_seen))
    steps = np.diff(_inverse(staying.values), prepend=1) * chance_after(staying.times)
    return own_term - StepFunction(staying.times, np.cumsum(steps), 0.0).just_before(last_seen)


def _inverse(chance: np.ndarray) -> np.ndarray:
    return np.divide(1, chance, out=np.zeros(len(chance)), where=chance > 1e-12)


def exit_times(y: np.ndarray) -> np.ndarray:
    """A row with an event leaves just before those that are censored at the same time."""
    return np.where(y["cause"] > 0, np.nextafter(y["time"], -np.inf), y["time"])
