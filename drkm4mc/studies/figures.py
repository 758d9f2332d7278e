"""Box plots of a study's scores."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_COLOURS = {"CC": "#d9d9d9", "WCC": "#fdbf6f", "DR": "#a6cee3", "dr_": "#6baed6", "Full": "#ffffff"}
_OTHER_COLOUR = "#b2df8a"


def box_plots(
    replications: pd.DataFrame,
    marks: pd.DataFrame,
    panel: str,
    score: str,
    title: str,
    label: str,
    mark_label: str = "published mean",
) -> Figure:
    """A panel for each value of the column `panel`, a box for each method, and a diamond for each mark."""
    from matplotlib.figure import Figure  # slow to load, and only a report needs it

    panels = list(replications.groupby(panel, sort=False))
    figure = Figure(figsize=(1 + 3.6 * len(panels), 4.4), dpi=110, layout="constrained")
    axes = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for ax, (value, rows) in zip(axes, panels, strict=True):
        scores = {str(method): values.dropna() for method, values in rows.groupby("method", sort=False)[score]}
        _draw_boxes(ax, scores)
        panel_marks = marks[marks[panel] == value].set_index("method")
        heights = panel_marks[score].reindex(list(scores))
        positions = range(1, len(heights) + 1)
        ax.plot(positions, heights, "D", color="#d7191c", markersize=4, label=mark_label, zorder=3)
        ax.set_title(value if isinstance(value, str) else f"{panel} = {value}")
        ax.tick_params(axis="x", rotation=90)
        ax.grid(axis="y", alpha=0.3)
    axes[0].set_ylabel(label)
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper right", frameon=False)
    figure.suptitle(title)
    return figure


def _draw_boxes(ax: Axes, scores: dict[str, pd.Series]) -> None:
    artists = ax.boxplot(
        list(scores.values()),
        tick_labels=list(scores),
        patch_artist=True,
        medianprops={"color": "black"},
        flierprops={"markersize": 2.5},
    )
    for method, box in zip(scores, artists["boxes"], strict=True):
        box.set_facecolor(_colour(method))


def _colour(method: str) -> str:
    for prefix, colour in _COLOURS.items():
        if method.startswith(prefix):
            return colour
    return _OTHER_COLOUR
