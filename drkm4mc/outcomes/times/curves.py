"""Survival and cumulative incidence under cause-specific hazards (Prentice and others, 1978).

A row's hazard of a cause is the baseline's, times its ratio for that cause and period. Its survival is S = exp(−Σₖ Hₖ),
and the cumulative incidence of cause k is ∫ S dHₖ. Both have closed forms over a *stretch*, in which the causes'
shares of the baseline hazard are constant. The *clock* is the baseline's cumulative hazard of all the causes.

`ratios` always has the shape (n_rows, n_causes, n_periods).
"""

from typing import NamedTuple, Self

import numpy as np

from drkm4mc.compiling import compiled
from drkm4mc.outcomes.times.baseline_hazard import BaselineHazard

_MOST_PASSES = 50
_TOLERANCE = 1e-8


class Stretches(NamedTuple):
    """Shapes: `bounds` on the clock (n_stretches + 1,), `shares` (n_stretches, n_causes), `period` (n_stretches,)."""

    bounds: np.ndarray
    shares: np.ndarray
    period: np.ndarray

    @classmethod
    def of(cls, hazard: BaselineHazard, edges: np.ndarray) -> Self:
        """`edges` are those of the periods, on the clock."""
        has_new_shares = np.diff(hazard.shares, axis=0).any(axis=1)
        bounds = np.union1d(edges, hazard.cumulative[:-1][has_new_shares])
        knot = np.searchsorted(hazard.cumulative, bounds[1:]).clip(max=len(hazard.knots) - 1)
        return cls(bounds, hazard.shares[knot], np.searchsorted(edges, bounds[1:]) - 1)


@compiled(nogil=True, error_model="numpy")
def state_probabilities(ratios: np.ndarray, stretches: Stretches, start: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """Survival and then each cause's incidence, shape (n_rows, 1 + n_causes, n_stops), given survival to the `start`.

    `start`, shape (n_rows,), and each row's rising `stops`, shape (n_rows, n_stops), are on the clock.
    """
    bounds, shares, period = stretches
    n_rows, n_causes, _ = ratios.shape
    states = np.empty((n_rows, 1 + n_causes, stops.shape[1]))
    incidence, rates = np.empty(n_causes), np.empty(n_causes)
    for row in range(n_rows):
        survival, stop = 1.0, 0
        incidence[:] = 0
        for stretch in range(len(period)):
            for cause in range(n_causes):
                rates[cause] = ratios[row, cause, period[stretch]] * shares[stretch, cause]
            total_rate = rates.sum()
            first, last = max(start[row], bounds[stretch]), bounds[stretch + 1]
            while stop < stops.shape[1] and (stops[row, stop] <= last or stretch == len(period) - 1):
                hazard = total_rate * max(stops[row, stop] - first, 0.0)
                states[row, 0, stop] = survival * np.exp(-hazard)
                ended = -survival * np.expm1(-hazard) / total_rate
                for cause in range(n_causes):
                    states[row, 1 + cause, stop] = min(incidence[cause] + ended * rates[cause], 1.0)
                stop += 1
            if stop == stops.shape[1]:
                break
            hazard = total_rate * max(last - first, 0.0)
            ended = -survival * np.expm1(-hazard) / total_rate
            for cause in range(n_causes):
                incidence[cause] += ended * rates[cause]
            survival *= np.exp(-hazard)
    return states


@compiled(nogil=True, error_model="numpy")
def _fill_endings(endings: np.ndarray, ratios: np.ndarray, bounds: np.ndarray, shares: np.ndarray) -> None:
    """The chance that each cause ends one row's follow-up within one period's stretches, if it reaches them."""
    endings[:] = 0
    survival = 1.0
    for stretch in range(len(shares)):
        total_rate = 0.0
        for cause in range(len(ratios)):
            total_rate += ratios[cause] * shares[stretch, cause]
        ended = -survival * np.expm1(-total_rate * (bounds[stretch + 1] - bounds[stretch]))
        for cause in range(len(ratios)):
            endings[cause] += ended * ratios[cause] * shares[stretch, cause] / total_rate
        survival -= ended


@compiled(nogil=True, error_model="numpy")
def endings_by_period(ratios: np.ndarray, stretches: Stretches) -> np.ndarray:
    """The chance of each cause within each period, for a row that reaches that period. In the shape of `ratios`."""
    bounds, shares, period = stretches
    endings = np.empty(ratios.shape)
    for own in range(ratios.shape[2]):
        first, last = np.searchsorted(period, own), np.searchsorted(period, own + 1)
        for row in range(len(ratios)):
            _fill_endings(endings[row, :, own], ratios[row, :, own], bounds[first : last + 1], shares[first:last])
    return endings


@compiled(nogil=True, error_model="numpy")
def ratios_that_give(hazard: np.ndarray, mix: np.ndarray, stretches: Stretches, baseline: np.ndarray) -> np.ndarray:
    """The ratios under which each period has this `hazard` of all the causes, and this `mix` of their events.

    The shapes are (n_rows, n_periods) and that of the ratios. `baseline`, shape (n_causes, n_periods), is each cause's
    baseline hazard in each period. A cause that comes early in a period takes more than its share of the hazard's
    events, so the ratios are found by proportional fitting.
    """
    bounds, shares, period = stretches
    ratios, endings = np.empty(mix.shape), np.empty(mix.shape[1])
    for own in range(mix.shape[2]):
        first, last = np.searchsorted(period, own), np.searchsorted(period, own + 1)
        for row in range(len(mix)):
            found, wanted = ratios[row, :, own], mix[row, :, own]
            for cause in range(len(found)):
                found[cause] = hazard[row, own] * wanted[cause] / baseline[cause, own]
            for _ in range(_MOST_PASSES if len(found) > 1 else 0):
                _fill_endings(endings, found, bounds[first : last + 1], shares[first:last])
                ended, total_hazard, largest_miss = endings.sum(), 0.0, 0.0
                for cause in range(len(found)):
                    factor = wanted[cause] * ended / endings[cause]
                    found[cause] *= factor
                    total_hazard += found[cause] * baseline[cause, own]
                    largest_miss = max(largest_miss, abs(factor - 1))
                found *= hazard[row, own] / total_hazard
                if largest_miss < _TOLERANCE:
                    break
    return ratios
