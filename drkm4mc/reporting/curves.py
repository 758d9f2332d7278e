"""Plots of an assessment. Each shows the rows as they stand and, if they have gaps, had they been complete."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from drkm4mc.assessment.measures.class_measures import area_of
from drkm4mc.assessment.measures.class_points import ClassPoints
from drkm4mc.assessment.measures.points import Points
from drkm4mc.assessment.results.result import Assessment
from drkm4mc.criteria.ranking import Ranking
from drkm4mc.reporting.axes import literal, new_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CURVE_POINTS = 200


def kinds_of_points(result: Assessment) -> Iterator[tuple[Points, dict[str, Any]]]:
    """The points, and the style of their curve."""
    require_follow_up(result)
    yield result.predictions.as_given, {"label": "rows as given", "color": "C0", "linestyle": "-"}
    if result.has_figures_if_complete:
        yield result.predictions.if_complete, {"label": "had they been complete", "color": "C1", "linestyle": "--"}


def class_curves(result: Assessment) -> Iterator[tuple[ClassPoints, int, dict[str, Any]]]:
    """The same for each class that is sought, or for the event by the horizon."""
    for number, (own, style) in enumerate(kinds_of_points(result)):
        points = own.as_classes
        if not isinstance(points, ClassPoints):
            raise ValueError("This plot is for classes or a time to an event alone. See plot_calibration.")
        for label in points.sought:
            if points.positive is not None:
                yield points, label, style
            else:
                name = literal(result.classes[label]) + (f", {style['label']}" if number else "")
                yield points, label, style | {"label": f" {name}", "color": f"C{label % 10}"}


def titled(title: str, result: Assessment) -> str:
    if result.horizon is not None:
        return f"{title} at {result.horizon:g}"
    return title if result.positive is None else f"{title} for {literal(result.positive)}"


def require_follow_up(result: Assessment) -> None:
    if result.task.shortfall:
        raise ValueError(f"This plot needs {result.task.shortfall}.")


def require_probabilities(result: Assessment) -> None:
    require_follow_up(result)
    if "brier" in result.task.unavailable(result.predictions.as_given.forecasts):
        raise ValueError("This plot needs probabilities, and the classifier gave none. Use one with predict_proba.")


def _roc_curve(points: ClassPoints, label: int) -> np.ndarray:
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
    for points, label, style in class_curves(result):
        if area := area_of(points, label):
            style["label"] += f" (AUC {min(area.value, 1):.3f})"
            ax.plot(*_roc_curve(points, label), **style)
    ax.set(xlabel="1 - specificity", ylabel="sensitivity", title=titled("ROC curve", result))
    if ax.get_legend_handles_labels()[0]:
        ax.legend(loc="lower right")
    return ax


def plot_decision_curve(result: Assessment, ax: Axes | None = None) -> Axes:
    """The net benefit of acting on each row whose risk is above a threshold, beside acting on all or on none.

    At the threshold t it is (true positives - false positives · t/(1 - t)) / rows.

    Parameters
    ----------
    result : Assessment
        From `evaluate` or `validate`, with two classes or a time to an event.
    ax : matplotlib Axes, optional

    Returns
    -------
    matplotlib Axes
    """
    require_probabilities(result)
    rows, _, _ = next(class_curves(result))
    if rows.positive is None:
        raise ValueError("A decision curve needs two classes. Merge the others into one.")
    ax = new_axes(ax)
    prevalence = np.average(rows.y == rows.positive, weights=rows.weights)
    thresholds = np.linspace(0, np.clip(8 * prevalence, 0.1, 0.95), 96)[1:]
    odds = thresholds / (1 - thresholds)
    for points, label, style in class_curves(result):
        ranking = Ranking(points.probabilities[:, label], points.y == label)
        first_above = np.searchsorted(ranking.thresholds, thresholds)
        true, false = (np.append(np.cumsum(own[::-1])[::-1], 0)[first_above] for own in ranking.tallies(points.weights))
        ax.plot(thresholds, (true - odds * false) / points.weights.sum(), **style)
    ax.plot(thresholds, prevalence - odds * (1 - prevalence), color="grey", linewidth=1, label="act on all")
    ax.axhline(0, color="black", linewidth=1, label="act on none")
    top = max(prevalence, 0.01)
    ax.set(xlabel="threshold", ylabel="net benefit", title=titled("Decision curve", result))
    ax.set_ylim(-0.2 * top, 1.1 * top)
    ax.legend()
    return ax
