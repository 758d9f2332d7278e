"""How the predicted risk changes with one column, averaged over the others: partial dependence."""

import numpy as np
import pandas as pd

from drkm4mc.assessment.evaluation import probabilities_of
from drkm4mc.model.fitted import FittedModel
from drkm4mc.options import check_choice
from drkm4mc.outcomes.classes import classes_of

EFFECT_ROWS = 200  # over which a column's effect is averaged: its noise against time
_STEPS = 40
_SHOWN_LEVELS = 15  # of a category that is read by its means, from the lowest to the highest
_MOST_TRIED = 200


def background(model: FittedModel, X: np.ndarray | None) -> np.ndarray:
    """Rows to average over: some of X or, without it, draws from the model's own description of the training rows."""
    if X is not None:
        return X[:: 1 + len(X) // EFFECT_ROWS]
    rng = np.random.default_rng(0)
    class_rows = np.array(list(model.summary.class_rows.values()))[np.argsort(classes_of(model).order)]
    y = np.searchsorted(np.cumsum(class_rows) / class_rows.sum(), (np.arange(EFFECT_ROWS) + 0.5) / EFFECT_ROWS)
    nothing = np.full((EFFECT_ROWS, model.schema.width), np.nan)
    return model.draw(nothing, y, 1, rng)[:, 0]


def effect(model: FittedModel, name: str, rows: np.ndarray) -> pd.DataFrame:
    """Each class's mean probability (across) with the column set to each value or level (down) in all the `rows`."""
    schema = model.schema
    check_choice("column", name, schema.names)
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
    probabilities = probabilities_of(model, points.reshape(-1, schema.width)).reshape(len(settings), len(rows), -1)
    return pd.DataFrame(probabilities.mean(axis=1), pd.Index(labels, name=name), classes_of(model).labels)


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
