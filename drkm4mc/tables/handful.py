"""How few rows are too few for a model, or a report, to show anything of."""

import numpy as np

HANDFUL = 5  # nothing that is stored or reported rests on fewer rows: their privacy against detail
ROWS_PER_HANDFUL = 10  # or, in a small table, on less than one in this many


_MEDIAN_ROWS = 2000


def least_rows(n_rows: int) -> int:
    """The fewest of `n_rows` rows that are more than a handful. A tiny table would otherwise lose everything."""
    return int(min(HANDFUL, n_rows // ROWS_PER_HANDFUL))


def usual_values(X: np.ndarray) -> np.ndarray:
    """Each column's median among some of the rows, shape (n_columns,). It is NaN if none of them observes it."""
    ordered = np.sort(X[:: 1 + len(X) // _MEDIAN_ROWS], axis=0)
    middle = (~np.isnan(ordered)).sum(axis=0) // 2
    return np.take_along_axis(ordered, middle[None], axis=0)[0]


def departures(X: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """The observed cells that differ from their column's `usual` value, shape (n_rows, n_columns)."""
    return (usual > X) | (usual < X)


def trimmed_rows(n_observed: np.ndarray) -> np.ndarray:
    """How many of a column's most extreme values, at each end, nothing that is stored may rest on."""
    return np.minimum(HANDFUL - 1, n_observed // ROWS_PER_HANDFUL)
