"""Values that only a handful of people have. Nothing can be learnt from them, and a model would show them."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd

from drkm4mc.advice import TableWarning
from drkm4mc.outcomes.labelled import LabelledRows
from drkm4mc.tables.cleaning import listed_columns
from drkm4mc.tables.columns import POOLED
from drkm4mc.tables.handful import departures, usual_values
from drkm4mc.tables.people import People
from drkm4mc.tables.schema import Schema


def without_rare_levels(rows: LabelledRows, counted: np.ndarray) -> LabelledRows:
    """Take the levels that few of the `counted` rows have out of the schema.

    If together they have enough rows they are pooled. Otherwise those rows take the commonest level.
    """
    schema = rows.schema
    people = rows.people.among(counted)
    changed = {}
    for column, (name, levels) in enumerate(zip(schema.names, schema.levels, strict=True)):
        if levels and name not in schema.ordered:
            numbers = schema.level_numbers(rows.X, column)
            if people.are_few_by_code(numbers[counted], len(levels)).any():
                changed[name] = _pooled(numbers, np.array(levels, object), counted, people)
    if not changed:
        return rows

    new_levels = {name: column.categories.tolist() for name, column in changed.items()}
    pooled = [name for name in schema.names if name in schema.pooled and name not in changed]
    pooled += [name for name, levels in new_levels.items() if levels[-1] == POOLED]
    all_levels = [new_levels.get(name, old) for name, old in zip(schema.names, schema.levels, strict=True)]
    new_schema = replace(schema, levels=all_levels, pooled=tuple(pooled))
    frame = schema.decode(rows.X)
    for name, values in changed.items():
        frame[name] = values
    note = (
        f"In {listed_columns(list(changed))}, levels of under {people.least} {people.noun} are too rare to learn "
        "from or to keep. They are pooled or, if too few even so, count as the commonest in training and as gaps "
        "afterwards."
    )
    emptied = [name for name, column in changed.items() if np.mean(column == POOLED) > 0.5]
    if emptied and people.are_grouped:
        warnings.warn(
            f"Most levels of {listed_columns(emptied)} belong to under {people.least} groups, and are pooled. They say "
            "nothing of a new group, and a saved model would show a group's outcome. If the groups are sites at which "
            "the model will be used, leave the groups out.",
            TableWarning,
            stacklevel=6,
        )
    return replace(rows, X=new_schema.encode(frame), schema=new_schema, notes=[*rows.notes, note])


def _pooled(numbers: np.ndarray, levels: np.ndarray, counted: np.ndarray, people: People) -> pd.Categorical:
    """`people` are those of the `counted` rows."""
    known = numbers[counted]
    counts = np.bincount(known[known >= 0], minlength=len(levels))
    is_kept = ~people.are_few_by_code(known, len(levels)) & (levels != POOLED)
    has_pool = not people.are_few(np.isin(known, np.flatnonzero(~is_kept))) or not is_kept.any()
    stand_in = is_kept.sum() if has_pool else counts[is_kept].argmax()
    new_number = np.append(np.where(is_kept, np.cumsum(is_kept) - 1, stand_in), -1)
    return pd.Categorical.from_codes(new_number[numbers], [*levels[is_kept], *[POOLED] * int(has_pool)])


def without_rare_values(rows: LabelledRows, counted: np.ndarray, keeps_ranks: bool) -> LabelledRows:
    """Make a column constant if few of the `counted` rows depart from its usual value, or few observe it.

    A learner that `keeps_ranks` takes an ordered category as one number. Others see an indicator for each level.
    """
    schema = rows.schema
    people = rows.people.among(counted)
    X = rows.X if counted.all() else rows.X[counted]
    usual = usual_values(X)
    departs, is_observed = departures(X, usual), ~np.isnan(X)
    few_depart = people.are_few(departs)
    is_rare = departs.any(axis=0) & few_depart
    is_scarce = is_observed.any(axis=0) & people.are_few(is_observed)
    for span in schema.ordered_spans if keeps_ranks else ():
        is_rare[span] &= few_depart[span].all()
    if not (is_rare | is_scarce).any():
        return rows

    constant = np.flatnonzero(is_rare | is_scarce)
    X = rows.X.copy()
    X[:, constant] = np.where(np.isnan(X[:, constant]), np.nan, usual[constant])
    X[:, is_scarce] = 0
    unused = (*schema.unused, *_names(schema, is_scarce))
    names = listed_columns(_names(schema, is_rare | is_scarce))
    note = (
        f"Under {people.least} {people.noun} have anything but the usual value in {names}. "
        "That is too few to learn from or to keep, so the model does not use those values."
    )
    return replace(rows, X=X, schema=replace(schema, unused=unused), notes=[*rows.notes, note])


def _names(schema: Schema, is_marked: np.ndarray) -> list[str]:
    return [schema.names[column] for column in np.unique(schema.column_of[is_marked])]
