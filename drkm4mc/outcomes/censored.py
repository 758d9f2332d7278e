"""A censored outcome as users give it: times, and events in any of R's codings."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from drkm4mc.advice import Advice, option
from drkm4mc.tables.alignment import check_same_order
from drkm4mc.tables.levels import distinct, folded, spelling

CENSORED = np.dtype([("event", bool), ("time", float)])
_EVENT_WORDS = {"1", "yes", "y", "t", "event", "dead", "died", "death", "deceased", "failed", "failure", "relapse"}
_CENSORED_WORDS = {"0", "no", "n", "f", "no event", "none", "censor", "censored", "alive", "living", "survived"}


def surv(time: ArrayLike, event: ArrayLike, *, event_value: Any = None) -> np.ndarray:
    """A right-censored outcome, for `y`. It is scikit-survival's structured array.

    Parameters
    ----------
    time : array-like of shape (n_rows,)
        Until the event or the end of the row's follow-up, in any unit. Zeros and ties are allowed.
    event : array-like of shape (n_rows,)
        Whether the event happened: 0/1, True/False, R's 1/2 in which 2 is the event, or plain words such as
        "dead" and "alive".
    event_value : optional
        The value of `event` that marks the event, or a list of them. All others count as censored.

    Returns
    -------
    ndarray of shape (n_rows,)
        With the fields "event" and "time".

    Examples
    --------
    >>> import drkm4mc as km
    >>> km.surv([120, 365], ["dead", "alive"]).tolist()
    [(True, 120.0), (False, 365.0)]
    """
    check_same_order(time=time, event=event)
    times, events = (pd.Series(_one_column(name, own)) for name, own in (("time", time), ("event", event)))
    if len(times) != len(events):
        raise ValueError(f"There are {len(times)} times but {len(events)} events. Give one of each for every row.")
    y = np.empty(len(times), CENSORED)
    y["time"], y["event"] = _read_times(times), _read_events(events, event_value)
    return y


def is_censored(y: Any) -> bool:
    return isinstance(y, np.ndarray) and y.dtype.names is not None


def as_censored(y: np.ndarray) -> np.ndarray:
    """From a structured array whose fields have any names. The event comes first, unless only the second is boolean."""
    names = y.dtype.names or ()
    if len(names) != 2:
        raise ValueError("The outcome must be a time and an event for each row. Pass km.surv(time, event) as y.")
    event, time = names[::-1] if y.dtype[1].kind == "b" or names[0] == "time" else names
    return surv(y[time], y[event])


def _one_column(name: str, values: Any) -> Any:
    if np.ndim(values) != 1:
        raise ValueError(f"{name} must have one value for each row, but has the shape {np.shape(values)}.")
    if np.ma.is_masked(values):
        return values.astype(object).filled(np.nan)
    return values if isinstance(values, pd.Series | list | tuple) else np.asarray(values)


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


def _read_events(column: pd.Series, event_value: Any) -> np.ndarray:
    codes, words = distinct(column)
    if (codes < 0).any():
        raise ValueError(
            f"The event is missing in {(codes < 0).sum():,} rows, first in row {column.index[codes.argmin()]}. A row "
            "that was lost to follow-up is censored at the time when it was last seen."
        )
    states = [folded(word) for word in words]
    lone_rows = {words[code]: column.index[codes == code][0] for code in np.flatnonzero(np.bincount(codes) == 1)[:1]}
    marks = (
        _usual_marks(set(states), words, lone_rows) if event_value is None else _named_marks(event_value, states, words)
    )
    return np.isin(states, list(marks))[codes]


def _named_marks(event_value: Any, states: list[str], words: list[str]) -> set[str]:
    named = list(event_value) if isinstance(event_value, list | tuple | set) else [event_value]
    marks = {folded(spelling(value)) for value in named}
    if marks.isdisjoint(states) and len(set(states)) > 1:
        raise ValueError(f"No row's event is {event_value!r}. The states are {sorted(words)[:10]}: name one of them.")
    return marks


def _usual_marks(states: set[str], words: list[str], lone_rows: dict[str, Any]) -> set[str]:
    """`lone_rows` has the row of each word that only one has."""
    if states == {"1", "2"}:
        return {"2"}
    marks = states & _EVENT_WORDS
    is_plain = len(marks) <= 1 and len(states & _CENSORED_WORDS) <= 1
    if is_plain and states <= _EVENT_WORDS | _CENSORED_WORDS:
        return marks
    shown = sorted(words)[:10]
    remedy = Advice("Name the one that is the event, as in ", option("event_value", shown[-1]), ".")
    if lone_rows and len(states) - len(lone_rows) == 2:
        (word, row), *_ = lone_rows.items()
        raise ValueError(
            Advice(f"The event in row {row} is {word!r}, which no other row has. Correct it. Or: ", remedy)
        )
    if len(states) <= 2:
        raise ValueError(Advice(f"It is not clear whether {' or '.join(map(repr, shown))} is the event. ", remedy))
    raise ValueError(
        Advice(
            f"The event has {len(states):,} states, such as {shown}, and the model has two: it happened, or the row "
            "was censored. ",
            remedy,
            " The others then count as censored, so under competing risks the curves overstate that event's chance. "
            "Name several for the time to whichever comes first.",
        )
    )
