"""Finding the outcome itself among the columns, under its own name or another.

A plain copy is refused. A column that merely determines the outcome gets a warning, since a simulated outcome may have
no noise, and a small table may have a perfect predictor.
"""

import warnings
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from drkm4mc.advice import Advice, TableWarning, option
from drkm4mc.outcomes.classes import classes_of
from drkm4mc.outcomes.labelled import LabelledRows
from drkm4mc.outcomes.numbers import numbers_of
from drkm4mc.outcomes.times.survival import times_of
from drkm4mc.tables.levels import match_levels

_LEAST_ROWS = 20  # with fewer, a column may follow the outcome by chance
_MANY_VALUES = 10  # with so many, a column and an outcome can show one order. With fewer, they are sets of states
_SCREENED_ROWS = 300


class _Suspect(NamedTuple):
    """A column's observed values, with a category's levels as numbers, and those rows' outcomes."""

    name: str
    values: np.ndarray
    y: np.ndarray

    @property
    def is_one_to_one(self) -> bool:
        return len(pd.unique(self.values)) == len(pd.unique(self.y))


def check_no_copy_of_classes(rows: LabelledRows) -> None:
    labels = classes_of(rows).labels.tolist()
    for suspect in _determining_states(rows, rows.y):
        levels = rows.schema.levels_by_name.get(suspect.name, [])
        outcome_words = [*labels, 0, 1, "no", "yes"]
        is_worded_like_outcome = all(match_levels(pd.Series(levels, dtype=object), outcome_words) >= 0)
        is_copy = suspect.name == rows.target_name or (suspect.is_one_to_one and is_worded_like_outcome)
        _report(suspect.name, "the outcome", is_copy)


def check_no_copy_of_events(rows: LabelledRows) -> None:
    """Of any cause, or of there being one."""
    cause, n_causes = rows.y["cause"], len(times_of(rows).causes)
    marks = [cause == own for own in range(n_causes + 1)] if n_causes > 1 else [cause]
    for has_event in marks:
        for suspect in _determining_states(rows, has_event.astype(int)):
            is_copy = len(pd.unique(suspect.values)) in (2, len(pd.unique(rows.y["state"])))
            _report(suspect.name, "who had the event", is_copy or suspect.name == times_of(rows).coding.event_column)


def check_no_copy_of_times(rows: LabelledRows) -> None:
    """In any unit. The censored rows are left out, since their times may well follow from the date of entry."""
    time, has_event = rows.y["time"], rows.y["event"]
    if (start := rows.schema.numeric_columns.get(times_of(rows).coding.start_column or "")) is not None:
        for suspect in _in_one_order(rows, np.round(time + rows.X[:, start], 9), np.flatnonzero(has_event)):
            _report(suspect.name, "the time of each patient's event", is_copy=True)
    if (rows.y["entry"] > 0).any():
        for suspect in _in_one_order(
            rows, np.round(time - np.maximum(rows.y["entry"], 0), 9), np.flatnonzero(has_event)
        ):
            _report(suspect.name, "the time from entry to each event", is_copy=True)
    for suspect in _in_one_order(rows, time, np.flatnonzero(has_event)):
        _report(suspect.name, "the time of each event", is_copy=True)
    if len(pd.unique(time[has_event])) >= _LEAST_ROWS:  # the time to another event is often the same for most rows
        for name, column in rows.schema.numeric_columns.items():
            if np.mean(rows.X[has_event, column] == time[has_event]) > 0.5:
                _report(name, "the time of most events", is_copy=True)


def check_no_copy_of_numbers(rows: LabelledRows) -> None:
    for suspect in _in_one_order(rows, numbers_of(rows).amounts(rows.y), np.arange(len(rows.y))):
        is_copy = suspect.name == rows.target_name or np.array_equal(suspect.values, suspect.y)
        _report(suspect.name, "the outcome", is_copy)


def _report(name: str, what: str, is_copy: bool) -> None:
    remedy = Advice(f"X.drop(columns={name!r})", for_command=option("drop", name).for_command)
    if is_copy:
        cause = f"Column {name!r} gives away {what}, so the model would look perfect and be of no use. "
        raise ValueError(Advice(cause, "Leave it out, as by ", remedy, "."))
    cause = f"Column {name!r} alone determines {what}. If it is computed from that, every figure is far too good: "
    warnings.warn(Advice(cause, "leave it out, as by ", remedy, "."), TableWarning, stacklevel=6)


def _determining_states(rows: LabelledRows, classes: np.ndarray) -> Iterator[_Suspect]:
    """The columns of few values, each of which goes with one class alone."""
    screened = slice(None, None, 1 + len(classes) // _SCREENED_ROWS)
    most_values = max(_MANY_VALUES, classes.max() + 1)
    for column in range(len(rows.schema.names)):
        if not _determines(_suspect(rows, column, classes, screened), most_values):
            continue
        suspect = _suspect(rows, column, classes, slice(None))
        if len(suspect.y) >= _LEAST_ROWS and np.ptp(suspect.y) > 0 and _determines(suspect, most_values):
            yield suspect


def _determines(suspect: _Suspect, most_values: int) -> bool:
    n_values = len(pd.unique(suspect.values))
    return n_values <= most_values and len(pd.unique(suspect.values + 1j * suspect.y)) == n_values


def _in_one_order(rows: LabelledRows, y: np.ndarray, used: np.ndarray) -> Iterator[_Suspect]:
    """The columns that put no two of the `used` rows in another order than `y` does, or all in the reverse."""
    screened = used[:: 1 + len(used) // _SCREENED_ROWS]
    for column, levels in enumerate(rows.schema.levels):
        if levels or not _has_one_order(_suspect(rows, column, y, screened)):
            continue
        suspect = _suspect(rows, column, y, used)
        n_values, n_outcomes = len(pd.unique(suspect.values)), len(pd.unique(suspect.y))
        is_telling = min(n_values, n_outcomes) >= _MANY_VALUES or n_values == n_outcomes > 1
        if len(suspect.y) >= _LEAST_ROWS and is_telling and _has_one_order(suspect):
            yield suspect


def _has_one_order(suspect: _Suspect) -> bool:
    """Ties on either side agree with any order, since one may be the other rounded."""
    signed = (sign * suspect.values for sign in (1, -1))
    return any((np.diff(values[np.lexsort((values, suspect.y))]) >= 0).all() for values in signed)


def _suspect(rows: LabelledRows, column: int, y: np.ndarray, used: np.ndarray | slice) -> _Suspect:
    cells = rows.X[used, rows.schema.spans[column]]
    values = cells @ np.arange(1, cells.shape[1] + 1)
    is_observed = ~np.isnan(values)
    return _Suspect(rows.schema.names[column], values[is_observed], y[used][is_observed])
