"""Encoded points in the user's own values: a category's levels as the table has them, and not as they are spelled."""

import numpy as np
import pandas as pd

from drkm4mc.outcomes.labelled import LabelledRows
from drkm4mc.tables.columns import POOLED


def example_rows(rows: LabelledRows, column: int) -> np.ndarray:
    """The first row with each level of a category, or -1 for a level that none has. Shape (n_levels,)."""
    numbers = rows.schema.level_numbers(rows.X, column)
    found, first = np.unique(numbers, return_index=True)
    examples = np.full(len(rows.schema.levels[column] or ()), -1)
    examples[found[found >= 0]] = first[found >= 0]
    return examples


def as_category(rows: LabelledRows, given: pd.Series, column: int, points: np.ndarray) -> pd.Categorical:
    """With the levels that some row has, in the order of the `given` column's own categories or values."""
    examples = example_rows(rows, column)
    present = np.flatnonzero(examples >= 0)
    values = given.iloc[examples[present]].reset_index(drop=True)
    is_pooled = np.array(rows.schema.levels[column])[present] == POOLED
    in_order = np.argsort(pd.factorize(values, sort=True)[0] + len(values) * is_pooled)
    labels = values.astype(object).mask(is_pooled, POOLED)[in_order]
    place = np.zeros(len(examples), int)
    place[present[in_order]] = np.arange(len(present))
    return pd.Categorical.from_codes(place[rows.schema.level_numbers(points, column)], pd.Index(labels, dtype=object))
