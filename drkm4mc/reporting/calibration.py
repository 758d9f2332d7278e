"""Plots of what happened against what was predicted. None draws a single row."""

from __future__ import annotations

from functools import singledispatch
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from drkm4mc.assessment.estimation.intervals import Units
from drkm4mc.assessment.estimation.metrics import LEVEL
from drkm4mc.assessment.measures.number_measures import INTERVAL_LEVEL, NumberPoints
from drkm4mc.assessment.measures.points import Points
from drkm4mc.assessment.measures.time_measures import TimePoints
from drkm4mc.assessment.results.result import Assessment
from drkm4mc.assessment.tasks.number_task import NumberTask
from drkm4mc.assessment.tasks.task import Task
from drkm4mc.outcomes.times.survival import times_of
from drkm4mc.reporting.axes import new_axes
from drkm4mc.reporting.curves import class_curves, kinds_of_points, require_follow_up, require_probabilities, titled
from drkm4mc.tables.handful import HANDFUL

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SMOOTHING_SPAN = 0.6  # of the rows, behind each point of the smooth curve, or less with many: noise against bias
_ROWS_PER_BIN = 20
_MOST_BINS = 10
_SMOOTHED_POINTS = 30
_RISK_GROUPS = 3


def _bins(predicted: np.ndarray, weights: np.ndarray, n_bins: int) -> np.ndarray:
    edges = np.quantile(predicted, np.arange(1, n_bins) / n_bins, weights=weights.clip(0), method="inverted_cdf")
    return np.searchsorted(edges, predicted)


def _bin_means(result: Assessment, predicted: np.ndarray, weights: np.ndarray, *others: np.ndarray) -> list[np.ndarray]:
    """Of the predictions and the `others`, in up to ten bins of equal size."""
    bins = _bins(predicted, weights, int(np.clip(result.rows // _ROWS_PER_BIN, 2, _MOST_BINS)))
    totals = np.bincount(bins, weights)
    filled = totals > 1e-9
    return [np.bincount(bins, weights * values)[filled] / totals[filled] for values in (predicted, *others)]


def smooth_calibration(predicted: np.ndarray, observed: np.ndarray, points: Points, units: Units) -> np.ndarray:
    """A local line through the outcomes: the places, the curve and its 95% half width; shape (3, n_places)."""
    is_known = points.weights > 0
    edge = np.clip(HANDFUL / is_known.sum(), 0.02, 0.5)
    span = SMOOTHING_SPAN * min(1, (1000 / is_known.sum()) ** 0.2)
    curve = []
    for place in np.unique(np.quantile(predicted[is_known], np.linspace(edge, 1 - edge, _SMOOTHED_POINTS))):
        offset = predicted - place
        reach = np.quantile(np.abs(offset[is_known]), span) * (1 + 1e-9) + 1e-300
        near = points.weights * (1 - np.minimum(np.abs(offset), reach) / reach) ** 2
        centred = offset - near @ offset / near.sum()
        by_slope = near * centred / max(near @ centred**2, 1e-12 * reach**2 * near.sum(), 1e-300)
        shares = near / near.sum() - by_slope * (near @ offset / near.sum())
        value = shares @ observed
        variance = units.variance(shares * (observed - value - offset * (by_slope @ observed)), points.subject)
        # Where no event was seen, the rows alone would show no doubt.
        variance = max(variance, shares**2 @ points.noise_variance(predicted))
        curve.append([place, value, units.quantile(LEVEL) * variance**0.5])
    return np.transpose(curve)


_Pair = tuple[Points, np.ndarray, np.ndarray, dict[str, Any]]


@singledispatch
def _pairs(task: Task, result: Assessment) -> list[_Pair]:
    """For each curve, the points, what was predicted, what happened, and the style."""
    require_probabilities(result)
    return [(own, own.probabilities[:, label], own.y == label, style) for own, label, style in class_curves(result)]


@_pairs.register(NumberTask)
def _pairs_of_numbers(task: NumberTask, result: Assessment) -> list[_Pair]:
    rates = [(points.as_rates, style) for points, style in kinds_of_points(result) if isinstance(points, NumberPoints)]
    return [(points, points.forecasts[:, 0], points.y, style) for points, style in rates]


def plot_calibration(result: Assessment, ax: Axes | None = None) -> Axes:
    """The mean outcome against the prediction, in up to ten bins, and as a smooth curve with its 95% band.

    For a time to an event it is the risk by the horizon, under inverse probability of censoring weights.

    Parameters
    ----------
    result : Assessment
        From `evaluate` or `validate`.
    ax : matplotlib Axes, optional

    Returns
    -------
    matplotlib Axes
    """
    pairs = _pairs(result.task, result)
    limits = result.task.limits
    is_bounded = np.isfinite(limits).all()
    is_smoothed = getattr(pairs[0][0], "positive", 0) is not None
    ax = new_axes(ax)
    for points, predicted, observed, style in pairs:
        means = np.clip(_bin_means(result, predicted, points.weights, observed), *limits)
        (line,) = ax.plot(*means, marker="o", markersize=4, **style)
        if is_smoothed:
            line.set_linestyle("none")
    if is_smoothed:
        points, predicted, observed, style = pairs[0]
        places, curve, half_width = smooth_calibration(predicted, observed, points, result.runs[0].cohort.units)
        ax.plot(places, curve.clip(*limits), color=style["color"])
        band = np.clip([curve - half_width, curve + half_width], *limits)
        ax.fill_between(places, *band, color=style["color"], alpha=0.15, linewidth=0)
    ends = [0 if is_bounded else min(ax.dataLim.x0, ax.dataLim.y0), max(ax.dataLim.x1, ax.dataLim.y1)]
    ax.plot(ends, ends, color="grey", linewidth=1, zorder=0)
    of_a_number = (
        ("predicted rate", "observed rate")
        if result.given.rows.outcome.exposure_column
        else ("prediction", "mean outcome")
    )
    predicted_label, observed_label = ("predicted probability", "observed share") if is_bounded else of_a_number
    ax.set(xlabel=predicted_label, ylabel=observed_label, title=titled("Calibration", result))
    ax.legend(loc="upper left")
    return ax


def plot_residuals(result: Assessment, ax: Axes | None = None) -> Axes:
    """For a number: the central 90% of the outcomes less their predictions, in bins, beside the model's intervals.

    Parameters
    ----------
    result : Assessment
        From `evaluate` or `validate`.
    ax : matplotlib Axes, optional

    Returns
    -------
    matplotlib Axes
    """
    points = result.predictions.as_given
    if not isinstance(points, NumberPoints):
        raise ValueError("This plot is for a numeric outcome alone. See plot_calibration.")
    mean = points.forecasts[:, 0]
    bins = _bins(mean, points.weights, int(np.clip(result.rows // (20 * HANDFUL), 1, _MOST_BINS)))
    tail = max((1 - INTERVAL_LEVEL) / 2, min(0.5, HANDFUL / result.rows))
    members = [bins == own for own in np.unique(bins)]
    centres = np.array([np.average(points.forecasts[own], axis=0, weights=points.weights[own]) for own in members])
    low, middle, high = np.transpose(
        [
            np.quantile(points.misses[own], [tail, 0.5, 1 - tail], weights=points.weights[own], method="inverted_cdf")
            for own in members
        ]
    )
    ax = new_axes(ax)
    ax.axhline(0, color="grey", linewidth=1)
    ax.errorbar(
        centres[:, 0], middle, [middle - low, high - middle], fmt="o", label=f"central {1 - 2 * tail:.0%} of the rows"
    )
    if centres.shape[1] > 1:
        band = (centres[:, 1:] - centres[:, :1]).T
        ax.fill_between(centres[:, 0], *band, alpha=0.15, label=f"mean {INTERVAL_LEVEL:.0%} interval")
    ax.set(xlabel="prediction", ylabel="outcome less prediction", title="Residuals")
    ax.legend(loc="upper left")
    return ax


def plot_risk_groups(result: Assessment, ax: Axes | None = None) -> Axes:
    """For a time to an event: the survival of each third of the rows by risk score, observed and predicted.

    With competing events it is the cumulative incidence.

    Parameters
    ----------
    result : Assessment
        From `evaluate` or `validate`.
    ax : matplotlib Axes, optional

    Returns
    -------
    matplotlib Axes
    """
    points = result.predictions.as_given
    if not isinstance(points, TimePoints):
        raise ValueError("This plot is for a time to an event alone. See plot_calibration.")
    require_follow_up(result)
    group = _bins(points.forecasts[:, 0], points.weights, _RISK_GROUPS)
    states = [points.states_at(time) for time in points.times]
    times = np.append(points.censoring.origin or 0, points.times)
    has_competing = bool(times_of(result.given.rows).coding.competing)

    def curve(risks: ArrayLike) -> np.ndarray:
        incidence = np.maximum.accumulate(np.append(0, risks)).clip(max=1)
        return incidence if has_competing else 1 - incidence

    ax = new_axes(ax)
    for number in np.unique(group):
        weights = points.weights * (group == number)
        observed = [weights @ own[1] / max(weights @ own.sum(axis=0), 1e-300) for own in states]
        ax.plot(times, curve(observed), color=f"C{number}", label=f"{('low', 'middle', 'high')[number]} risk")
        if points.forecasts.shape[1] > 1:
            weights = points.standing_for(slice(-1, None)) * (group == number)
            ax.plot(
                times, curve(weights @ points.forecasts[:, 1:] / max(weights.sum(), 1e-300)), ":", color=f"C{number}"
            )
    shown = "cumulative incidence" if has_competing else "free of the event"
    ax.set(xlabel="time", ylabel=shown, title="Risk groups (dotted: predicted)")
    ax.legend(loc="upper left" if has_competing else "lower left")
    return ax
