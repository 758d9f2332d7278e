"""The loss of a time to an event. Unlike the partial likelihood of a Cox model, it is a sum over rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from drkm4mc.compiling import compiled
from drkm4mc.outcomes.losses.loss import Derivatives, Loss

TREND = 0.8  # the second function's unit: effects that change over time against noise. Part of the saved format
_LOSS_OVER_BRIER = 3.0


@compiled(nogil=True, error_model="numpy")
def _derivatives(
    values: np.ndarray, event: np.ndarray, exposure: np.ndarray, edges: np.ndarray, places: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The fields of `Derivatives`. A constant makes an event's loss 0 at best, if the hazards are proportional."""
    loss = np.zeros(len(values))
    gradient, curvature = np.zeros((len(values), 2)), np.zeros((len(values), 2))
    for row in range(len(values)):
        for period, place in enumerate(places):
            log_ratio = min(values[row, 0] + place * values[row, 1], 30.0)
            expected = np.exp(log_ratio) * (min(exposure[row], edges[period + 1]) - edges[period])
            is_last = exposure[row] <= edges[period + 1] or period == len(places) - 1
            miss = expected - (is_last and event[row])
            loss[row] += miss
            gradient[row, 0] += miss
            gradient[row, 1] += miss * place
            curvature[row, 0] += expected
            curvature[row, 1] += expected * place**2
            if is_last:
                loss[row] -= event[row] * (log_ratio + np.log(max(exposure[row], 1e-9)))
                break
    return loss, gradient, curvature


@dataclass(frozen=True, eq=False)
class PiecewiseExponential(Loss):
    """The log hazard ratio is one function, plus a second that grows with time. `edges` are those of `TimeToEvent`."""

    edges: np.ndarray

    name = "piecewise exponential"
    least_noise = 0.3
    longest_step = 3.0
    n_functions = 2
    n_targets = 1

    @cached_property
    def places(self) -> np.ndarray:
        """What multiplies the second function in each period."""
        n_periods = len(self.edges) - 1
        return TREND * (2 * np.arange(n_periods) + 1 - n_periods) / n_periods

    def derivatives(self, values: np.ndarray, y: np.ndarray) -> Derivatives:
        event, exposure = (np.ascontiguousarray(y[name]) for name in ("event", "exposure"))
        return Derivatives(*_derivatives(np.ascontiguousarray(values, float), event, exposure, self.edges, self.places))

    def baseline(self, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
        return np.array([np.log((weight @ y["event"] + 0.5) / (weight @ y["exposure"] + 0.5)), 0])

    def as_targets(self, y: np.ndarray) -> np.ndarray:
        """The deviance residuals of a model without columns."""
        loss, gradient, _ = self.derivatives(np.zeros((len(y), 2)), y)
        return -np.sign(gradient[:, :1]) * np.sqrt(2 * np.maximum(loss, 0))[:, None]

    def link_variance(self, target_variance: float, noise_share: float) -> float:
        """A row's information on its log hazard is its chance of the event."""
        return 1 / (noise_share * max(-np.expm1(-self.edges[-1]), 0.05))

    def penalty_unit(self, criterion: float) -> float:
        return _LOSS_OVER_BRIER
