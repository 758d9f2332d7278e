"""How the prediction changes with one column, averaged over the others: partial dependence."""

import numpy as np
import pandas as pd

from drkm4mc.assessment.estimation.evaluation import headlines
from drkm4mc.assessment.tasks.task import Task
from drkm4mc.missing.imputation.drawing import draw_valid
from drkm4mc.model.fitted import FittedModel
from drkm4mc.options import check_choice

EFFECT_ROWS = 200  # over which a column's effect is averaged: its noise against time
_STEPS = 40
_SHOWN_LEVELS = 15  # of a category that is read by its means, from the lowest to the highest
_MOST_TRIED = 200


def background(model: FittedModel, X: np.ndarray | None) -> np.ndarray:
    """Rows to average over: some of X or, without it, draws from the model's own description of the training rows."""
    if X is not None:
        return X[:: 1 + len(X) // EFFECT_ROWS]
    return drawn_rows(model, EFFECT_ROWS)


def drawn_rows(model: FittedModel, n_rows: int) -> np.ndarray:
    """Complete encoded rows like the training rows, and the same in every call."""
    shares = np.cumsum(model.population.normals.prior)
    strata = np.searchsorted(shares / shares[-1], (np.arange(n_rows) + 0.5) / n_rows)
    nothing = np.full((n_rows, model.schema.width), np.nan)
    return draw_valid(model.population, nothing, strata, 1, model.schema.categories, np.random.default_rng(0))[:, 0]


def effect(model: FittedModel, task: Task, name: str, rows: np.ndarray) -> pd.DataFrame:
    """The mean of each headline (across) with the column set to each value or level (down) in all the `rows`."""
    schema = model.schema
    check_choice("column", name, model.predictors)
    column = schema.names.index(name)
    span, levels = schema.spans[column], schema.levels[column]
    if levels:
        labels: np.ndarray | list[str] = levels
        settings = np.eye(max(2, len(levels)))[: len(levels), span.start - span.stop :]
    elif name in schema.level_means:
        means = schema.level_means[name]
        shown = np.linspace(0, len(means.levels) - 1, _SHOWN_LEVELS).astype(int)
        labels, settings = [means.levels[place] for place in shown], means.means[shown, None]
    else:
        labels = np.unique(np.linspace(model.ranges.low[span.start], model.ranges.high[span.start], _STEPS))
        settings = labels[:, None]
    points = np.repeat(rows[None], len(settings), axis=0)
    points[..., span] = settings[:, None]
    predicted = headlines(model, task, points.reshape(-1, schema.width)).reshape(len(settings), len(rows), -1)
    return pd.DataFrame(predicted.mean(axis=1), pd.Index(labels, name=name), task.headline_names)


def influence(model: FittedModel) -> np.ndarray:
    """A rough size of each of the user's columns' effect, shape (n_columns,), by which plots choose what to show."""
    if model.relevance is not None:
        return model.relevance
    rows = background(model, None)
    values = model.values(rows)
    sizes = np.zeros(len(model.schema.names))
    for column, span in enumerate(model.schema.spans[:_MOST_TRIED]):
        shuffled = rows.copy()
        shuffled[:, span] = rows[::-1, span]
        sizes[column] = np.abs(model.values(shuffled) - values).mean()
    return sizes
