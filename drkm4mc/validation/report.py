"""The report of a validation: what a reader needs in order to judge and use the model."""

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from drkm4mc import __version__
from drkm4mc.assessment.aipw import WithheldWarning
from drkm4mc.assessment.result import Assessment
from drkm4mc.model.description import Lines
from drkm4mc.model.fitted import FittedModel, model_in
from drkm4mc.outcomes.classes import classes_of
from drkm4mc.outcomes.labelled import LabelledRows
from drkm4mc.reporting.axes import Plot
from drkm4mc.reporting.curves import plot_calibration, plot_decision_curve, plot_roc
from drkm4mc.reporting.influence import plot_effect, plot_importance
from drkm4mc.reporting.page import Page, Section
from drkm4mc.reporting.plots import plot_common_patterns
from drkm4mc.tables.handful import least_rows
from drkm4mc.tables.levels import spelling
from drkm4mc.validation.cross_fitting import FoldPlan

_LISTED_COLUMNS = 60
_LISTED_LEVELS = 4
_SHUFFLED_COLUMNS = 30
_SHOWN_EFFECTS = 6
_NOT_AT_RANDOM = (
    "Gaps are taken to be explained by the observed columns and the outcome. If values are missing because of what "
    "they are, the figures for complete rows may be biased; the data cannot show whether they are."
)


def report_page(
    result: Assessment,
    folds: FoldPlan,
    fitted: Any,
    importance: Callable[[Sequence[str]], pd.DataFrame],
    seed: int,
    title: str | None,
) -> Page:
    rows = folds.table.rows
    model = model_in(fitted)
    takes_the_table = model is not None and not isinstance(fitted, Pipeline)
    return Page(
        title or f"Validation of a model for {rows.target_name or 'the outcome'}",
        [
            _performance(result),
            _data(folds, result),
            _influence(rows, model if takes_the_table else None, importance, result),
            _method(folds, fitted, model, seed),
        ],
    )


def _performance(result: Assessment) -> Section:
    has_probabilities = "brier" in result.metrics.index
    plots: dict[str, Plot] = {"ROC curve": partial(plot_roc, result)}
    if has_probabilities:
        plots["Calibration"] = partial(plot_calibration, result)
    if has_probabilities and result.positive is not None:
        plots["Decision curve"] = partial(plot_decision_curve, result)
    tables = {"": result.table(), "Rows as given, by true and predicted class": _counts(result.observed_confusion)}
    notes = ["Every row was predicted by a model that was tuned and trained without it.", *result.notes()]
    if result.has_figures_if_complete:
        tables["Had they been complete"] = _counts(result.confusion)
        notes.append(
            "Read the first column if future rows will have gaps like these, and the second, a doubly robust "
            "estimate, if they will be complete."
        )
    return Section("Performance", notes=notes, tables=tables, plots=plots)


def _counts(confusion: pd.DataFrame) -> pd.DataFrame:
    return confusion.map("{:,.0f}".format).add_prefix("predicted ").add_prefix("truly ", axis=0)


def _data(folds: FoldPlan, result: Assessment) -> Section:
    rows = folds.table.rows
    counts, shares = np.bincount(rows.y), np.bincount(rows.y, rows.weight) / rows.weight.sum()
    classes = classes_of(rows)
    by_class = (f"{classes.labels[code]}: {counts[code]:,} ({shares[code]:.1%})" for code in classes.order)
    lines: Lines = [
        ("Outcome", rows.target_name or "(unnamed)"),
        ("Classes", ", ".join(by_class)),
        ("Rows", f"{len(rows.y):,}, of which {np.sum(~np.isnan(rows.X).any(axis=1)):,} complete"),
    ]
    if rows.weighting:
        lines.append(("Weights", str(rows.weighting)))
    if result.groups < result.rows:
        lines.append(("Groups", f"{result.groups:,}; each stays in one fold and is one unit of the intervals"))
    n_columns = len(rows.schema.names)
    listed = (
        "Predictors" if n_columns <= _LISTED_COLUMNS else f"The first {_LISTED_COLUMNS} of {n_columns:,} predictors"
    )
    has_gaps = np.isnan(rows.X).any()
    plots: dict[str, Plot] = {"Patterns of gaps": partial(plot_common_patterns, folds.table.frame)} if has_gaps else {}
    return Section("Data", lines=lines, tables={listed: _predictors(rows)}, notes=rows.notes, plots=plots)


def _predictors(rows: LabelledRows) -> pd.DataFrame:
    weight = pd.Series(rows.weight)
    described = {}
    for name, column in rows.schema.decode(rows.X).iloc[:, :_LISTED_COLUMNS].items():
        missing = f"{column.isna().sum():,} ({np.average(column.isna(), weights=weight):.0%})"
        values = _described(column.dropna(), weight[column.notna()], least_rows(len(weight)))
        described[name] = {"Values": values, "Missing": missing}
    return pd.DataFrame(described).T


def _described(values: pd.Series, weight: pd.Series, least: int) -> str:
    """A column's observed values. A level of under `least` rows is not named, nor a quartile with so few beyond it."""
    if isinstance(values.dtype, pd.CategoricalDtype) or values.nunique() == 2:
        by_level = weight.groupby(values, observed=True)
        shares = (by_level.sum() / weight.sum())[by_level.size() >= least].nlargest(_LISTED_LEVELS)
        listed = [f"{spelling(level)} {share:.0%}" for level, share in shares.items()]
        return ", ".join([*listed, *(["rarer ones"] if len(shares) < values.nunique() else [])]) or "never observed"
    if len(values) < max(1, 4 * least):
        return "observed in too few rows to describe" if len(values) else "never observed"
    quartiles = np.quantile(values, [0.5, 0.25, 0.75], weights=weight, method="inverted_cdf")
    return "median {} (quartiles {} to {})".format(*map(_rounded, quartiles))


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.3g}"


def _influence(
    rows: LabelledRows,
    model: FittedModel | None,
    importance: Callable[[Sequence[str]], pd.DataFrame],
    result: Assessment,
) -> Section:
    names = rows.schema.names
    notes = [
        "Importance is the rise in the held-out Brier score when a column's values are shuffled. Correlated columns "
        "share it. These plots describe the model, not causes."
    ]
    if len(names) > _SHUFFLED_COLUMNS:
        by_relevance = model is not None and model.relevance is not None
        order = np.argsort(-model.relevance) if model and model.relevance is not None else np.arange(len(names))
        names = [names[column] for column in order[:_SHUFFLED_COLUMNS]]
        notes.append(f"Only the {'leading' if by_relevance else 'first'} {_SHUFFLED_COLUMNS} columns were tried.")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", WithheldWarning)  # the page gives the reason
        table = importance(names)
    plots: dict[str, Plot] = {"Importance": partial(plot_importance, table)}
    if model and model.rule.has_probabilities:
        for name in table.index[:_SHOWN_EFFECTS]:
            plots[f"Effect of {name}"] = partial(plot_effect, model, name, positive=result.positive)
    return Section("What the model uses", notes=notes, plots=plots)


def _method(folds: FoldPlan, fitted: Any, model: FittedModel | None, seed: int) -> Section:
    lines: Lines = [("Classifier", model.summary.title if model and not isinstance(fitted, Pipeline) else repr(fitted))]
    if model:
        lines += [*model.summary.class_weight_lines(), *model.summary.gap_lines(), *model.summary.machine_lines()]
    lines += [
        ("Validation", f"{len(folds.splits)}-fold cross-validation, with all tuning inside the folds"),
        ("Intervals", "from the variance over rows or groups, widened for imputations that no complete row checks"),
        ("Seed", str(seed)),
        ("Software", f"drkm4mc {__version__}"),
    ]
    return Section("Method", lines=lines, notes=[_NOT_AT_RANDOM] if np.isnan(folds.table.rows.X).any() else [])
