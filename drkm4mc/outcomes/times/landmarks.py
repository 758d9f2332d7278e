"""From start–stop rows to landmark rows (van Houwelingen, 2007): each visit, with the time that remained after it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from drkm4mc.outcomes.times.censored import coded, read_times
from drkm4mc.outcomes.times.event_coding import EventCoding, States
from drkm4mc.outcomes.times.finding_codings import stated_coding
from drkm4mc.tables.cleaning import listed_columns
from drkm4mc.tables.frames import TableLike, as_frame


class Landmarks(NamedTuple):
    """X, y and `groups=` for `dr`, `validate` or `evaluate`, with a row for each of the table's, in its order."""

    X: pd.DataFrame
    y: np.ndarray
    groups: pd.Series


def landmarks(
    table: TableLike, *, id: str, start: str, stop: str, event: str, event_value: Any = None, censored: Any = None
) -> Landmarks:
    """Turn start–stop rows into landmark rows, so that a prediction runs from a visit.

    Parameters
    ----------
    table : DataFrame
        Each row is one interval of a patient's follow-up, with the measurements from its start. Any order will do.
    id, start, stop, event : str
        The columns of the patient, of the interval's ends, and of the patient's state at its stop.
    event_value, censored : optional
        As in `surv`.

    Returns
    -------
    X : DataFrame
        The other columns, and `start` as the time so far.
    y : ndarray
        The time from each visit to the end of that patient's follow-up, and the state then.
    groups : Series
        The patients. Pass them on, so that each one's visits stay together.

    Examples
    --------
    >>> import pandas as pd
    >>> import drkm4mc as km
    >>> visits = pd.DataFrame({"id": [7, 7], "t0": [0, 90], "t1": [90, 200], "dead": [0, 1], "bili": [1.2, 3.4]})
    >>> X, y, groups = km.landmarks(visits, id="id", start="t0", stop="t1", event="dead")
    >>> list(X), y.tolist()
    (['t0', 'bili'], [(True, 200.0), (True, 110.0)])
    """
    frame = as_frame(table)
    names = [id, start, stop, event]
    if len(set(names)) < len(names) or not set(names) <= set(frame):
        raise ValueError(
            f"id, start, stop and event are {names}. Name four different columns of {listed_columns(list(frame))}."
        )
    find_coding = partial(stated_coding, event_value=event_value, censored=censored)
    y = remaining_follow_up(frame[id], frame[start], frame[stop], frame[event], find_coding)
    return Landmarks(frame.drop(columns=[id, stop, event]), y, frame[id])


def remaining_follow_up(
    patient: pd.Series,
    start: pd.Series,
    stop: pd.Series,
    event: pd.Series,
    find_coding: Callable[[States], EventCoding],
) -> np.ndarray:
    """The outcome of each interval's landmark row."""

    def refuse(is_wrong: np.ndarray, cause: str, remedy: str) -> None:
        if is_wrong.any():
            raise ValueError(
                f"{cause} in {is_wrong.sum():,} rows, first in row {start.index[is_wrong.argmax()]}. {remedy}"
            )

    starts = read_times(start, "start", "the time of its visit")
    stops = read_times(stop, "stop", "the time at which its interval ends")
    states = States.of(event)
    coding = replace(find_coding(states), time_column=str(stop.name), start_column=str(start.name))
    state, person = states.numbers(coding), pd.factorize(patient)[0]
    refuse(person < 0, f"{patient.name!r} is missing", "Give each interval its patient.")
    refuse(stops < starts, "The interval stops before it starts", "Give both as times since the patient's first visit.")

    order = np.lexsort((state > 0, stops, starts, person))
    is_last = np.diff(person[order], append=-1) != 0
    earlier, later = order[~is_last], order[1:][~is_last[:-1]]
    overlaps, ends_early = np.zeros((2, len(order)), bool)
    overlaps[later] = starts[later] < stops[earlier] - 1e-9 * stops.max()
    ends_early[earlier] = state[earlier] > 0
    refuse(overlaps, "The interval overlaps the patient's one before", "Start each where that one stops, or later.")
    refuse(
        ends_early,
        "An event comes before the patient's last interval",
        "Give it only in the interval that it ends, and leave out any later ones. Recurrent events are not modelled.",
    )
    last_row = order[is_last][person]
    return coded(np.maximum(stops[last_row] - starts, 0), state[last_row], coding)
