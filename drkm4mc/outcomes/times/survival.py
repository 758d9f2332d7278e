"""A right-censored time to an event, with any competing events and delayed entry: a piecewise exponential model."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from drkm4mc.outcomes.log_odds import material_risk
from drkm4mc.outcomes.losses.piecewise_exponential import PiecewiseExponential
from drkm4mc.outcomes.outcome import Outcome
from drkm4mc.outcomes.recalibration import Recalibration
from drkm4mc.outcomes.times.baseline_hazard import BaselineHazard
from drkm4mc.outcomes.times.causes import Causes
from drkm4mc.outcomes.times.censored import FULL_FIELDS, as_censored, coded, coding_of, in_full
from drkm4mc.outcomes.times.curves import Stretches, endings_by_period, ratios_that_give, state_probabilities
from drkm4mc.outcomes.times.event_coding import EventCoding
from drkm4mc.tables.handful import least_rows
from drkm4mc.tables.people import People

PERIODS = (1, 10)  # in each of which a row's hazard is one multiple of the baseline: detail against time
EVENTS_PER_PERIOD = 25  # sets their number within those
OFFSET_PRIOR_EVENTS = 30.0  # towards the offset common to all periods: a wrong baseline against noise
_LOG_HAZARD_RANGE = (-30.0, 12.0)


@dataclass(frozen=True, eq=False)
class TimeToEvent(Outcome):
    """A row's hazard of each cause is that of the baseline, times a ratio in each period.

    `y` has the fields of `in_full`, with each row's `state` and `cause` as in `Causes`. `at_entry` and `at_exit` are
    each cause's baseline cumulative hazard then, and `period` is that of the row's event, or -1 if the baseline did not
    see one. The outputs are the log ratios, by cause and then by period. A distribution is the chance of each cause in
    each period, and then that of none.

    Attributes
    ----------
    edges : ndarray of shape (n_periods + 1,)
        The baseline's cumulative hazard where the periods meet, from 0.
    causes : Causes
        With the coding of the training rows.
    """

    hazard: BaselineHazard
    edges: np.ndarray
    causes: Causes

    kind = "survival"
    moved = "risk by {:.2f}"

    def __post_init__(self) -> None:
        """Compiled code trusts these."""
        if self.edges.ndim != 1 or len(self.edges) < 2 or not (np.diff(self.edges) > 0).all():
            raise ValueError("The periods' edges must rise.")
        if self.hazard.shares.shape != (len(self.hazard.knots), len(self.causes)):
            raise ValueError("The baseline must have a share for each knot and cause.")

    @classmethod
    def find(cls, labels: np.ndarray, weight: np.ndarray, people: People) -> tuple[Self, np.ndarray]:
        """The outcome of some rows, and those rows' `y`."""
        given = as_censored(labels)
        rows = in_full(given)
        causes, state = Causes.find(replace(coding_of(given), is_stated=True), rows["cause"].astype(int), people)
        rows["cause"] = causes.of_state[state]
        hazard = BaselineHazard.fit(rows, weight, people, len(causes))
        if people.are_few(rows["event"]) or not rows["event"][rows["time"] <= hazard.follow_up].any():
            raise ValueError(
                f"Only {people.count(rows['event'])} of the {people.described} have the event, which is too few to "
                "learn from. Check how it is coded, or supply more rows."
            )
        event_times = rows["time"][rows["cause"] > 0]
        n_periods = int(np.clip(len(event_times) // EVENTS_PER_PERIOD, *PERIODS))
        at_events = np.quantile(hazard(event_times), np.arange(1, n_periods) / n_periods)
        at_knots = hazard.cumulative[np.searchsorted(hazard.cumulative, at_events)]  # so that no edge is a row's time
        outcome = cls(hazard, np.unique([0, *at_knots, hazard.cumulative[-1]]), causes)
        return outcome, outcome._encoded(rows, state)

    @property
    def coding(self) -> EventCoding:
        return self.causes.coding

    @cached_property
    def _edges_by_cause(self) -> np.ndarray:
        """Shape (n_causes, n_periods + 1)."""
        return np.ascontiguousarray(self.hazard.by_cause(self.edges).T)

    @cached_property
    def _stretches(self) -> Stretches:
        return Stretches.of(self.hazard, self.edges)

    @cached_property
    def loss(self) -> PiecewiseExponential:
        return PiecewiseExponential(self._edges_by_cause[: self.causes.n_learnt])

    def encode(self, labels: np.ndarray) -> np.ndarray:
        """Their states must be those of this coding, as `as_remembered` makes them."""
        rows = in_full(as_censored(labels))
        return self._encoded(rows, rows["cause"])

    def _encoded(self, rows: np.ndarray, state: np.ndarray) -> np.ndarray:
        by_cause = [(name, float, (len(self.causes),)) for name in ("at_entry", "at_exit")]
        y = np.zeros(
            len(rows), np.dtype([*by_cause, *FULL_FIELDS, ("state", np.int8), ("period", np.int8)], align=True)
        )
        y["event"], y["time"], y["entry"] = rows["event"], rows["time"], rows["entry"]
        y["state"], y["cause"] = state, self.causes.of_state[state]
        until_exit = self.hazard.until_exit(y)
        y["at_exit"] = self.hazard.by_cause(until_exit)
        y["at_entry"] = self.hazard.by_cause(np.minimum(self.hazard.before_entry(y["entry"]), until_exit))
        is_seen = (y["cause"] > 0) & (y["time"] <= self.hazard.follow_up) & (until_exit > 0)
        y["period"] = np.where(is_seen, np.searchsorted(self.edges[1:-1], until_exit), -1)
        return y

    def decode(self, y: np.ndarray) -> np.ndarray:
        has_entry = self.coding.has_entry or (y["entry"] > 0).any()
        return coded(y["time"], y["state"], self.coding, np.maximum(y["entry"], 0) if has_entry else None)

    def decode_for_a_peer(self, y: np.ndarray) -> np.ndarray:
        """scikit-survival's form, which has one cause and no entry."""
        if (y["entry"] > 0).any():
            raise ValueError(
                "Another library's estimator cannot be given the times of entry. Fit it yourself, on other rows, and "
                "pass it or its risks to versus."
            )
        if self.coding.competing:
            warnings.warn(
                "Another library's estimator cannot be given competing events, so it is fitted with them as censored. "
                "Its curves then overstate the risk, and it is judged against the cumulative incidence all the same.",
                stacklevel=2,
            )
        return coded(y["time"], y["event"], replace(self.coding, competing=()))

    def describe(self, y: np.ndarray, weight: np.ndarray) -> str:
        def counted(is_marked: np.ndarray, what: str) -> str:
            return f"{is_marked.sum():,} {what} ({np.average(is_marked, weights=weight):.1%})"

        competing = f", {counted(y['cause'] > 1, 'competing events')}" if self.coding.competing else ""
        unit = " from each visit" if self.coding.start_column else ""
        return f"time to an event{unit}: {counted(y['event'], 'events')}{competing}, and the other rows censored"

    @property
    def notes(self) -> list[str]:
        notes = ["A risk is the cumulative incidence, which allows for the competing events."] * (len(self.causes) > 1)
        if self.hazard.origin:
            notes.append(f"The first rows entered at {self.hazard.origin:g}, so risks are given survival until then.")
        return notes + self.causes.notes

    def shortage(self, y: np.ndarray, is_complete: np.ndarray) -> str | None:
        n_events = np.bincount(y["cause"][is_complete], minlength=self.n_strata)[1 : 1 + self.causes.n_learnt]
        if is_complete.all() or n_events.min() >= max(2, least_rows(len(y))):
            return None
        which = f" {self.causes.names[n_events.argmin()]!r}" if len(self.causes) > 1 else ""
        return f"only {n_events.min()} are complete and have the event{which}"

    @property
    def n_strata(self) -> int:
        return 1 + len(self.causes)

    def strata(self, y: np.ndarray) -> np.ndarray:
        return y["cause"].astype(int)

    @property
    def stratum_names(self) -> list[str]:
        return ["censored", "with the event", *(f"cause {name}" for name in self.causes.names[1:])]

    def as_covariates(self, y: np.ndarray) -> np.ndarray:
        """With the cause as the stratum, each cause's cumulative hazard is what an imputer needs.

        See White and Royston (2009) and, for competing risks, Bonneville and others (2022).
        """
        at_entry = [y["at_entry"].sum(axis=1)] if self.coding.has_entry else []
        return np.column_stack([y["at_exit"] - y["at_entry"], *at_entry])

    def as_predictors(self, y: np.ndarray) -> np.ndarray:
        origin = self.hazard.origin
        moments = np.array([y["time"], *([y["entry"]] if self.coding.has_entry else [])]).T
        by_time = ((moments - origin) / (self.hazard.follow_up - origin)).clip(0, 1)
        by_hazard = (y["at_exit"] - y["at_entry"]).sum(axis=1) / self.edges[-1]
        has_cause = y["cause"][:, None] == np.arange(1, self.n_strata)
        return np.column_stack([2 * has_cause - 1, 3 * by_hazard - 1.5, 3 * by_time - 1.5])

    def outputs(self, values: np.ndarray) -> np.ndarray:
        levels, trends = np.hsplit(values[:, :, None], 2)
        outputs = np.zeros((len(values), len(self.causes), len(self.edges) - 1))
        outputs[:, : self.causes.n_learnt] = levels + trends * self.loss.places
        return outputs.reshape(len(values), len(self.offset)).clip(*_LOG_HAZARD_RANGE)

    @property
    def offset(self) -> np.ndarray:
        return np.zeros(len(self.causes) * (len(self.edges) - 1))

    def ratios(self, outputs: np.ndarray) -> np.ndarray:
        """Shape (n_rows, n_causes, n_periods)."""
        return np.exp(outputs, order="C").reshape(len(outputs), len(self.causes), len(self.edges) - 1)

    def distribution(self, outputs: np.ndarray) -> np.ndarray:
        ratios = self.ratios(outputs)
        hazard = np.einsum("ikp,kp->ip", ratios, np.diff(self._edges_by_cause))
        survival = np.exp(-np.cumsum(np.pad(hazard, [(0, 0), (1, 0)]), axis=1))
        endings = survival[:, None, :-1] * endings_by_period(ratios, self._stretches)
        return np.column_stack([endings.reshape(outputs.shape), survival[:, -1]])

    def link(self, distribution: np.ndarray) -> np.ndarray:
        endings = np.maximum(distribution[:, :-1], 1e-300).reshape(-1, len(self.causes), len(self.edges) - 1)
        ended = endings.sum(axis=1)
        survival = np.cumsum(np.column_stack([distribution[:, -1], ended[:, :0:-1]]), axis=1)[:, ::-1]
        hazard = np.maximum(np.log1p(ended / np.maximum(survival, 1e-300)), 1e-100)
        mix = np.maximum(endings / ended[:, None], 1e-100)
        ratios = ratios_that_give(np.ascontiguousarray(hazard), mix, self._stretches, np.diff(self._edges_by_cause))
        return np.log(ratios).reshape(len(ratios), len(self.offset)).clip(*_LOG_HAZARD_RANGE)

    def _risk_scores(self, outputs: np.ndarray) -> np.ndarray:
        """The mean of each cause's risks by the periods' ends, shape (n_rows, n_causes)."""
        endings = self.distribution(outputs)[:, :-1].reshape(-1, len(self.causes), len(self.edges) - 1)
        return np.cumsum(endings, axis=2).mean(axis=2).clip(max=1)

    def predict(self, outputs: np.ndarray) -> np.ndarray:
        return self._risk_scores(outputs)[:, 0]

    def states(self, outputs: np.ndarray, times: np.ndarray, given: np.ndarray | float = 0.0) -> np.ndarray:
        """Survival and then each cause's incidence, shape (n_rows, 1 + n_causes, n_times).

        The rising `times` have the shape (n_times,) or (n_rows, n_times). Each row is known to reach its `given` time.
        """
        stops = np.broadcast_to(self.hazard(times), (len(outputs), times.shape[-1]))
        start = self.hazard.before_entry(np.broadcast_to(given, len(outputs)))
        return state_probabilities(self.ratios(outputs), self._stretches, start, np.array(stops, order="C"))

    def baseline_error(self, y: np.ndarray, weight: np.ndarray) -> float:
        """A constant's concordance."""
        return 0.5

    @cached_property
    def _material_distances(self) -> np.ndarray:
        """Shape (n_causes,)."""
        return np.array([material_risk(risk) for risk in self._risk_scores(self.offset[None])[0].tolist()])

    def distance(self, values: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Of the cause whose risk moves most for its size, on the scale of the event of interest."""
        moves = np.abs(self._risk_scores(self.outputs(values)) - self._risk_scores(self.outputs(others)))
        return (moves / self._material_distances).max(axis=1) * self._material_distances[0]

    def material_distance(self, y: np.ndarray, weight: np.ndarray) -> float:
        return float(self._material_distances[0])

    def updated(self, outputs: np.ndarray, update: Recalibration) -> np.ndarray:
        return update(outputs).clip(*_LOG_HAZARD_RANGE)

    def observed_and_expected(self, outputs: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's events, and the hazard that it ran, both of the shape (n_rows, n_causes, n_periods)."""
        starts, ends = self._edges_by_cause[:, :-1], self._edges_by_cause[:, 1:]
        at_risk = np.minimum(y["at_exit"][..., None], ends) - np.maximum(y["at_entry"][..., None], starts)
        has_cause = y["cause"][:, None] == np.arange(1, self.n_strata)
        in_period = y["period"][:, None] == np.arange(starts.shape[1])
        return has_cause[:, :, None] & in_period[:, None], self.ratios(outputs) * np.maximum(at_risk, 0)

    def fit_offsets(self, outputs: np.ndarray, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
        by_row = self.observed_and_expected(outputs, y)
        observed, expected = (np.maximum(np.tensordot(weight, own, 1), 0) for own in by_row)  # weights may be signed
        n_events = np.maximum(observed.sum(axis=1, keepdims=True), 0.5)

        def level(expected: np.ndarray) -> np.ndarray:
            return n_events / np.maximum(expected.sum(axis=1, keepdims=True), 1e-300)

        ratios = (observed + OFFSET_PRIOR_EVENTS) / (level(expected) * expected + OFFSET_PRIOR_EVENTS)
        return np.log(ratios * level(ratios * expected)).ravel()


def times_of(holder: Any) -> TimeToEvent:
    """The outcome of a model, for what takes a time to an event alone."""
    assert isinstance(holder.outcome, TimeToEvent)
    return holder.outcome
