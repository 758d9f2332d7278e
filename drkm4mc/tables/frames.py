"""Any two-dimensional input as a DataFrame."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import check_array

TableLike = ArrayLike | pd.DataFrame


def as_frame(X: Any) -> pd.DataFrame:
    """Any two-dimensional input as a DataFrame, with masked cells missing."""
    if not isinstance(X, pd.DataFrame):
        if np.ma.isMaskedArray(X):
            X = np.ma.filled(X.astype(float if X.dtype.kind in "biuf" else object), np.nan)
        elif isinstance(X, list | tuple):
            X = np.array(X, dtype=object)
        elif hasattr(X, "to_pandas"):
            return as_frame(X.to_pandas())
        X = pd.DataFrame(check_array(X, dtype=None, ensure_all_finite=False, input_name="X"), copy=False)
    if 0 in X.shape:
        raise ValueError(f"X has {X.shape[0]} rows and {X.shape[1]} columns. It needs at least one of each.")
    if X.columns.has_duplicates:
        raise ValueError(f"Column {X.columns[X.columns.duplicated()][0]!r} appears twice. Rename or drop one.")
    return X


def has_named_columns(frame: pd.DataFrame) -> bool:
    return all(isinstance(name, str) for name in frame.columns)
