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
from drkm4mc.reporting.tripod import authors_section, development_of, methods_section, sample_size_section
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
            sample_size_section(result, folds.subjects.effective_size),
            _influence(rows, model if takes_the_table else None, importance, result),
            _method(folds, fitted, model, seed),
            _paragraph(result, folds, fitted, model),
            authors_section(),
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


def _paragraph(result: Assessment, folds: FoldPlan, fitted: Any, model: FittedModel | None) -> Section:
    development = development_of(model) if model else []
    if not model or isinstance(fitted, Pipeline):
        development.insert(0, f"The estimator was {' '.join(repr(fitted).split())}.")
    repeats = f", repeated {len(result.runs)} times" if len(result.runs) > 1 else ""
    grouped = " and each group in one fold" if result.groups < result.rows else ""
    validation = (
        f"Discrimination and calibration were estimated by {len(folds.splits)}-fold "
        f"cross-validation{repeats}, with all "
        f"tuning inside the folds{grouped}. The 95% intervals are from influence functions, widened for how much the "
        "folds' fits varied. The sample size was set beside Riley's criteria (Riley et al., 2020)."
    )
    return methods_section(result, development, validation)


def _method(folds: FoldPlan, fitted: Any, model: FittedModel | None, seed: int) -> Section:
    lines: Lines = [("Model", model.summary.title if model and not isinstance(fitted, Pipeline) else repr(fitted))]
    if model:
        lines += [*model.summary.class_weight_lines(), *model.summary.gap_lines(), *model.summary.machine_lines()]
    has_gaps = bool(np.isnan(folds.table.rows.X).any())
    widened = ", widened for imputations that no complete row checks" if has_gaps else ""
    lines += [
        ("Validation", f"{len(folds.splits)}-fold cross-validation, with all tuning inside the folds"),
        ("Intervals", f"from the variance over rows or groups{widened}"),
        ("Seed", str(seed)),
        ("Software", f"drkm4mc {__version__}"),
    ]
    return Section("Method", lines=lines, notes=[NOT_AT_RANDOM] if has_gaps else [])
