"""Two-part imputation of semi-continuous columns, such as costs that are mostly 0 (Olsen and Schafer, 2001).

No normal score can stand for a heap of one value at a column's floor or ceiling. So whether a cell is in the heap is
imputed as a column of its own, and the other values as if the heap's were missing.
"""

from typing import Any, NamedTuple

import pandas as pd

LEAST_SHARE = 0.25  # of the observed cells, for a value to be a heap
LEAST_OTHERS = 20  # observed cells outside the heap, from which their own distribution is learnt


class Heap(NamedTuple):
    value: Any
    indicator: str


def find_heaps(frame: pd.DataFrame) -> dict[str, Heap]:
    """By the name of each numeric column that has gaps and a heap."""
    heaps = {}
    for name, column in frame.select_dtypes("number").items():
        counts = column.value_counts()
        if len(counts) < 3 or not column.hasnans:
            continue
        mode, n_others = counts.index[0], counts.iloc[1:].sum()
        is_heap = mode in (column.min(), column.max()) and counts.iloc[0] >= LEAST_SHARE * counts.sum()
        if is_heap and n_others >= LEAST_OTHERS:
            heaps[str(name)] = Heap(mode, f"whether {name} is {mode}")
    return heaps


def in_two_parts(frame: pd.DataFrame, heaps: dict[str, Heap]) -> pd.DataFrame:
    """The indicators are the last columns."""
    parts = {}
    for name, heap in heaps.items():
        is_in_heap = frame[name].isin([heap.value])
        parts[name] = frame[name].mask(is_in_heap)
        parts[heap.indicator] = is_in_heap.astype(float).mask(frame[name].isna())
    return frame.assign(**parts)
