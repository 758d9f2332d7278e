"""The median and the restricted mean of the time until any cause, from hazards that are constant between knots."""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import exprel

from drkm4mc.outcomes.times.baseline_hazard import BaselineHazard


class Spans(NamedTuple):
    """For each row and each span up to a knot: its `start`, its `length`, and the `hazard` that the row runs in it."""

    start: np.ndarray
    length: np.ndarray
    hazard: np.ndarray

    @classmethod
    def of(
        cls, baseline: BaselineHazard, edges: np.ndarray, ratios: np.ndarray, given: np.ndarray, horizon: np.ndarray
    ) -> Self:
        """Between each row's `given` time and its `horizon`. `ratios` has the shape (n_rows, n_causes, n_periods)."""
        period = (np.searchsorted(edges, baseline.cumulative) - 1).clip(0, ratios.shape[2] - 1)
        rises = np.diff(baseline.cumulative, prepend=0)[:, None] * baseline.shares
        whole_hazard = np.einsum("ikj,jk->ij", ratios[:, :, period], rises)
        ends = baseline.knots
        starts = np.append(ends[0], ends[:-1])  # the first span is an instant, for any events at time 0
        start = given[:, None].clip(starts, ends)
        length = horizon[:, None].clip(starts, ends) - start
        share = np.column_stack([given <= ends[0], length[:, 1:] / np.diff(ends)])
        return cls(start, length, whole_hazard * share)

    @property
    def hazard_before(self) -> np.ndarray:
        return np.cumsum(self.hazard, axis=1) - self.hazard

    def restricted_mean(self) -> np.ndarray:
        """The area under each row's survival curve."""
        return np.sum(np.exp(-self.hazard_before) * self.length * exprel(-self.hazard), axis=1)

    def median(self) -> np.ndarray:
        """Infinite for a row whose survival stays above one half."""
        left = np.log(2) - self.hazard_before
        is_reached = left <= self.hazard
        place = np.arange(len(left)), is_reached.argmax(axis=1)
        median = self.start[place] + self.length[place] * left[place] / np.maximum(self.hazard[place], left[place])
        return np.where(is_reached.any(axis=1), np.maximum(median, 0), np.inf)
