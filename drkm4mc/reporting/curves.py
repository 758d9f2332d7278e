"""Plots of an assessment. Each shows the rows as they stand and, if they have gaps, had they been complete."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from drkm4mc.assessment.intervals import score_interval
from drkm4mc.assessment.measures import area_of
from drkm4mc.assessment.predictions import Points
from drkm4mc.assessment.result import Assessment
from drkm4mc.criteria.ranking import Ranking
from drkm4mc.reporting.axes import literal, new_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CURVE_POINTS = 200
_ROWS_PER_BIN = 20
_MOST_BINS = 10


def _curves(result: Assessment) -> Iterator[tuple[Points, int, dict[str, Any]]]:
    """The points, the class, and the style of each curve."""
    kinds = [("rows as given", result.predictions.as_given, "-")]
    if result.has_figures_if_complete:
        kinds.append(("had they been complete", result.predictions.if_complete, "--"))
    for number, (kind, points, line) in enumerate(kinds):
        for label in points.sought:
            if result.positive is not None:
                yield points, label, {"label": kind, "color": f"C{number}", "linestyle": line}
            else:
                name = literal(result.classes[label]) + (f", {kind}" if number else "")
                yield points, label, {"label": f" {name}", "color": f"C{label % 10}", "linestyle": line}


def _titled(title: str, result: Assessment) -> str:
    return title if result.positive is None else f"{title} for {literal(result.positive)}"


def _require_probabilities(result: Assessment) -> None:
    if "brier" not in result.metrics.index:
        raise ValueError("This plot needs probabilities, and the classifier gave none. Use one with predict_proba.")


def _roc_curve(points: Points, label: int) -> np.ndarray:
    """False positive rates and sensitivities, shape (2, n_shown). The folds' curves are weighted as in the AUC."""
    curves, pairs = [], []
    for fold, ranking in points.rankings(label):
        positives, negatives = ranking.tallies(points.weights[fold])
        curves.append([np.append(0, np.cumsum(own[::-1]) / own.sum()) for own in (negatives, positives)])
        pairs.append(positives.sum() * negatives.sum() / points.weights[fold].sum())
    if len(curves) == 1:
        shown = np.unique(np.linspace(0, len(curves[0][0]) - 1, _CURVE_POINTS).round().astype(int))
        return np.array(curves[0])[:, shown].clip(0, 1)

    rates = np.linspace(0, 1, _CURVE_POINTS)
    # Negative weights can turn a curve back.
    at_rates = [np.interp(rates, np.maximum.accumulate(false), true) for false, true in curves]
    return np.pad([rates, np.average(at_rates, axis=0, weights=pairs)], [(0, 0), (1, 0)]).clip(0, 1)


def plot_roc(result: Assessment, ax: Axes | None = None) -> Axes:
    """The ROC curve; with more than two classes, of each against the rest. After `validate` it is the folds' mean.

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
    for points, label, style in _curves(result):
        if area := area_of(points, label):
            style["label"] += f" (AUC {min(area.value, 1):.3f})"
            ax.plot(*_roc_curve(points, label), **style)
    ax.set(xlabel="1 - specificity", ylabel="sensitivity", title=_titled("ROC curve", result))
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
    for points, label, style in _curves(result):
        risk = points.probabilities[:, label]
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
            squares = np.bincount(bins, points.weights**2)[filled]
            trials = totals[filled] ** 2 / squares * result.groups / result.rows
            bounds = np.array([score_interval(share, size, 1.96) for share, size in zip(observed, trials, strict=True)])
            ax.vlines(predicted, *bounds.T, color=style["color"], alpha=0.4)
    ax.plot([0, min(1, 1.1 * reach)], [0, min(1, 1.1 * reach)], color="grey", linewidth=1, zorder=0)
    ax.set(xlabel="predicted probability", ylabel="observed share", title=_titled("Calibration", result))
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
    for points, label, style in _curves(result):
        ranking = Ranking(points.probabilities[:, label], points.y == label)
        first_above = np.searchsorted(ranking.thresholds, thresholds)
        true, false = (np.append(np.cumsum(own[::-1])[::-1], 0)[first_above] for own in ranking.tallies(points.weights))
        ax.plot(thresholds, (true - odds * false) / points.weights.sum(), **style)
    ax.plot(thresholds, prevalence - odds * (1 - prevalence), color="grey", linewidth=1, label="act on all")
    ax.axhline(0, color="black", linewidth=1, label="act on none")
    top = max(prevalence, 0.01)
    ax.set(xlabel="threshold", ylabel="net benefit", title=_titled("Decision curve", result))
    ax.set_ylim(-0.2 * top, 1.1 * top)
    ax.legend()
    return ax
