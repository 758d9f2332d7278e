"""Plots of an assessment. Each shows the rows as they stand and, if they have gaps, had they been complete."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from drkm4mc.assessment.intervals import score_interval
from drkm4mc.assessment.measures import Points
from drkm4mc.assessment.result import Assessment
from drkm4mc.reporting.axes import literal, new_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CURVE_POINTS = 200
_ROWS_PER_BIN = 20
_MOST_BINS = 10


def _curves(result: Assessment) -> Iterator[tuple[Points, int, dict[str, Any]]]:
    """The points, the place of a class among those sought, and the style of each curve."""
    kinds = [("rows as given", result.predictions.as_given, "-")]
    if result.complete_rows < result.rows:
        kinds.append(("had they been complete", result.predictions.if_complete, "--"))
    for number, (kind, points, line) in enumerate(kinds):
        for place, label in enumerate(points.sought):
            if result.positive is not None:
                yield points, place, {"label": kind, "color": f"C{number}", "linestyle": line}
            else:
                name = literal(result.confusion.index[label]) + (f", {kind}" if number else "")
                yield points, place, {"label": f" {name}", "color": f"C{label % 10}", "linestyle": line}


def _require_probabilities(result: Assessment) -> None:
    if "brier" not in result.metrics.index:
        raise ValueError("This plot needs probabilities, and the classifier gave none. Use one with predict_proba.")


def plot_roc(result: Assessment, ax: Axes | None = None) -> Axes:
    """The ROC curve; with more than two classes, of each against the rest.

    Parameters
    ----------
    result : Assessment
        From `evaluate` or `validate`.
    ax : matplotlib Axes, optional

    Returns
    -------
    matplotlib Axes
    """
    ax = new_axes(ax)
    ax.plot([0, 1], [0, 1], color="grey", linewidth=1)
    for points, place, style in _curves(result):
        ranking = points.rankings[place]
        area = ranking.auc(points.weights)
        if area is None:
            continue
        sensitivity, false_positives = (
            np.append(0, np.cumsum(own[::-1]) / own.sum()) for own in ranking.tallies(points.weights)
        )
        shown = np.unique(np.linspace(0, len(sensitivity) - 1, _CURVE_POINTS).round().astype(int))
        style["label"] += f" (AUC {min(area, 1):.3f})"
        ax.plot(false_positives[shown].clip(0, 1), sensitivity[shown].clip(0, 1), **style)
    ax.set(xlabel="1 - specificity", ylabel="sensitivity", title="ROC curve")
    if ax.get_legend_handles_labels()[0]:
        ax.legend(loc="lower right")
    return ax


def plot_calibration(result: Assessment, ax: Axes | None = None) -> Axes:
    """The share of outcomes against the predicted probability, in up to ten bins of equal size.

    Parameters
    ----------
    result : Assessment
        From `evaluate` or `validate`.
    ax : matplotlib Axes, optional

    Returns
    -------
    matplotlib Axes
    """
    _require_probabilities(result)
    ax = new_axes(ax)
    n_bins = int(np.clip(result.groups // _ROWS_PER_BIN, 2, _MOST_BINS))
    reach = 0.0
    for points, place, style in _curves(result):
        label = points.sought[place]
        risk = points.chances[:, label]
        edges = np.quantile(risk, np.arange(1, n_bins) / n_bins, weights=points.weights.clip(0), method="inverted_cdf")
        bins = np.searchsorted(edges, risk)
        totals = np.bincount(bins, points.weights)
        filled = totals > 1e-9
        predicted, observed = (
            (np.bincount(bins, points.weights * values)[filled] / totals[filled]).clip(0, 1)
            for values in (risk, points.y == label)
        )
        ax.plot(predicted, observed, marker="o", **style)
        reach = max(reach, predicted.max(), observed.max())
        if points is result.predictions.as_given and result.positive is not None:
            trials = result.groups * totals[filled] / totals.sum()
            bounds = np.array([score_interval(share, size, 1.96) for share, size in zip(observed, trials, strict=True)])
            ax.vlines(predicted, *bounds.T, color=style["color"], alpha=0.4)
    ax.plot([0, min(1, 1.1 * reach)], [0, min(1, 1.1 * reach)], color="grey", linewidth=1, zorder=0)
    ax.set(xlabel="predicted probability", ylabel="observed share", title="Calibration")
    ax.legend(loc="upper left")
    return ax


def plot_decision_curve(result: Assessment, ax: Axes | None = None) -> Axes:
    """The net benefit of acting on each row whose risk is above a threshold, beside acting on all or on none.

    At the threshold t it is (true positives - false positives · t/(1 - t)) / rows.

    Parameters
    ----------
    result : Assessment
        From `evaluate` or `validate`, with two classes.
    ax : matplotlib Axes, optional

    Returns
    -------
    matplotlib Axes
    """
    _require_probabilities(result)
    if result.positive is None:
        raise ValueError("A decision curve needs two classes. Merge the others into one.")
    ax = new_axes(ax)
    rows = result.predictions.as_given
    prevalence = np.average(rows.y == rows.positive, weights=rows.weights)
    thresholds = np.linspace(0, np.clip(8 * prevalence, 0.1, 0.95), 96)[1:]
    odds = thresholds / (1 - thresholds)
    for points, place, style in _curves(result):
        ranking = points.rankings[place]
        first_above = np.searchsorted(ranking.thresholds, thresholds)
        true, false = (np.append(np.cumsum(own[::-1])[::-1], 0)[first_above] for own in ranking.tallies(points.weights))
        ax.plot(thresholds, (true - odds * false) / points.weights.sum(), **style)
    ax.plot(thresholds, prevalence - odds * (1 - prevalence), color="grey", linewidth=1, label="act on all")
    ax.axhline(0, color="black", linewidth=1, label="act on none")
    top = max(prevalence, 0.01)
    ax.set(xlabel="threshold", ylabel="net benefit", title="Decision curve", ylim=(-0.2 * top, 1.1 * top))
    ax.legend()
    return ax
