"""The Kaplan–Meier estimate, and a form of it that holds no one's time."""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from drkm4mc.tables.people import People

HAZARD_KNOTS = 100  # at most, besides the steps: the curve's detail against a model's size
UNSEEN_EVENTS = 0.25  # for a stretch of time without any: a risk of exactly 0 against the exact curve
_ROUND_DIGITS = (1, 1.5, 2, 3, 4, 5, 6, 7, 8, 9)
_CALENDAR_TIMES = (12, 24, 36, 120, 180, 240, 365, 730, 1095, 1825, 3650)  # years in months and in days
_ROUND_DECADES = 4
_INSTANT = 1e-9  # of the follow-up: the width of a step


class StepFunction(NamedTuple):
    """A step function of time, which is `before` until the first of the rising `times`."""

    times: np.ndarray
    values: np.ndarray
    before: float

    def at(self, times: np.ndarray) -> np.ndarray:
        return np.append(self.before, self.values)[np.searchsorted(self.times, times, "right")]

    def just_before(self, times: np.ndarray) -> np.ndarray:
        return np.append(self.before, self.values)[np.searchsorted(self.times, times, "left")]


def hazard_steps(time: np.ndarray, ends: np.ndarray, weight: np.ndarray, at_risk: np.ndarray) -> tuple[np.ndarray, ...]:
    """The distinct times, and at each the `weight` of the rows that `ends` marks over that of those `at_risk`."""
    times, place = np.unique(time, return_inverse=True)
    remaining = np.cumsum(np.bincount(place, at_risk)[::-1])[::-1]
    return times, np.bincount(place, weight * ends) / np.maximum(remaining, 1e-300)


def kaplan_meier(y: np.ndarray, weight: np.ndarray) -> StepFunction:
    times, hazards = hazard_steps(y["time"], y["event"], weight, weight)
    return StepFunction(times, np.cumprod(1 - hazards.clip(0, 1)), 1.0)


@dataclass(frozen=True)
class BaselineHazard:
    """Minus the log of the Kaplan–Meier estimate, exact at some `knots` and straight between them.

    A time at which more than a handful of people had the event gets a step. Every other knot is a round time, or the
    mean of several people's times.
    """

    knots: np.ndarray
    cumulative: np.ndarray

    @classmethod
    def fit(cls, y: np.ndarray, weight: np.ndarray, people: People) -> Self:
        handful = max(1, people.least)
        last_times = np.sort(people.largest(y["time"]))[-handful:]
        follow_up = last_times[0] + (last_times - last_times[0]).mean()
        last_events = people.largest(np.where(y["event"], y["time"], np.nan))  # one for each person
        event_times = np.sort(last_events[~np.isnan(last_events)])
        block = max(handful, len(event_times) // HAZARD_KNOTS)
        distinct, counts = np.unique(event_times, return_counts=True)
        shared = distinct[counts >= block]
        others = event_times[~np.isin(event_times, shared)]
        means = [own.mean() for own in np.array_split(others, len(others) // block)] if len(others) >= block else []
        knots = np.unique(
            [0, *_round_times(follow_up), *means, *shared, *(shared - _INSTANT * (follow_up or 1)), follow_up]
        )
        knots = knots[knots <= follow_up]
        survival = kaplan_meier(y, weight).at(knots)
        least = survival[survival > 1e-12].min(initial=1) / (1 + block)  # where the curve falls to 0
        cumulative = -np.log(np.maximum(survival, least))
        return cls(knots, _rising_throughout(knots, cumulative, UNSEEN_EVENTS / len(y)))

    @property
    def follow_up(self) -> float:
        return float(self.knots[-1])

    def __call__(self, times: np.ndarray) -> np.ndarray:
        return np.interp(times, self.knots, self.cumulative)

    def checked(self, times: ArrayLike) -> np.ndarray:
        """A user's times, shape (n_times,)."""
        asked = np.atleast_1d(as_plain_times(times))
        if asked.ndim != 1 or len(asked) == 0 or not (asked >= 0).all():
            raise ValueError(f"The times must be a list of numbers from 0, not {times!r}.")
        if asked.max() > self.follow_up:
            raise ValueError(
                f"The time {asked.max():g} is beyond the follow-up: hardly a training row was followed past "
                f"{self.follow_up:g}. Ask for an earlier time, in the units of the training times."
            )
        return asked

    def exposure(self, y: np.ndarray) -> np.ndarray:
        """The hazard that each row ran. An event in a step ran only a part of it, whose mean is known."""
        whole = self(y["time"])
        step = np.maximum(whole - self(y["time"] - 2 * _INSTANT * (self.follow_up or 1)), 1e-300)
        spared = step - (1 - step / np.expm1(step))
        return np.maximum(whole - y["event"] * spared, 0)


def _rising_throughout(knots: np.ndarray, cumulative: np.ndarray, unseen: float) -> np.ndarray:
    """Each flat stretch rises by an `unseen` hazard, or by half of the next rise if that is less, taken from that rise.

    No recalibration could mend a hazard of 0. Every knot that ends a rise keeps its value.
    """
    levels, first, stretch = np.unique(cumulative, return_index=True, return_inverse=True)
    last = np.append(first[1:], len(knots)) - 1
    rise = np.minimum(unseen, np.diff(levels, append=np.inf) / 2)
    progress = (knots - knots[first][stretch]) / np.maximum(knots[last] - knots[first], 1e-300)[stretch]
    return cumulative + rise[stretch] * progress


def _round_times(follow_up: float) -> np.ndarray:
    """The times that people ask about. They depend on no row, and lie too far apart to tell anyone's time."""
    last_decade = np.floor(np.log10(follow_up or 1))
    decades = 10 ** np.arange(last_decade - _ROUND_DECADES + 1, last_decade + 1)
    return np.append(np.outer(decades, _ROUND_DIGITS), _CALENDAR_TIMES)


def as_plain_times(times: ArrayLike) -> np.ndarray:
    """As floats. A duration has a unit, which the training times did not state."""
    given = np.asarray(times)
    if given.dtype.kind in "mM" or any(isinstance(time, timedelta | date) for time in given.flat):
        raise ValueError(
            f"The time {given.flat[0]} is a duration or a date, and the model's times are plain numbers in a unit that "
            "it was not told. Give a number in that unit, as 364 is for 52 weeks if the training times were days."
        )
    return np.asarray(times, float)
