"""The Cox model, with Efron's handling of ties, under signed weights.

The weighted sample enters both the events' terms and the risk sets, as in the augmented estimator of Qi, Wang and
Prentice (2005). A point's score is its score residual (Lin and Wei, 1989), whose weighted sum is the score.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from drkm4mc.inference.models.model import ByPoint, Equations, RegressionModel
from drkm4mc.outcomes.times.survival import times_of

LEAST_RISK_SET = 0.1  # of its positive points' weight. Late in the follow-up, negative weights could cancel all of it


class _Events(NamedTuple):
    """Each subject with the event has a *slot*. Tied ones share a time, and leave its risk set a fraction at a time.

    Attributes
    ----------
    first, last : ndarray of shape (n_points,)
        Each point is at risk at the events' distinct times from `first`, up to but not including `last`.
    time, fraction : ndarray of shape (n_slots,)
    changes, endings : sparse array of shape (n_times + 1, n_points)
        Where each point joins the risk set, as time runs back, and leaves it; and where it has the event.
    """

    first: np.ndarray
    last: np.ndarray
    time: np.ndarray
    fraction: np.ndarray
    changes: csr_array
    endings: csr_array


class _Slots(NamedTuple):
    """Each slot's `weight`, Breslow's step of the `hazard` there, and the `mean` design of those at risk."""

    weight: np.ndarray
    hazard: np.ndarray
    mean: np.ndarray


class CoxModel(RegressionModel):
    title = "Cox regression"
    ratio = "Hazard ratio"

    @property
    def intercept_names(self) -> list[str]:
        return []

    @property
    def notes(self) -> list[str]:
        notes = ["The hazards are taken to be proportional. Ties are handled by Efron's method."]
        if times_of(self).coding.competing:
            notes.append("The hazard ratios are cause-specific: they do not say how the cumulative incidence changes.")
        return notes

    def null_intercepts(self, weight: np.ndarray) -> np.ndarray:
        return np.empty(0)

    @cached_property
    def _events(self) -> _Events:
        ended = np.flatnonzero(self.y["event"])
        one_each = ended[np.unique(self.subject[ended], return_index=True)[1]]
        times, n_tied = np.unique(self.y["time"][one_each], return_counts=True)
        time = np.repeat(np.arange(len(times)), n_tied)
        fraction = (np.arange(len(time)) - (np.cumsum(n_tied) - n_tied)[time]) / n_tied[time]

        first, last = (np.searchsorted(times, self.y[end], "right") for end in ("entry", "time"))
        points, shape = np.arange(len(first)), (len(times) + 1, len(first))
        changes = csr_array((np.repeat([1.0, -1.0], len(first)), (np.append(last, first), np.tile(points, 2))), shape)
        endings = csr_array((np.ones(len(ended)), (last[ended] - 1, ended)), shape)
        return _Events(first, last, time, fraction, changes, endings)

    def _sums_at_risk(self, values: np.ndarray) -> np.ndarray:
        """From shape (n_points, n) to (n_slots, n)."""
        events = self._events
        at_risk = np.cumsum((events.changes @ values)[::-1], axis=0)[::-1][1:]
        return at_risk[events.time] - events.fraction[:, None] * (events.endings @ values)[events.time]

    def _slots(self, relative_hazard: np.ndarray, weight: np.ndarray) -> _Slots:
        events = self._events
        moments = relative_hazard[:, None] * np.column_stack([np.ones(len(weight)), self.design])
        sums = self._sums_at_risk(weight[:, None] * moments)
        if weight.min() < 0:
            positive = self._sums_at_risk(np.maximum(weight, 0)[:, None] * moments)
            sums += np.maximum(LEAST_RISK_SET - sums[:, :1] / positive[:, :1], 0) * positive
        slot_weight = (events.endings @ weight)[events.time] / np.bincount(events.time)[events.time]
        return _Slots(slot_weight, slot_weight / sums[:, 0], sums[:, 1:] / sums[:, :1])

    def _while_at_risk(self, steps: np.ndarray) -> np.ndarray:
        """Each point's sum of the slots' `steps`, from shape (n_slots, n) to (n_points, n)."""
        events = self._events
        starts = np.flatnonzero(events.fraction == 0)
        cumulative = np.pad(np.cumsum(np.add.reduceat(steps, starts), axis=0), [(1, 0), (0, 0)])
        spared = np.add.reduceat(events.fraction[:, None] * steps, starts)
        return events.changes.T @ cumulative - events.endings[:-1].T @ spared

    def equations(self, coefficients: np.ndarray, weight: np.ndarray) -> Equations:
        relative_hazard = np.exp(self.design @ coefficients)
        slots = self._slots(relative_hazard, weight)
        expected = relative_hazard * self._while_at_risk(slots.hazard[:, None])[:, 0]
        score = (weight * self.y["event"]) @ self.design - slots.weight @ slots.mean
        information = (self.design.T * (weight * expected)) @ self.design - (slots.mean.T * slots.weight) @ slots.mean
        return Equations(score, information)

    def by_point(self, coefficients: np.ndarray, weight: np.ndarray) -> ByPoint:
        events = self._events
        relative_hazard = np.exp(self.design @ coefficients)
        slots = self._slots(relative_hazard, weight)
        expected = relative_hazard * self._while_at_risk(slots.hazard[:, None])[:, 0]
        mean_by_time = np.add.reduceat(slots.mean, np.flatnonzero(events.fraction == 0))
        mean_by_time /= np.bincount(events.time)[:, None]
        scores = (self.y["event"] - expected)[:, None] * self.design - events.endings[:-1].T @ mean_by_time
        scores += relative_hazard[:, None] * self._while_at_risk(slots.hazard[:, None] * slots.mean)
        return ByPoint(scores, expected)
