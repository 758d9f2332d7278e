"""Hiding from a normal model the cells whose covariances would be one person's other values."""

from collections.abc import Sequence

import numpy as np

from drkm4mc.tables.handful import HANDFUL, departures, usual_values
from drkm4mc.tables.people import People


def hide_lone_cells(X: np.ndarray, y: np.ndarray, categories: Sequence[slice], people: People) -> np.ndarray:
    """The rows with a gap wherever only a handful in a stratum depart from its usual value, or observe the column."""
    is_lone = np.zeros(X.shape, bool)
    for stratum in np.unique(y):
        in_stratum = y == stratum
        rows, members = X[in_stratum], people.among(in_stratum)
        least = min(people.least, 1 + people.count(in_stratum) // (HANDFUL - 1))
        for marked in (departures(rows, usual_values(rows)), ~np.isnan(rows)):
            is_lone[in_stratum] |= marked & (members.count(marked) < least)
    if not is_lone.any():
        return X
    for span in categories:
        is_lone[:, span] = is_lone[:, span].any(axis=1, keepdims=True)
    return np.where(is_lone, np.nan, X)


def hide_outliers(X: np.ndarray, people: People) -> np.ndarray:
    """The rows with a gap wherever one of a handful of people holds a large part of its column's variance."""
    if people.least < HANDFUL:
        return X
    for _ in range(HANDFUL - 1):
        distances = np.abs(np.nan_to_num(X - usual_values(X)))
        squares = (distances / np.maximum(distances.max(axis=0), 1e-300)) ** 2
        is_outlier = (HANDFUL - 1) * people.total(squares) > squares.sum(axis=0)
        if not is_outlier.any():
            break
        X = np.where(is_outlier, np.nan, X)
    return X
