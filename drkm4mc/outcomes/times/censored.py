"""A censored outcome as users give it. Its array carries its coding in the metadata of its dtype."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from drkm4mc.advice import Advice
from drkm4mc.outcomes.times.event_coding import EventCoding, States
from drkm4mc.outcomes.times.finding_codings import stated_coding
from drkm4mc.outcomes.times.matching_codings import reconciled, reconciled_causes
from drkm4mc.tables.alignment import check_same_order

FULL_FIELDS = [("time", float), ("entry", float), ("event", bool), ("cause", np.int8)]
_CODING = "coding"
_MOMENT = 1e-8  # of the longest time: how long a row is at risk if it ends as it enters


def surv(
    time: ArrayLike, event: ArrayLike, *, event_value: Any = None, censored: Any = None, entry: ArrayLike | None = None
) -> np.ndarray:
    """A right-censored outcome, for `y`, with any competing events and delayed entry.

    Parameters
    ----------
    time : array-like of shape (n_rows,)
        Until an event or the end of the row's follow-up, in any unit. Zeros and ties are allowed.
    event : array-like of shape (n_rows,)
        The row's state at that time: 0/1, True/False, R's 1/2 in which 2 is the event, plain words such as
        "dead" and "alive", or one of several causes. A column named like CNSR or "censored" needs `event_value`.
    event_value : optional
        The state that is the event of interest, or a list of them. A column with value labels takes a code or a label.
    censored : optional
        The state that marks a censored row, or a list of them. Every other state is a competing event. By default it
        is 0, or a plain word such as "censored" or "alive".
    entry : array-like of shape (n_rows,), optional
        When each row came under observation, on the scale of `time`: with age as that scale, the age at entry.

    Returns
    -------
    ndarray of shape (n_rows,)
        With the fields "event" and "time", which make scikit-survival's structured array, and any "cause" and "entry".
        A model that is fitted on it keeps the columns' names and the coding.

    Examples
    --------
    >>> import drkm4mc as km
    >>> km.surv([120, 365], ["dead", "alive"]).tolist()
    [(True, 120.0), (False, 365.0)]
    >>> km.surv([120, 365, 90], ["relapse", "alive", "dead"], event_value="relapse")["cause"].tolist()
    [1, 0, 2]
    """
    return read_censored(time, event, partial(stated_coding, event_value=event_value, censored=censored), entry)


def read_censored(
    time: ArrayLike, event: ArrayLike, find_coding: Callable[[States], EventCoding], entry: ArrayLike | None = None
) -> np.ndarray:
    check_same_order(time=time, event=event, entry=entry)
    times, events = (_one_column(name, own) for name, own in (("time", time), ("event", event)))
    if len(times) != len(events):
        raise ValueError(f"There are {len(times)} times but {len(events)} events. Give one of each for every row.")
    values = read_times(times)
    states = States.of(events)
    coding = replace(find_coding(states), time_column=_name_of(times))
    if entry is None:
        return coded(values, states.numbers(coding), coding)
    entries = _one_column("entry", entry)
    coding = replace(coding, entry_column=_name_of(entries))
    return coded(values, states.numbers(coding), coding, _read_entries(entries, values))


def coded(time: np.ndarray, state: np.ndarray, coding: EventCoding, entry: np.ndarray | None = None) -> np.ndarray:
    """`state` is 0 if censored, 1 for the event, and 2 onwards for the `coding`'s competing states."""
    columns = {"event": state == 1, "time": time}
    columns |= {"cause": state.astype(np.int8)} if coding.competing else {}
    columns |= {} if entry is None else {"entry": entry}
    fields = [(name, values.dtype) for name, values in columns.items()]
    y = np.empty(len(time), np.dtype(fields, metadata={_CODING: replace(coding, has_entry=entry is not None)}))
    for name, values in columns.items():
        y[name] = values
    return y


def _state_and_entry(y: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    names = y.dtype.names or ()
    return y["cause" if "cause" in names else "event"].astype(int), y["entry"] if "entry" in names else None


def in_full(y: np.ndarray) -> np.ndarray:
    """With all of `FULL_FIELDS`, such that a row is at risk after its entry, up to and at its time."""
    state, entry = _state_and_entry(y)
    rows = np.empty(len(y), FULL_FIELDS)
    rows["event"], rows["cause"] = y["event"], state
    rows["entry"] = -np.inf if entry is None else np.where(entry > 0, entry, -np.inf)
    rows["time"] = y["time"] + (y["time"] == rows["entry"]) * _MOMENT * y["time"].max(initial=0)
    return rows


def coding_of(y: np.ndarray) -> EventCoding:
    """Of an array from `surv` or `as_censored`."""
    assert y.dtype.metadata is not None
    return y.dtype.metadata[_CODING]


def as_remembered(y: np.ndarray, remembered: EventCoding) -> np.ndarray:
    """New rows' outcomes, under a model's coding where custom alone would read them otherwise."""
    own, (state, entry) = coding_of(y), _state_and_entry(y)
    if remembered.has_entry and entry is None:
        cause = "The model was fitted with delayed entry, and these rows have no times of entry. Give them, with "
        raise ValueError(
            Advice(cause, Advice("entry in km.surv", for_command="--entry"), ", on the scale of the training times.")
        )
    if own.competing or remembered.competing:
        coding, renumbered = reconciled_causes(own, remembered)
        return coded(y["time"], renumbered[state], coding, entry)
    coding = reconciled(own, remembered)
    return y if coding is own else coded(y["time"], 1 - state, coding, entry)


def is_censored(y: Any) -> bool:
    return isinstance(y, np.ndarray) and y.dtype.names is not None


def as_censored(y: np.ndarray) -> np.ndarray:
    """From a structured array whose fields have any names. The event comes first, unless only the second is boolean."""
    names = y.dtype.names or ()
    is_ours = names[:2] == ("event", "time") and set(names[2:]) <= {"cause", "entry"}
    if is_ours and _CODING in (y.dtype.metadata or {}):
        state, entry = _state_and_entry(y)
        times = read_times(pd.Series(y["time"]))
        if (y["event"] != (state == 1)).any():
            raise ValueError("The fields 'event' and 'cause' of y disagree. Make it anew with km.surv.")
        return coded(times, state, coding_of(y), None if entry is None else _read_entries(pd.Series(entry), times))
    if is_ours and len(names) > 2:  # joining arrays loses their metadata
        state, entry = _state_and_entry(y)
        return surv(y["time"], state, event_value=1, censored=0, entry=entry)
    if len(names) != 2:
        raise ValueError("The outcome must be a time and an event for each row. Pass km.surv(time, event) as y.")
    event, time = names[::-1] if y.dtype[1].kind == "b" or names[0] == "time" else names
    times, events = (pd.Series(y[name], name=name) for name in (time, event))
    return surv(times, events, event_value=True if events.dtype == bool else None)


def _name_of(column: pd.Series) -> str | None:
    return column.name if isinstance(column.name, str) else None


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


def _read_entries(column: pd.Series, times: np.ndarray) -> np.ndarray:
    if len(column) != len(times):
        raise ValueError(f"There are {len(times)} times but {len(column)} entries. Give one of each for every row.")
    entries = read_times(column, "entry", "the time at which it came under observation")
    if (is_late := entries > times).any():
        raise ValueError(
            f"The entry is after the time in {is_late.sum():,} rows, first in row {column.index[is_late.argmax()]}. "
            "Give both on one scale: with age as that scale, the time is the age at entry plus the follow-up."
        )
    return entries


def read_times(
    column: pd.Series, noun: str = "time", meaning: str = "the time to its event or to the end of its follow-up"
) -> np.ndarray:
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
                f"The {noun} is {fault} in {is_wrong.sum():,} rows, first in row {column.index[is_wrong.argmax()]}. "
                f"Give each row {meaning}, from 0."
            )
    return values
