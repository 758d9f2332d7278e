"""The Kaplan–Meier and Aalen–Johansen estimates, in a form that holds no one's time."""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from drkm4mc.outcomes.times.risk_sets import aalen_johansen, kaplan_meier
from drkm4mc.tables.people import People

HAZARD_KNOTS = 100  # at most, besides the steps: the curve's detail against a model's size
UNSEEN_EVENTS = 0.25  # for a stretch of time without any: a risk of exactly 0 against the exact curve
_ROUND_DIGITS = (1, 1.5, 2, 3, 4, 5, 6, 7, 8, 9)
_CALENDAR_TIMES = (12, 24, 36, 120, 180, 240, 365, 730, 1095, 1825, 3650)  # years in months and in days
_ROUND_DECADES = 4
_INSTANT = 1e-9  # of the follow-up: the width of a step


@dataclass(frozen=True)
class BaselineHazard:
    """Minus the log of the Kaplan–Meier estimate, exact at some `knots` and straight between them.

    A time at which more than a handful of people had an event gets a step. Every other knot is a round time, or the
    mean of several people's times. The curve starts at the `origin`, which is 0 unless the rows entered later.

    Attributes
    ----------
    knots, cumulative : ndarray of shape (n_knots,)
    shares : ndarray of shape (n_knots, n_causes)
        Each cause's share of the rise up to each knot. They give the Aalen–Johansen estimate at the knots.
    """

    knots: np.ndarray
    cumulative: np.ndarray
    shares: np.ndarray

    @classmethod
    def fit(cls, y: np.ndarray, weight: np.ndarray, people: People, n_causes: int) -> Self:
        handful = max(1, people.least)
        last_times = np.sort(people.largest(y["time"]))[-handful:]
        follow_up = last_times[0] + (last_times - last_times[0]).mean()
        last_events = people.largest(np.where(y["cause"] > 0, y["time"], np.nan))  # one for each person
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
        if origin := origin_of(y, people):
            knots = np.append(origin, knots[knots > origin])
            y = since(y, origin)

        survival = kaplan_meier(y, weight)
        at_knots = survival.at(knots)
        least = at_knots[at_knots > 1e-12].min(initial=1) / (1 + block)  # where the curve falls to 0
        unseen = UNSEEN_EVENTS / len(y)
        cumulative = _rising_throughout(knots, -np.log(np.maximum(at_knots, least)), unseen)
        incidence = [aalen_johansen(y, weight, cause, survival).at(knots) for cause in range(1, n_causes + 1)]
        rises = np.diff(np.column_stack(incidence), axis=0, prepend=0) + unseen / len(knots)
        return cls(knots, cumulative, rises / rises.sum(axis=1, keepdims=True))

    @property
    def origin(self) -> float:
        return max(0.0, float(self.knots[0]))

    @property
    def follow_up(self) -> float:
        return float(self.knots[-1])

    def __call__(self, times: np.ndarray) -> np.ndarray:
        return np.interp(times, self.knots, self.cumulative)

    def before_entry(self, entry: np.ndarray) -> np.ndarray:
        """The hazard that rows did not run. One that enters at 0 is at risk of an event at 0."""
        return np.where(entry > 0, self(entry), 0.0)

    def by_cause(self, cumulative: np.ndarray) -> np.ndarray:
        """Each cause's part in some values of the cumulative hazard, shape (n_values, n_causes)."""
        at_knots = np.append(0, self.cumulative)
        rises = np.diff(at_knots)[:, None] * self.shares
        return np.column_stack([np.interp(cumulative, at_knots, np.append(0, np.cumsum(own))) for own in rises.T])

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
        if self.origin and asked.max() <= self.origin:
            raise ValueError(
                f"The time {asked.max():g} is before the follow-up: the training rows entered from {self.origin:g} on. "
                "Ask for a time on their scale, such as the age reached, and not for the time since entry."
            )
        return asked

    def until_exit(self, y: np.ndarray) -> np.ndarray:
        """The hazard up to each row's time. An event in a step ran only a part of it, whose mean is known."""
        whole = self(y["time"])
        step = np.maximum(whole - self(y["time"] - 2 * _INSTANT * (self.follow_up or 1)), 1e-300)
        spared = step - (1 - step / np.expm1(step))
        return np.maximum(whole - (y["cause"] > 0) * spared, 0)


def origin_of(y: np.ndarray, people: People) -> float:
    """When a handful of people had entered, rounded down to a hundredth or a thousandth of the follow-up."""
    first = float(np.sort(-people.largest(-np.maximum(y["entry"], 0)))[: max(1, people.least)][-1])
    if first == 0:
        return 0.0
    digits = 2 - int(np.floor(np.log10(y["time"].max() - first)))
    return round(np.floor(first * 10.0**digits + 1e-9) / 10.0**digits, digits)


def since(y: np.ndarray, origin: float) -> np.ndarray:
    """The rows' follow-up after the `origin`. One that ended before is never at risk."""
    y = y.copy()
    y["cause"][y["time"] <= origin] = 0
    y["event"] = y["cause"] == 1
    y["entry"], y["time"] = np.maximum(y["entry"], origin), np.maximum(y["time"], origin)
    return y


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
