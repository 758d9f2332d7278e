"""Noticing the counting-process form, in which each row is one interval of a person's follow-up."""

import numpy as np
import pandas as pd

from drkm4mc.outcomes.labelled import LabelledRows

_LEAST_CASES = 10  # people with an event and several rows. Fewer may fit the form by chance
_LEAST_LATER = (30, 0.15)  # intervals after a person's first, and their share of the rows: the same
_AGREEMENT = 0.9  # the share of either that must fit the form, since a table may have lost some rows


def check_not_start_stop(rows: LabelledRows) -> None:
    starts = [name for name, column in rows.schema.numeric_columns.items() if _are_starts(rows.X[:, column], rows.y)]
    if starts:
        sign = f"{starts[0]!r} is where another row's time ends"
    elif _only_last_rows_have_events(rows):
        sign = "only the longest time of each group ever has the event"
    else:
        return
    raise ValueError(
        f"These rows look like start–stop intervals of each person's follow-up: {sign}. Each would count as a person "
        "of its own, which makes every risk too low. Give one row for each person, with the columns of the first "
        "interval, and the time and the event of the last."
    )


def _are_starts(start: np.ndarray, y: np.ndarray) -> bool:
    """Whether each value lies before its row's time, and is either the origin or the time of a row of its own."""
    if not (start < y["time"]).all():
        return False
    later = pd.Series(start[start > start.min()]).value_counts()
    stops = pd.Series(y["time"]).value_counts().reindex(later.index, fill_value=0)
    are_many = later.sum() >= max(_LEAST_LATER[0], _LEAST_LATER[1] * len(y))
    return are_many and np.minimum(later, stops).sum() >= _AGREEMENT * later.sum()


def _only_last_rows_have_events(rows: LabelledRows) -> bool:
    people, time, event = rows.people, rows.y["time"], rows.y["event"]
    if not people.are_grouped:
        return False
    first_event = -people.largest(np.where(event, -time, np.nan))
    shortest, longest = -people.largest(-time), people.largest(time)
    is_case = ~np.isnan(first_event) & (shortest < longest)
    return is_case.sum() >= _LEAST_CASES and np.mean(first_event[is_case] == longest[is_case]) >= _AGREEMENT
