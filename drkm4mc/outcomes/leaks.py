"""Finding the outcome itself among the columns, under its own name or another."""

import warnings

import numpy as np
import pandas as pd

from drkm4mc.advice import Advice, TableWarning, option
from drkm4mc.outcomes.labelled import LabelledRows

_LEAST_ROWS = 20  # with fewer, a column may follow the outcome by chance
_LEAST_VALUES = 10  # that a column must tell apart, if the outcome has so many
_SCREENED_ROWS = 300


def check_no_copy_of_classes(rows: LabelledRows, classes: np.ndarray, what: str) -> None:
    """Refuse a column whose values stand one to one for the `classes`."""
    for name in _functions_of(rows, classes, np.arange(len(classes)), must_be_monotone=False):
        raise ValueError(_refusal(name, what))


def check_no_copy_of_times(rows: LabelledRows) -> None:
    """In any unit. The censored rows are left out, since their times may well follow from the date of entry."""
    for name in _functions_of(rows, rows.y["time"], np.flatnonzero(rows.y["event"]), must_be_monotone=True):
        raise ValueError(_refusal(name, "the time of each event"))


def check_no_copy_of_numbers(rows: LabelledRows) -> None:
    """A column of another name and other values only gets a warning, since a simulated outcome may have no noise."""
    for name in _functions_of(rows, rows.y, np.arange(len(rows.y)), must_be_monotone=True):
        values = rows.X[:, rows.schema.spans[rows.schema.names.index(name)].start]
        if name == rows.target_name or ((values == rows.y) | np.isnan(values)).all():
            raise ValueError(_refusal(name, "the outcome"))
        warnings.warn(
            f"Column {name!r} puts the outcomes in exactly their order, as their logarithm or another unit would. If "
            "it is computed from the outcome, every figure is far too good: leave it out.",
            TableWarning,
            stacklevel=5,
        )


def _refusal(name: str, what: str) -> Advice:
    remedy = Advice(f"X.drop(columns={name!r})", for_command=option("drop", name).for_command)
    cause = f"Column {name!r} gives away {what}, so the model would look perfect and be of no use. "
    return Advice(cause, "Leave it out, as by ", remedy, ".")


def _functions_of(rows: LabelledRows, y: np.ndarray, used: np.ndarray, must_be_monotone: bool) -> list[str]:
    """The columns that, in the `used` rows, are a function of `y` from which it can nearly be read back."""
    schema = rows.schema
    in_order = used[np.argsort(y[used], kind="stable")]
    screened = in_order[:: 1 + len(used) // _SCREENED_ROWS]
    could_be = _follows(rows.X[screened], y[screened], must_be_monotone)
    found = []
    for column in np.flatnonzero(np.bincount(schema.column_of, ~could_be) == 0):
        span = schema.spans[column]
        observed = in_order[~np.isnan(rows.X[in_order, span.start])]
        cells = rows.X[observed, span]
        n_values, n_outcomes = len(pd.unique(cells @ np.arange(1, cells.shape[1] + 1))), len(pd.unique(y[observed]))
        is_telling = len(observed) >= _LEAST_ROWS and n_values >= np.clip(n_outcomes, 2, _LEAST_VALUES)
        if is_telling and _follows(cells, y[observed], must_be_monotone).all():
            found.append(schema.names[column])
    return found


def _follows(X: np.ndarray, y: np.ndarray, must_be_monotone: bool) -> np.ndarray:
    """Whether each column of rows in the order of `y` changes only where that does, shape (n_columns,)."""
    steps = np.diff(X, axis=0)
    rises, falls = steps > 0, steps < 0
    is_function = ~(rises | falls)[np.diff(y) == 0].any(axis=0)
    return is_function & ~(must_be_monotone & rises.any(axis=0) & falls.any(axis=0))
