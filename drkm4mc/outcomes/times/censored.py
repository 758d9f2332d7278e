"""A censored outcome as users give it. Its array carries its coding in the metadata of its dtype."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from drkm4mc.outcomes.times.event_coding import EventCoding, States, customary_coding, named_coding, reconciled
from drkm4mc.tables.alignment import check_same_order

_FIELDS = [("event", bool), ("time", float)]
_CODING = "coding"


def surv(time: ArrayLike, event: ArrayLike, *, event_value: Any = None) -> np.ndarray:
    """A right-censored outcome, for `y`. It is scikit-survival's structured array.

    Parameters
    ----------
    time : array-like of shape (n_rows,)
        Until the event or the end of the row's follow-up, in any unit. Zeros and ties are allowed.
    event : array-like of shape (n_rows,)
        Whether the event happened: 0/1, True/False, R's 1/2 in which 2 is the event, or plain words such as
        "dead" and "alive". A column named like CNSR or "censored" needs `event_value`.
    event_value : optional
        The value of `event` that marks the event, or a list of them. All others count as censored. A column with
        value labels takes a code or a label.

    Returns
    -------
    ndarray of shape (n_rows,)
        With the fields "event" and "time". A model that is fitted on it keeps the columns' names and the coding.

    Examples
    --------
    >>> import drkm4mc as km
    >>> km.surv([120, 365], ["dead", "alive"]).tolist()
    [(True, 120.0), (False, 365.0)]
    """
    return read_censored(
        time, event, customary_coding if event_value is None else partial(named_coding, event_value=event_value)
    )


def read_censored(time: ArrayLike, event: ArrayLike, find_coding: Callable[[States], EventCoding]) -> np.ndarray:
    check_same_order(time=time, event=event)
    times, events = (_one_column(name, own) for name, own in (("time", time), ("event", event)))
    if len(times) != len(events):
        raise ValueError(f"There are {len(times)} times but {len(events)} events. Give one of each for every row.")
    values = _read_times(times)
    states = States.of(events)
    coding = replace(find_coding(states), time_column=times.name if isinstance(times.name, str) else None)
    return coded(values, states.is_event(coding), coding)


def coded(time: np.ndarray, event: np.ndarray, coding: EventCoding) -> np.ndarray:
    y = np.empty(len(time), np.dtype(_FIELDS, metadata={_CODING: coding}))
    y["time"], y["event"] = time, event
    return y


def coding_of(y: np.ndarray) -> EventCoding:
    """Of an array from `surv` or `as_censored`."""
    assert y.dtype.metadata is not None
    return y.dtype.metadata[_CODING]


def as_remembered(y: np.ndarray, remembered: EventCoding) -> np.ndarray:
    """New rows' outcomes, under a model's coding where custom alone would read them otherwise."""
    own = coding_of(y)
    coding = reconciled(own, remembered)
    return y if coding is own else coded(y["time"], ~y["event"], coding)


def is_censored(y: Any) -> bool:
    return isinstance(y, np.ndarray) and y.dtype.names is not None


def as_censored(y: np.ndarray) -> np.ndarray:
    """From a structured array whose fields have any names. The event comes first, unless only the second is boolean."""
    names = y.dtype.names or ()
    if len(names) != 2:
        raise ValueError("The outcome must be a time and an event for each row. Pass km.surv(time, event) as y.")
    event, time = names[::-1] if y.dtype[1].kind == "b" or names[0] == "time" else names
    times, events = (pd.Series(y[name], name=name) for name in (time, event))
    if _CODING in (y.dtype.metadata or {}):
        return coded(_read_times(times), y[event], coding_of(y))
    return surv(times, events, event_value=True if events.dtype == bool else None)


def _one_column(name: str, values: Any) -> pd.Series:
    if np.ndim(values) != 1:
        raise ValueError(f"{name} must have one value for each row, but has the shape {np.shape(values)}.")
    if isinstance(values, pd.Series):
        return values
    if np.ma.is_masked(values):
        return pd.Series(values.astype(object).filled(np.nan))
    return pd.Series(
        values if isinstance(values, list | tuple) else np.asarray(values), name=getattr(values, "name", None)
    )


def _read_times(column: pd.Series) -> np.ndarray:
    if column.dtype.kind in "mMb":
        raise ValueError(
            f"The times are of the type {column.dtype}. Give numbers, such as the days from entry, and the time first."
        )
    times = pd.to_numeric(column.astype(object) if column.dtype.kind == "O" else column, errors="coerce")
    values = times.to_numpy(float, na_value=np.nan)
    faults = {"missing": column.isna().to_numpy(), "negative": values < 0, "not a finite number": ~np.isfinite(values)}
    for fault, is_wrong in faults.items():
        if is_wrong.any():
            raise ValueError(
                f"The time is {fault} in {is_wrong.sum():,} rows, first in row {column.index[is_wrong.argmax()]}. Give "
                "each row the time to its event or to the end of its follow-up, from 0."
            )
    return values
