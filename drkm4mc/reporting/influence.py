"""Plots of what a model does with its columns."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from drkm4mc.assessment.estimation.metrics import LEVEL
from drkm4mc.assessment.explaining.contributions import as_reason
from drkm4mc.assessment.explaining.effects import background, effect
from drkm4mc.assessment.explaining.uncertainty import has_uncertainty, with_interval
from drkm4mc.assessment.tasks.choosing import make_task
from drkm4mc.model.description import three_digits
from drkm4mc.model.fitted import Fitted, FittedModel, model_of
from drkm4mc.reporting.axes import literal, new_axes
from drkm4mc.tables.frames import TableLike

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_COLUMNS = 20
_BAND_ROWS = 30  # of those that are averaged over give the width of a band. More cost time
_MOST_LEVELS = 25
_MOST_REASONS = 10


def plot_importance(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """The 20 most important columns, with their intervals.

    Parameters
    ----------
    table : DataFrame
        From `importance`.
    ax : matplotlib Axes, optional

    Returns
    -------
    matplotlib Axes
    """
    table = table[:_MOST_COLUMNS]
    kinds = {"rows as given": ["observed", "observed_low", "observed_high"]}
    if table["estimate"].notna().any() and not table["estimate"].equals(table["observed"]):
        kinds["had they been complete"] = ["estimate", "low", "high"]
    ax = new_axes(ax)
    ax.axvline(0, color="grey", linewidth=1)
    for number, (kind, columns) in enumerate(kinds.items()):
        value, low, high = table[columns].to_numpy().T
        places = np.arange(len(table)) + 0.25 * (number - (len(kinds) - 1) / 2)
        ax.errorbar(value, places, xerr=[value - low, high - value], fmt="o", markersize=4, label=kind)
    ax.set_yticks(range(len(table)), map(literal, table.index))
    ax.set(
        xlabel=f"rise in the {table.attrs.get('loss', 'loss')} when shuffled",
        title="Importance",
        ylim=(len(table) - 0.5, -0.5),
    )
    ax.legend(loc="lower right")
    return ax


def plot_effect(
    fit: Fitted | FittedModel,
    column: str | int,
    X: TableLike | None = None,
    positive: Any = None,
    ax: Axes | None = None,
    *,
    horizon: float | None = None,
) -> Axes:
    """The mean prediction as one column changes and the others stay: its partial dependence, with its 95% band.

    Parameters
    ----------
    fit : fitted estimator
    column : str or int
    X : array-like or DataFrame of shape (n_rows, n_columns), optional
        The rows to average over. By default they are drawn from the model's description of its training rows.
    positive : label, optional
        With two classes, the one whose probability is shown. With more, all are.
    ax : matplotlib Axes, optional
    horizon : float, optional
        For a time to an event, the risk by this time is shown. Without one it is the risk score.

    Returns
    -------
    matplotlib Axes
    """
    model = model_of(fit)
    if not model.rule.has_probabilities:
        raise ValueError("This plot needs probabilities. Fit with cv=5 rather than cv=None.")
    task = make_task(model.outcome, positive=positive, horizon=horizon)
    rows = background(model, None if X is None else model.read(X))
    table = effect(model, task, str(column), rows)
    bands = None
    if has_uncertainty(model):
        some = rows[:: 1 + len(rows) // _BAND_ROWS]
        of_some, *ends = with_interval(model, task, lambda own: effect(own, task, str(column), some).to_numpy(), LEVEL)
        bands = (np.array(ends) - of_some + table.to_numpy()).clip(*task.limits)
    is_numeric = pd.api.types.is_numeric_dtype(table.index)
    ax = new_axes(ax)
    if not is_numeric:
        table = table[:_MOST_LEVELS]
        ax.set_xticks(range(len(table)), map(literal, table.index), rotation=90 if len(table) > 5 else 0)
        ax.set_xlim(-0.5, len(table) - 0.5)
    places = table.index if is_numeric else range(len(table))
    for number, (label, values) in enumerate(table.items()):
        name = f" {literal(label.removeprefix('probability of '))}"
        (line,) = ax.plot(places, values, "-" if is_numeric else "o", label=name)
        if bands is not None:
            band = ax.fill_between if is_numeric else ax.vlines
            band(places, *bands[:, : len(table), number], color=line.get_color(), alpha=0.2 if is_numeric else 0.6)
    shown = literal(table.columns[0], 44) if table.shape[1] == 1 else "probability"
    shown = literal(task.headline_title, 44) if model.outcome.exposure_column else shown
    ax.set(xlabel=literal(column), ylabel=f"mean {shown}", title=f"Effect of {literal(column)}")
    if np.isfinite(task.limits).all():
        ax.set_ylim(0, min(1.02, 1.25 * table.to_numpy().max() if bands is None else 1.1 * bands.max()))
    if table.shape[1] > 1:
        ax.legend()
    return ax


def plot_contributions(fit: Any, row: TableLike, ax: Axes | None = None, **options: Any) -> Axes:
    """How one row's columns take its prediction from the baseline to what it is, largest first. A gap's bar is hatched.

    Parameters
    ----------
    fit : fitted estimator
    row : array-like or DataFrame of shape (1, n_columns), or Series
    ax : matplotlib Axes, optional
    **options
        Those of `GapClassifier.contributions`.

    Returns
    -------
    matplotlib Axes
    """
    X = row.to_frame().T.infer_objects() if isinstance(row, pd.Series) else row
    cells = model_of(fit).schema.align(X).astype(object)
    if len(cells) != 1:
        raise ValueError(f"This plot is of one row, not {len(cells):,}. Pass X.iloc[[0]] for the first.")
    table = fit.contributions(X, **options)
    *values, baseline = table.iloc[0]
    order = np.argsort(-np.abs(values), kind="stable")
    shown, others = order[:_MOST_REASONS], order[_MOST_REASONS:]
    labels = [as_reason(table.columns[column], cells.iloc[0, column]) for column in shown]
    steps = np.take(values, shown)
    if len(others):
        labels, steps = [*labels, f"{len(others)} other columns"], np.append(steps, np.take(values, others).sum())
    ends = baseline + np.cumsum(steps)
    ax = new_axes(ax)
    ax.use_sticky_edges = False
    ax.locator_params("x", nbins=5)
    bars = ax.barh(
        range(len(steps)), steps, left=ends - steps, color=np.where(steps > 0, "C3", "C0"), edgecolor="white"
    )
    for bar, column in zip(bars, shown, strict=False):
        bar.set_hatch("///" if pd.isna(cells.iloc[0, column]) else "")
    ax.axvline(baseline, color="grey", linewidth=1)
    ax.axvline(ends[-1], color="black", linewidth=1, linestyle="--")
    ax.set_yticks(
        range(len(steps)), [f"{literal(label, 36)}  ({step:+.2g})" for label, step in zip(labels, steps, strict=True)]
    )
    title = f"From {three_digits(baseline)} to {three_digits(ends[-1])}"
    ax.set(xlabel=literal(table.attrs["of"], 44), title=title, ylim=(len(steps) - 0.5, -0.5))
    return ax
