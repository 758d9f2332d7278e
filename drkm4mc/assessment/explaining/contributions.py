"""Shapley values: what each of the user's columns adds to a row's prediction, beside rows like the training rows.

A column that is left out of a coalition takes its value from one of the background rows. With few columns every
coalition is tried. With more, each background row goes with one order of the columns and its reverse, which is exact
for additive effects and for interactions of two columns.
"""

from math import comb

import numpy as np
import pandas as pd

from drkm4mc.assessment.estimation.evaluation import headlines
from drkm4mc.assessment.explaining.background import BACKGROUND_ROWS, background_rows
from drkm4mc.assessment.tasks.task import Task
from drkm4mc.model.fitted import FittedModel
from drkm4mc.parallel import blocks, in_threads
from drkm4mc.tables.levels import spelling

EXACT_COLUMNS = 6  # up to which every coalition is tried: time doubles with each
MOST_EXPLAINED_COLUMNS = 200
BASELINE = "baseline"
_BLOCK_CELLS = 2**21


def contributions(model: FittedModel, task: Task, X: np.ndarray, exposure: np.ndarray | None = None) -> pd.DataFrame:
    """A column for each of the user's, then the baseline. They sum to the task's headline, or each row's largest.

    With an `exposure` they sum to the row's mean. The baseline is then at the usual exposure, and the exposure's own
    contribution takes it to the row's.
    """
    schema = model.schema
    if len(schema.names) > MOST_EXPLAINED_COLUMNS:
        raise ValueError(
            f"Contributions take at most {MOST_EXPLAINED_COLUMNS} columns, not {len(schema.names):,}. Fit on the "
            "leading ones of relevance_."
        )
    background = background_rows(model, task)
    in_coalition, to_values = (
        _exact(len(schema.names)) if len(schema.names) <= EXACT_COLUMNS else _sampled(len(schema.names))
    )
    is_own = in_coalition[..., schema.column_of]
    whole = headlines(model, task, X)
    sought = whole.argmax(axis=1)
    without_any = headlines(model, task, background).T[sought]

    def of_block(rows: slice) -> np.ndarray:
        points = np.where(is_own, X[rows, None, None], background[:, None])
        at_points = headlines(model, task, points.reshape(-1, schema.width)).reshape(*points.shape[:3], -1)
        between = np.take_along_axis(at_points, sought[rows, None, None, None], axis=3)[..., 0]
        with_all = np.broadcast_to(whole[rows].max(axis=1)[:, None], without_any[rows].shape)
        worth = np.concatenate([without_any[rows, :, None], between, with_all[..., None]], axis=2)
        return np.tensordot(worth, to_values, 2) / BACKGROUND_ROWS

    if len(schema.names) == 1:  # no coalition lies between none and all
        values = whole.max(axis=1, keepdims=True) - without_any.mean(axis=1, keepdims=True)
    else:
        parts = blocks(len(X), _BLOCK_CELLS // is_own.size)
        values = np.concatenate(list(in_threads(of_block, parts, model.rule.n_jobs)))
    baseline = without_any.mean(axis=1)
    if exposure is not None:
        values *= np.reshape(task.at_exposure(exposure), (-1, 1))
        baseline = baseline * task.at_exposure(np.ones(len(X)))
        values[:, schema.names.index(str(model.outcome.exposure_column))] = baseline * (exposure - 1)
    name = BASELINE + "_" * (BASELINE in schema.names)
    table = pd.DataFrame(values, columns=schema.names).assign(**{name: baseline})
    table.attrs["of"] = (
        task.headline_names[0] if len(task.headline_names) == 1 else "probability of the predicted class"
    )
    return table


def _exact(n_columns: int) -> tuple[np.ndarray, np.ndarray]:
    """The coalitions between none and all, shape (n_background, n_coalitions, n_columns).

    Also the map from their worths, with those two at the ends, to the columns' values.
    """
    every = (np.arange(2**n_columns)[:, None] >> np.arange(n_columns)) % 2 > 0
    by_size = np.array([1 / (n_columns * comb(n_columns - 1, size)) for size in range(n_columns)] + [0])
    sizes = every.sum(axis=1, keepdims=True)
    to_values = np.where(every, by_size[sizes - 1], -by_size[sizes])
    return np.tile(every[1:-1], (BACKGROUND_ROWS, 1, 1)), np.tile(to_values, (BACKGROUND_ROWS, 1, 1))


def _sampled(n_columns: int) -> tuple[np.ndarray, np.ndarray]:
    """The same along an order and its reverse, for each background row."""
    rng = np.random.default_rng(0)
    place = rng.permuted(np.tile(np.arange(n_columns), (BACKGROUND_ROWS, 1)), axis=1)[:, None]
    size = np.arange(n_columns + 1)[:, None]
    forwards = place < size
    gains = ((place == size - 1).astype(float) - (place == size)) / 2
    # The reverse order's coalitions are the complements of these, and its gains their opposites.
    ends = gains[:, :1] - gains[:, -1:]
    to_values = np.concatenate([ends, gains[:, 1:-1], -gains[:, 1:-1], -ends], axis=1)
    return np.concatenate([forwards[:, 1:-1], ~forwards[:, 1:-1]], axis=1), to_values


def as_reason(name: str, cell: object) -> str:
    if pd.isna(cell):
        return f"{name} is missing"
    return f"{name} = {cell:.4g}" if isinstance(cell, float) and cell % 1 else f"{name} = {spelling(cell)}"


def leading_reasons(table: pd.DataFrame, frame: pd.DataFrame, count: int) -> pd.DataFrame:
    """Each row's largest contributions in words, with their sizes. `frame` has the rows as they were given."""
    values, cells = table.to_numpy()[:, :-1], frame.to_numpy(object)
    rows = np.arange(len(values))
    reasons: dict[str, object] = {}
    for rank, column in enumerate(np.argsort(-np.abs(values), axis=1, kind="stable").T[:count], 1):
        reasons[f"reason_{rank}"] = list(map(as_reason, table.columns[column], cells[rows, column]))
        reasons[f"contribution_{rank}"] = values[rows, column]
    return pd.DataFrame(reasons, frame.index)
