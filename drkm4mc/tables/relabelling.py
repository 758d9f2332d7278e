"""Giving a new table's labelled columns the form that they had at fit, whatever values they now hold."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from drkm4mc.tables.levels import match_levels
from drkm4mc.value_labels import VALUE_LABELS, Labels, ValueLabels


def relabelled(frame: pd.DataFrame, levels_by_name: Mapping[str, Sequence[str]]) -> pd.DataFrame:
    """With labels where those are the model's levels, and with codes elsewhere."""
    value_labels = frame.attrs.get(VALUE_LABELS)
    if not isinstance(value_labels, ValueLabels):
        return frame
    frame = frame.copy(deep=False)
    for name in value_labels.keys() & set(frame):
        frame[name] = _as_at_fit(frame[name], value_labels[name], levels_by_name.get(name, ()))
    frame.attrs = {}
    return frame


def _as_at_fit(column: pd.Series, labels: Labels, levels: Sequence[str]) -> pd.Series:
    def n_levels_among(values: list[object]) -> int:
        return int(np.sum(match_levels(pd.Series(values, dtype=object), levels) >= 0))

    has_labels = isinstance(column.dtype, pd.CategoricalDtype)
    needs_labels = n_levels_among(list(labels.by_code.values())) >= max(1, n_levels_among(list(labels.by_code)))
    if has_labels == needs_labels:
        return column
    changes: dict[object, object] = dict(labels.by_code)
    if has_labels:
        changes = {label: np.nan if code in labels.non_answers else code for code, label in labels.by_code.items()}
    return column.astype(object).map(lambda cell: changes.get(cell, cell), na_action="ignore")
