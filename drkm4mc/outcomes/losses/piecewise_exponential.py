"""The loss of a time to an event. Unlike the partial likelihood of a Cox model, it is a sum over rows.

It is also a sum over the causes, and a row adds to it only between its entry and its exit.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from drkm4mc.compiling import compiled
from drkm4mc.outcomes.losses.loss import Derivatives, Loss

TREND = 0.8  # the trends' unit: effects that change over time against noise. Part of the saved format
_LOSS_OVER_BRIER = 3.0


@compiled(nogil=True, error_model="numpy")
def _derivatives(
    values: np.ndarray, y: np.ndarray, edges: np.ndarray, places: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The fields of `Derivatives`. A constant makes an event's loss 0 at best, if the hazards are proportional."""
    loss = np.zeros(len(values))
    gradient, curvature = np.zeros(values.shape), np.zeros(values.shape)
    for row in range(len(values)):
        for cause in range(len(edges)):
            trend = len(edges) + cause
            at_entry, at_exit = y[row].at_entry[cause], y[row].at_exit[cause]
            for period, place in enumerate(places):
                at_risk = min(at_exit, edges[cause, period + 1]) - max(at_entry, edges[cause, period])
                has_event = y[row].cause == cause + 1 and y[row].period == period
                if at_risk <= 0 and not has_event:
                    continue
                log_ratio = min(values[row, cause] + place * values[row, trend], 30.0)
                expected = np.exp(log_ratio) * max(at_risk, 0.0)
                miss = expected - has_event
                loss[row] += miss
                gradient[row, cause] += miss
                gradient[row, trend] += miss * place
                curvature[row, cause] += expected
                curvature[row, trend] += expected * place**2
                if has_event:
                    loss[row] -= log_ratio + np.log(max(at_exit - at_entry, 1e-9))
    return loss, gradient, curvature


@dataclass(frozen=True, eq=False)
class PiecewiseExponential(Loss):
    """A cause's log hazard ratio is one function, plus a trend that grows with time. All the trends come last.

    `edges`, shape (n_causes, n_periods + 1), is each cause's baseline cumulative hazard where the periods meet. `y` is
    that of `TimeToEvent`.
    """

    edges: np.ndarray

    name = "piecewise exponential"
    least_noise = 0.3
    longest_step = 3.0

    @property
    def n_functions(self) -> int:
        return 2 * len(self.edges)

    @property
    def n_targets(self) -> int:
        return len(self.edges)

    @cached_property
    def places(self) -> np.ndarray:
        """What multiplies a trend in each period."""
        n_periods = self.edges.shape[1] - 1
        return TREND * (2 * np.arange(n_periods) + 1 - n_periods) / n_periods

    def derivatives(self, values: np.ndarray, y: np.ndarray) -> Derivatives:
        arrays = np.ascontiguousarray(values, float), np.ascontiguousarray(y)
        return Derivatives(*_derivatives(*arrays, self.edges, self.places))

    def _observed_and_expected(self, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's event and the baseline hazard that it ran, both of the shape (n_rows, n_causes)."""
        observed = (y["cause"][:, None] == 1 + np.arange(self.n_targets)) & (y["period"][:, None] >= 0)
        return observed, (y["at_exit"] - y["at_entry"])[:, : self.n_targets]

    def baseline(self, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
        observed, expected = self._observed_and_expected(y)
        return np.append(np.log((weight @ observed + 0.5) / (weight @ expected + 0.5)), np.zeros(self.n_targets))

    def as_targets(self, y: np.ndarray) -> np.ndarray:
        """The deviance residuals of a model without columns."""
        observed, expected = self._observed_and_expected(y)
        deviance = 2 * (expected - observed - observed * np.log(np.maximum(expected, 1e-9)))
        return np.sign(observed - expected) * np.sqrt(np.maximum(deviance, 0))

    def link_variance(self, target_variance: float, noise_share: float) -> float:
        """A row's information on its log hazard of a cause is its chance of that cause."""
        chance = -np.expm1(-self.edges[:, -1].sum()) / self.n_targets
        return 1 / (noise_share * max(chance, 0.05))

    def penalty_unit(self, criterion: float) -> float:
        return _LOSS_OVER_BRIER
