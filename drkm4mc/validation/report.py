"""The report of a validation: what a reader needs in order to judge and use the model."""

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from drkm4mc import __version__
from drkm4mc.assessment.estimation.aipw import WithheldWarning
from drkm4mc.assessment.results.result import Assessment
from drkm4mc.assessment.tasks.follow_up import ShortFollowUpError
from drkm4mc.model.description import Lines
from drkm4mc.model.fitted import FittedModel, model_in
from drkm4mc.outcomes.labelled import LabelledRows
from drkm4mc.reporting.axes import Plot
from drkm4mc.reporting.influence import plot_effect, plot_importance
from drkm4mc.reporting.page import Page, Section
from drkm4mc.reporting.sections import NOT_AT_RANDOM, data, performance, subgroups
from drkm4mc.validation.cross_fitting import FoldPlan

_SHUFFLED_COLUMNS = 30
_SHOWN_EFFECTS = 5


def report_page(
    result: Assessment,
    folds: FoldPlan,
    fitted: Any,
    importance: Callable[[Sequence[str]], pd.DataFrame],
    seed: int,
    title: str | None,
    by: Any,
) -> Page:
    rows = folds.table.rows
    model = model_in(fitted)
    takes_the_table = model is not None and not isinstance(fitted, Pipeline)
    return Page(
        title or f"Validation of a model for {rows.target_name or 'the outcome'}",
        [
            *performance(result, "Every row was predicted by a model that was tuned and trained without it."),
            *subgroups(result, by),
            data(result),
            _influence(rows, model if takes_the_table else None, importance, result),
            _method(folds, fitted, model, seed),
        ],
    )


def _influence(
    rows: LabelledRows,
    model: FittedModel | None,
    importance: Callable[[Sequence[str]], pd.DataFrame],
    result: Assessment,
) -> Section:
    names = rows.schema.names
    exposure = rows.outcome.exposure_column
    notes = [
        f"Importance is the rise in the held-out {result.task.loss_title} when a column's values are shuffled. "
        "Correlated columns share it. These plots describe the model, not causes."
    ]
    if len(names) > _SHUFFLED_COLUMNS:
        by_relevance = model is not None and model.relevance is not None
        order = np.argsort(-model.relevance) if model and model.relevance is not None else np.arange(len(names))
        names = [names[column] for column in order[:_SHUFFLED_COLUMNS]]
        notes.append(f"Only the {'leading' if by_relevance else 'first'} {_SHUFFLED_COLUMNS} columns were tried.")
    try:
        with warnings.catch_warnings(action="ignore", category=WithheldWarning):  # the page gives the reason
            table = importance([name for name in names if name != exposure])
    except ShortFollowUpError as error:
        return Section("What the model uses", notes=[str(error)])
    plots: dict[str, Plot] = {"Importance": partial(plot_importance, table)}
    if model and model.rule.has_probabilities:
        for name in table.index[:_SHOWN_EFFECTS]:
            plots[f"Effect of {name}"] = partial(
                plot_effect, model, name, positive=result.positive, horizon=result.horizon
            )
    return Section("What the model uses", notes=notes, plots=plots)


def _method(folds: FoldPlan, fitted: Any, model: FittedModel | None, seed: int) -> Section:
    lines: Lines = [("Model", model.summary.title if model and not isinstance(fitted, Pipeline) else repr(fitted))]
    if model:
        lines += [*model.summary.class_weight_lines(), *model.summary.gap_lines(), *model.summary.machine_lines()]
    lines += [
        ("Validation", f"{len(folds.splits)}-fold cross-validation, with all tuning inside the folds"),
        ("Intervals", "from the variance over rows or groups, widened for imputations that no complete row checks"),
        ("Seed", str(seed)),
        ("Software", f"drkm4mc {__version__}"),
    ]
    return Section("Method", lines=lines, notes=[NOT_AT_RANDOM] if np.isnan(folds.table.rows.X).any() else [])
