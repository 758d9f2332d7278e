"""Values that only a handful of rows have. Nothing can be learnt from them, and a model that tried would show them."""

from dataclasses import replace

import numpy as np
import pandas as pd

from drkm4mc.outcomes.labelled import LabelledRows
from drkm4mc.tables.cleaning import listed_columns
from drkm4mc.tables.columns import POOLED
from drkm4mc.tables.handful import departures, least_rows, usual_values
from drkm4mc.tables.schema import Schema


def without_rare_levels(rows: LabelledRows, counted: np.ndarray) -> LabelledRows:
    """Take the levels that few of the `counted` rows have out of the schema.

    If together they have enough rows they are pooled. Otherwise those rows take the commonest level.
    """
    schema = rows.schema
    least = least_rows(counted.sum())
    changed = {}
    for column, (name, levels) in enumerate(zip(schema.names, schema.levels, strict=True)):
        if levels and name not in schema.ordered:
            numbers = schema.level_numbers(rows.X, column)
            counts = np.bincount(numbers[counted & (numbers >= 0)], minlength=len(levels))
            if (counts < least).any():
                changed[name] = _pooled(numbers, np.array(levels, object), counts, least)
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
        f"In {listed_columns(list(changed))}, levels of under {least} rows are too rare to learn from or to keep. "
        "They are pooled or, if too few even so, count as the commonest in training and as gaps afterwards."
    )
    return replace(rows, X=new_schema.encode(frame), schema=new_schema, notes=[*rows.notes, note])


def _pooled(numbers: np.ndarray, levels: np.ndarray, counts: np.ndarray, least: int) -> pd.Categorical:
    is_kept = (counts >= least) & (levels != POOLED)
    has_pool = counts[~is_kept].sum() >= least or not is_kept.any()
    stand_in = is_kept.sum() if has_pool else counts[is_kept].argmax()
    new_number = np.append(np.where(is_kept, np.cumsum(is_kept) - 1, stand_in), -1)
    return pd.Categorical.from_codes(new_number[numbers], [*levels[is_kept], *[POOLED] * int(has_pool)])


def without_rare_values(rows: LabelledRows, counted: np.ndarray, keeps_ranks: bool) -> LabelledRows:
    """Make a column constant if few of the `counted` rows depart from its usual value, or few observe it.

    A learner that `keeps_ranks` takes an ordered category as one number. Others see an indicator for each level.
    """
    schema = rows.schema
    least = least_rows(counted.sum())
    X = rows.X if counted.all() else rows.X[counted]
    usual = usual_values(X)
    n_departures = departures(X, usual).sum(axis=0)
    n_observed = (~np.isnan(X)).sum(axis=0)
    is_rare = (n_departures > 0) & (n_departures < least)
    is_scarce = (n_observed > 0) & (n_observed < least)
    for span in schema.ordered_spans if keeps_ranks else ():
        is_rare[span] &= n_departures[span].max() < least
    if not (is_rare | is_scarce).any():
        return rows

    constant = np.flatnonzero(is_rare | is_scarce)
    X = rows.X.copy()
    X[:, constant] = np.where(np.isnan(X[:, constant]), np.nan, usual[constant])
    X[:, is_scarce] = 0
    unused = (*schema.unused, *_names(schema, is_scarce))
    names = listed_columns(_names(schema, is_rare | is_scarce))
    note = (
        f"Under {least} rows have anything but the usual value in {names}. "
        "That is too few to learn from or to keep, so the model does not use those values."
    )
    return replace(rows, X=X, schema=replace(schema, unused=unused), notes=[*rows.notes, note])


def _names(schema: Schema, is_marked: np.ndarray) -> list[str]:
    return [schema.names[column] for column in np.unique(schema.column_of[is_marked])]
