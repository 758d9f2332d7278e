"""The sections that the reports of a validation and of an evaluation share."""

from collections.abc import Sequence
from functools import partial, singledispatch
from typing import Any

import numpy as np
import pandas as pd

from drkm4mc.assessment.estimation.metrics import COLUMNS, as_figure
from drkm4mc.assessment.results.result import Assessment
from drkm4mc.assessment.results.subgroups import by_subgroup, subgroup_notes
from drkm4mc.assessment.tasks.class_task import ClassTask
from drkm4mc.assessment.tasks.task import Task
from drkm4mc.assessment.tasks.time_task import TimeTask
from drkm4mc.model.description import Lines
from drkm4mc.reporting.axes import Plot
from drkm4mc.reporting.calibration import plot_calibration, plot_residuals, plot_risk_groups
from drkm4mc.reporting.characteristics import LISTED_COLUMNS, characteristics
from drkm4mc.reporting.curves import plot_decision_curve, plot_roc
from drkm4mc.reporting.follow_up import follow_up_lines, follow_up_tables
from drkm4mc.reporting.forest_plot import plot_subgroups
from drkm4mc.reporting.page import Section
from drkm4mc.reporting.plots import plot_common_patterns
from drkm4mc.tables.cleaning import listed_columns
from drkm4mc.tables.handful import HANDFUL

_FOREST_MEASURES = ("auc", "rmse", "observed_over_expected", "coverage", "calibration_slope", "calibration_intercept")
NOT_AT_RANDOM = (
    "Gaps are taken to be explained by the observed columns and the outcome. If values are missing because of what "
    "they are, the figures for complete rows may be biased; the data cannot show whether they are."
)


def performance(result: Assessment, first_note: str) -> list[Section]:
    """One for each horizon."""
    if len(result.horizons) == 1:
        return [_performance(result, "Performance", first_note)]
    return [_performance(result.at(own), f"Performance at the horizon {own:g}", first_note) for own in result.horizons]


def _performance(result: Assessment, heading: str, first_note: str) -> Section:
    tables = {"": result.table()}
    notes = [first_note, *result.notes()]
    tables |= {caption: _counts(table) for caption, table in result.confusion_tables().items()}
    if result.has_figures_if_complete:
        notes.append(
            "Read the first column if future rows will have gaps like these, and the second, a doubly robust "
            "estimate, if they will be complete."
        )
    plots = {name: partial(plot, result) for name, plot in _plots_of(result.task, result).items()}
    return Section(heading, notes=notes, tables=tables, plots=dict(plots))


@singledispatch
def _plots_of(task: Task, result: Assessment) -> dict[str, Plot]:
    return {"Calibration": plot_calibration, "Residuals": plot_residuals}


@_plots_of.register(ClassTask)
def _plots_of_classes(task: ClassTask, result: Assessment) -> dict[str, Plot]:
    return _plots_of_risks(result, has_one_risk=task.positive is not None)


@_plots_of.register(TimeTask)
def _plots_of_a_time(task: TimeTask, result: Assessment) -> dict[str, Plot]:
    return {} if task.shortfall else {"Risk groups": plot_risk_groups, **_plots_of_risks(result, has_one_risk=True)}


def _plots_of_risks(result: Assessment, has_one_risk: bool) -> dict[str, Plot]:
    plots: dict[str, Plot] = {"ROC curve": plot_roc}
    if "brier" in result.metrics.index:
        plots["Calibration"] = plot_calibration
        if has_one_risk:
            plots["Decision curve"] = plot_decision_curve
    return plots


def subgroups(result: Assessment, column: Any) -> list[Section]:
    """None without a column. A subgroup of a handful of people is not named."""
    if column is None:
        return []
    table = by_subgroup(result.runs, result.given, column)
    sizes, notes = table.attrs["rows"], table.attrs["notes"]
    hidden = table.attrs["handfuls"]
    table = table[~table.index.get_level_values("group").isin(hidden)]
    table.attrs["notes"] = {group: own for group, own in notes.items() if group not in hidden}
    about = [f"{len(hidden):,} subgroups of under {HANDFUL} rows or groups are left out."] if hidden else []
    heading = f"By {column if np.ndim(column) == 0 else getattr(column, 'name', None) or 'subgroup'}"
    if table.empty:
        return [Section(heading, notes=about)]
    shown = [name for name in _FOREST_MEASURES if name in table.index.unique("measure")][:3]
    return [
        Section(
            heading,
            tables={"": subgroup_table(result, table, list(dict.fromkeys([result.task.leading, *shown])))},
            notes=["The figures are for the rows as given.", *about, *subgroup_notes(table)],
            plots={f"Forest plot of {name}": partial(plot_subgroups, table, name) for name in shown},
            plot_inches=max(2.4, 1 + 0.22 * len(sizes)),
        )
    ]


def subgroup_table(result: Assessment, table: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """Some of the measures of `Assessment.by` as text, with a row for each subgroup."""
    measures = result.task.measures
    cells = {
        group: {"Rows": f"{table.attrs['rows'][group]:,}"}
        | {measures[name].title: as_figure(measures[name], *table.loc[(group, name), COLUMNS[3:]]) for name in names}
        for group in table.index.unique("group")
    }
    return pd.DataFrame(cells).T


def _counts(confusion: pd.DataFrame) -> pd.DataFrame:
    return confusion.map("{:,.0f}".format).add_prefix("predicted ").add_prefix("truly ", axis=0)


def data_lines(result: Assessment) -> Lines:
    rows = result.given.rows
    lines: Lines = [
        ("Outcome", rows.coding or "(unnamed)"),
        ("Classes" if rows.outcome.levels else "", rows.outcome.describe(rows.y, rows.weight)),
        (
            "Predictors",
            listed_columns(
                [name for name in rows.schema.names if name != rows.outcome.exposure_column], LISTED_COLUMNS
            ),
        ),
        ("Rows", f"{len(rows.y):,}, of which {np.sum(~np.isnan(rows.X).any(axis=1)):,} complete"),
    ]
    lines += follow_up_lines(result.task, result)
    if rows.weighting:
        lines.append(("Weights", str(rows.weighting)))
    if result.groups < result.rows:
        lines.append(("Groups", f"{result.groups:,}; each is one unit of the intervals, and is in one of any folds"))
    return lines


def data(result: Assessment) -> Section:
    rows = result.given.rows
    tables = follow_up_tables(result.task, result) | characteristics(rows)
    return Section("Participants and missing values", data_lines(result), tables, rows.notes, pattern_plots(result))


def pattern_plots(result: Assessment) -> dict[str, Plot]:
    table = result.given
    plot = partial(plot_common_patterns, table.frame, table.rows.people)
    return {"Patterns of gaps": plot} if np.isnan(table.rows.X).any() else {}
