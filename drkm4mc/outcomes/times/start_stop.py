"""Noticing the counting-process form, in which each row is one interval of a person's follow-up."""

import numpy as np
import pandas as pd

from drkm4mc.advice import Advice
from drkm4mc.outcomes.labelled import LabelledRows

_LEAST_CASES = 10  # people with an event and several rows. Fewer may fit the form by chance
_LEAST_LATER = (30, 0.15)  # intervals after a person's first, and their share of the rows: the same
_MOST_BY_CHANCE = 0.5  # of the entries would meet a row's time if they were one step later, in sparse times
_MOST_VISITS = 50  # on average. Larger groups are sites, within which entries meet times by accident too
_AGREEMENT = 0.9  # the share of either that must fit the form, since a table may have lost some rows


def check_not_start_stop(rows: LabelledRows) -> None:
    sign = _sign_in_the_entries(rows) if (rows.y["entry"] > 0).any() else _sign_in_the_columns(rows)
    if sign:
        cause = (
            f"These rows look like start–stop intervals of each person's follow-up: {sign}. Taken as they are, they "
            "would not give the risk from a visit. Make landmark rows of them, with "
        )
        raise ValueError(Advice(cause, Advice("km.landmarks", for_command="--start and --id"), "."))


def _sign_in_the_columns(rows: LabelledRows) -> str | None:
    for name, column in rows.schema.numeric_columns.items():
        if _are_starts(rows.X[:, column], rows.y):
            return f"{name!r} is where another row's time ends"
    return "only the longest time of each group ever has the event" if _only_last_rows_have_events(rows) else None


def _sign_in_the_entries(rows: LabelledRows) -> str | None:
    """Whole days or years meet others' times by chance, so the match must be within a person, or of sparse times."""
    entry, time = np.maximum(rows.y["entry"], 0), rows.y["time"]
    later = entry > entry.min()
    if later.sum() < _LEAST_CASES:
        return None
    person = rows.people.person
    are_people = rows.people.are_grouped and np.bincount(person).mean() < _MOST_VISITS
    is_own_stop = np.isin(person + 1j * entry, person + 1j * time)[later]
    step = np.diff(np.union1d(entry, time)).min()
    are_sparse = np.isin(np.round((entry[later] + step) / step), np.round(time / step)).mean() < _MOST_BY_CHANCE
    is_chained = (are_people and is_own_stop.mean() >= _AGREEMENT) or (are_sparse and _are_starts(entry, rows.y))
    return "most rows enter where another row's time ends" if is_chained else None


def _are_starts(start: np.ndarray, y: np.ndarray) -> bool:
    """Whether each value lies before its row's time, and is either the origin or the time of a row of its own."""
    if not (start < y["time"]).all():
        return False
    later = pd.Series(start[start > start.min()]).value_counts()
    stops = pd.Series(y["time"]).value_counts().reindex(later.index, fill_value=0)
    are_many = later.sum() >= max(_LEAST_LATER[0], _LEAST_LATER[1] * len(y))
    return are_many and np.minimum(later, stops).sum() >= _AGREEMENT * later.sum()


def _only_last_rows_have_events(rows: LabelledRows) -> bool:
    people, time, event = rows.people, rows.y["time"], rows.y["cause"] > 0
    if not people.are_grouped:
        return False
    first_event = -people.largest(np.where(event, -time, np.nan))
    shortest, longest = -people.largest(-time), people.largest(time)
    is_case = ~np.isnan(first_event) & (shortest < longest)
    return is_case.sum() >= _LEAST_CASES and np.mean(first_event[is_case] == longest[is_case]) >= _AGREEMENT
