"""Checking that what is given for each row belongs to that row."""

from typing import Any

import numpy as np
import pandas as pd


def per_row(name: str, values: Any, n: int) -> np.ndarray:
    """One number for each of `n` rows, shape (n,)."""
    values = np.array(values, dtype=float)
    if values.shape != (n,):
        raise ValueError(f"{name} has shape {values.shape}, but X has {n} rows. Give one value for each row.")
    return values


def check_same_order(**given: Any) -> None:
    """Rows are matched by position, so pandas objects that list the same rows in different orders would be mixed up."""
    indexes = {name: value.index for name, value in given.items() if isinstance(value, pd.Series | pd.DataFrame)}
    if not indexes:
        return
    first_name, first = next(iter(indexes.items()))
    for name, index in indexes.items():
        if len(index) == len(first) and not index.equals(first) and index.isin(first).all() and first.isin(index).all():
            raise ValueError(
                f"{first_name} and {name} have the same index in different orders, and rows are matched by position. "
                f"Pass {name}.loc[{first_name}.index] to match them by the index, or {name}.to_numpy() if their "
                "positions already agree."
            )
