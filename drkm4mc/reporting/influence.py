"""Plots of what a model does with its columns."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from drkm4mc.assessment.decisions import Decision
from drkm4mc.assessment.effects import background, effect
from drkm4mc.model.fitted import Fitted, FittedModel, model_of
from drkm4mc.outcomes.classes import classes_of
from drkm4mc.reporting.axes import literal, new_axes
from drkm4mc.tables.frames import TableLike

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_COLUMNS = 20
_MOST_LEVELS = 25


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
    ax.set(xlabel="rise in the Brier score when shuffled", title="Importance", ylim=(len(table) - 0.5, -0.5))
    ax.legend(loc="lower right")
    return ax


def plot_effect(
    fit: Fitted | FittedModel,
    column: str | int,
    X: TableLike | None = None,
    positive: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """The mean predicted probability as one column changes and the others stay: its partial dependence.

    Parameters
    ----------
    fit : fitted estimator
    column : str or int
    X : array-like or DataFrame of shape (n_rows, n_columns), optional
        The rows to average over. By default they are drawn from the model's description of its training rows.
    positive : label, optional
        With two classes, the one whose probability is shown. With more, all are.
    ax : matplotlib Axes, optional

    Returns
    -------
    matplotlib Axes
    """
    model = model_of(fit)
    if not model.rule.has_probabilities:
        raise ValueError("This plot needs probabilities. Fit with cv=5 rather than cv=None.")
    sought = Decision.checked(classes_of(model), None, positive).positive
    table = effect(model, str(column), background(model, None if X is None else model.read(X)))
    table = table if sought is None else table.iloc[:, [sought]]
    is_numeric = pd.api.types.is_numeric_dtype(table.index)
    ax = new_axes(ax)
    if not is_numeric:
        table = table[:_MOST_LEVELS]
        ax.set_xticks(range(len(table)), map(literal, table.index), rotation=90 if len(table) > 5 else 0)
        ax.set_xlim(-0.5, len(table) - 0.5)
    for label, probabilities in table.items():
        places = table.index if is_numeric else range(len(table))
        ax.plot(places, probabilities, "-" if is_numeric else "o", label=f" {literal(label)}")
    shown = "probability" if sought is None else f"probability of {literal(table.columns[0])}"
    top = min(1.02, 1.25 * table.to_numpy().max())
    ax.set(xlabel=literal(column), ylabel=f"mean {shown}", title=f"Effect of {literal(column)}", ylim=(0, top))
    if sought is None:
        ax.legend()
    return ax
