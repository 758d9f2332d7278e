"""One measure in each subgroup, with its interval."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from drkm4mc.assessment.estimation.metrics import COLUMNS
from drkm4mc.assessment.measures.number_measures import INTERVAL_LEVEL
from drkm4mc.options import check_choice
from drkm4mc.reporting.axes import literal, new_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_RIGHT_VALUES = {
    "observed_over_expected": 1,
    "calibration_slope": 1,
    "calibration_intercept": 0,
    "coverage": INTERVAL_LEVEL,
}


def plot_subgroups(table: pd.DataFrame, measure: str, ax: Axes | None = None) -> Axes:
    """A forest plot, for the rows as they stand.

    Parameters
    ----------
    table : DataFrame
        From `Assessment.by`.
    measure : str
        Such as "auc" or "observed_over_expected".
    ax : matplotlib Axes, optional

    Returns
    -------
    matplotlib Axes
    """
    check_choice("measure", measure, table.index.unique("measure"))
    rows = table.xs(measure, level="measure")
    value, low, high = rows[COLUMNS[3:]].to_numpy().T
    ax = new_axes(ax)
    if measure in _RIGHT_VALUES:
        ax.axvline(_RIGHT_VALUES[measure], color="grey", linewidth=1)
    ax.errorbar(value, range(len(rows)), xerr=[value - low, high - value], fmt="o", markersize=4)
    for place in np.flatnonzero(np.isnan(value)).tolist():
        ax.text(0.5, place, "too few rows", transform=ax.get_yaxis_transform(), ha="center", va="center", color="grey")
    ax.set_yticks(range(len(rows)), map(literal, rows.index))
    ax.set(title=measure.replace("_", " "), ylim=(len(rows) - 0.5, -0.5))
    return ax
