"""The result of `regress`: its tables, its assumptions and its forest plot."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from drkm4mc.reporting.axes import literal, new_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False)
class Regression:
    """Print it, or read its fields. A figure that the rows cannot support is NaN, and `notes` says why.

    Attributes
    ----------
    table : DataFrame
        By term: "estimate", "standard_error", the interval from "low" to "high", and "p". For a model of ratios they
        are on the log scale.
    complete_cases : DataFrame
        The same from the complete rows alone.
    covariance : DataFrame
        Of the estimates.
    title : str
    ratio : str or None
        What the exponential of a slope is, such as "Odds ratio".
    level : float
    rows, complete_rows : int
    notes : list of str
        What was done, and what was assumed.
    """

    table: pd.DataFrame
    complete_cases: pd.DataFrame
    covariance: pd.DataFrame
    title: str
    ratio: str | None
    level: float
    rows: int
    complete_rows: int
    notes: list[str]
    _n_intercepts: int

    def _effects(self, table: pd.DataFrame) -> pd.DataFrame:
        slopes = table.iloc[self._n_intercepts :].drop(columns="standard_error")
        with np.errstate(over="ignore"):
            return np.exp(slopes).assign(p=slopes["p"]) if self.ratio else slopes

    @property
    def ratios(self) -> pd.DataFrame:
        """The odds, rate or hazard ratios of the slopes: "estimate", "low", "high" and "p"."""
        if not self.ratio:
            raise AttributeError("A linear model has differences of means, and no ratios. They are in table.")
        return self._effects(self.table)

    def formatted(self) -> pd.DataFrame:
        """The table for a paper, as text. Paste it by its `to_clipboard`, `to_latex` or `to_html`."""
        rows = slice(None) if self.ratio is None else slice(self._n_intercepts, None)
        own, complete = (self._effects(table) if self.ratio else table for table in (self.table, self.complete_cases))
        interval = f"({100 * self.level:g}% CI)"
        columns = {
            f"{self.ratio or 'Coefficient'} {interval}": _with_intervals(own, self.ratio),
            "p": map(_as_p, own["p"]),
        }
        if self.complete_rows < self.rows:
            columns[f"Complete cases {interval}"] = _with_intervals(complete, self.ratio)
        return pd.DataFrame({name: list(cells) for name, cells in columns.items()}, self.table.index[rows].rename(None))

    def __repr__(self) -> str:
        return "\n\n".join([self.title, self.formatted().to_string(), "\n".join(self.notes)])

    def plot(self, ax: Axes | None = None) -> Axes:
        """A forest plot of the slopes, beside those of the complete cases.

        Parameters
        ----------
        ax : matplotlib Axes, optional

        Returns
        -------
        matplotlib Axes
        """
        ax = new_axes(ax)
        shown = [(self.table, {"color": "C0", "label": "all rows, doubly robust"})]
        if self.complete_rows < self.rows:
            shown.append((self.complete_cases, {"color": "grey", "label": "complete cases", "fillstyle": "none"}))
        for place, (table, style) in enumerate(shown):
            estimate, low, high, _ = self._effects(table).to_numpy().T
            heights = np.arange(len(estimate)) + 0.24 * place - 0.12 * (len(shown) - 1)
            ax.errorbar(estimate, heights, xerr=[estimate - low, high - estimate], fmt="o", markersize=4, **style)  # type: ignore[arg-type]
        ax.axvline(1 if self.ratio else 0, color="black", linewidth=1)
        if self.ratio:
            _set_ratio_scale(ax)
        names = self.table.index[self._n_intercepts :]
        ax.set_yticks(range(len(names)), [literal(name, 40) for name in names])
        ax.set(xlabel=f"{self.ratio or 'Coefficient'} ({100 * self.level:g}% CI)", ylim=(len(names) - 0.5, -0.5))
        if len(shown) > 1:
            ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False)
        return ax


def _set_ratio_scale(ax: Axes) -> None:
    from matplotlib import ticker

    ax.set_xscale("log")
    extent = np.ptp(np.log10(ax.get_xlim()))
    ax.xaxis.set_major_locator(
        ticker.MaxNLocator(6) if extent < 1 else ticker.LogLocator(subs=(1, 2, 5) if extent < 3 else (1,))
    )
    ax.xaxis.set_major_formatter("{x:g}")
    ax.xaxis.set_minor_locator(ticker.NullLocator())


def _with_intervals(table: pd.DataFrame, ratio: str | None) -> list[str]:
    """With two decimals, or as many more as show the interval's width."""
    cells = []
    for estimate, low, high in table[["estimate", "low", "high"]].to_numpy():
        if not np.isfinite([estimate, low, high]).all():
            cells.append("not given")
            continue
        decimals = int(np.clip(1 - np.floor(np.log10(max(high - low, 1e-12))), 2 if ratio else 0, 12))
        cells.append(f"{estimate:,.{decimals}f} ({low:,.{decimals}f} to {high:,.{decimals}f})")
    return cells


def _as_p(p: float) -> str:
    return "" if np.isnan(p) else "<0.001" if p < 0.001 else f"{p:.3f}"
