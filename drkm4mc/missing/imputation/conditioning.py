"""The compiled loop that conditions a normal distribution on the observed part of each row.

Let P be the precision and g a row's missing columns. With R the inverse of the lower Cholesky factor of P[g, g],
the gaps have covariance RᵀR, and a draw of them is

    mean[g] + Rᵀ(shift + noise),    shift = -R P[g, :] (row - mean),

where the gaps of (row - mean) count as 0. The steps write into buffers that `condition` allocates once. Of those
that are indexed by gap, only the first `n_gaps` entries mean anything.
"""

import numpy as np
from numba import njit

from drkm4mc.compiling import compiled

# The steps run once for each row, so they are inlined.
_step = njit(inline="always", error_model="numpy")


@_step
def _find_gaps(Z: np.ndarray, row: int, mean: np.ndarray, gaps: np.ndarray, centred: np.ndarray) -> tuple[int, bool]:
    """Write the columns of a row's gaps to `gaps`, and the row less the mean to `centred`.

    Returns the number of gaps, and whether `gaps` already began with those columns.
    """
    n_gaps = 0
    unchanged = True
    for column in range(len(centred)):
        centred[column] = 0.0 if np.isnan(Z[row, column]) else Z[row, column] - mean[column]
        if np.isnan(Z[row, column]):
            unchanged = unchanged and gaps[n_gaps] == column
            gaps[n_gaps] = column
            n_gaps += 1
    return n_gaps, unchanged


@_step
def _invert_cholesky(
    precision: np.ndarray, gaps: np.ndarray, n_gaps: int, root: np.ndarray, cholesky_row: np.ndarray
) -> None:
    """Write R to `root`. Each of its rows is found from the rows before it; `cholesky_row` is scratch space."""
    for a in range(n_gaps):
        diagonal = precision[gaps[a], gaps[a]]
        pivot = diagonal
        for b in range(a):
            cholesky_row[b] = 0.0
            for c in range(b + 1):
                cholesky_row[b] += root[b, c] * precision[gaps[a], gaps[c]]
            pivot -= cholesky_row[b] ** 2
        root[a, a] = 1 / np.sqrt(max(pivot, 1e-12 * diagonal))
        for c in range(a):
            root[a, c] = 0.0
            for b in range(c, a):
                root[a, c] -= root[a, a] * cholesky_row[b] * root[b, c]


@_step
def _find_shift(
    precision: np.ndarray, centred: np.ndarray, gaps: np.ndarray, n_gaps: int, root: np.ndarray, shift: np.ndarray
) -> None:
    """Write to `shift` how far the observed columns move the mean of the gaps, in units of the noise."""
    shift[:n_gaps] = 0.0
    for a in range(n_gaps):
        gradient = 0.0  # of the log density, along this gap
        for column in range(len(centred)):
            gradient -= precision[gaps[a], column] * centred[column]
        for b in range(a, n_gaps):
            shift[b] += root[b, a] * gradient


@_step
def _add_covariance(root: np.ndarray, gaps: np.ndarray, n_gaps: int, weight: float, total: np.ndarray) -> None:
    """Add `weight` times RᵀR to the gaps' rows and columns of `total`."""
    for b in range(n_gaps):
        for a in range(b + 1):
            for c in range(b + 1):
                total[gaps[a], gaps[c]] += weight * root[b, a] * root[b, c]


@compiled(nogil=True, error_model="numpy")
def condition(
    Z: np.ndarray, mean: np.ndarray, precision: np.ndarray, noise: np.ndarray, weight: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Fill each row's gaps from their normal distribution given its observed columns.

    Parameters
    ----------
    Z : ndarray of shape (n_rows, n_columns)
        NaN marks the gaps.
    mean : ndarray of shape (n_columns,)
    precision : ndarray of shape (n_columns, n_columns)
    noise : ndarray of shape (n_missing_cells, n_draws)
        Standard normals for each gap, in reading order. Zeros give the conditional means.
    weight : ndarray of shape (n_rows,) or (0,)
        If empty, `covariance_sum` is left at zero.

    Returns
    -------
    completed : ndarray of shape (n_rows, n_draws, n_columns)
    half_log_det : ndarray of shape (n_rows,)
        Half the log determinant of each row's conditional covariance.
    covariance_sum : ndarray of shape (n_columns, n_columns)
        The weighted sum of those covariances.
    """
    n_rows, n_columns = Z.shape
    n_draws = noise.shape[1]
    completed = np.empty((n_rows, n_draws, n_columns))
    half_log_det = np.zeros(n_rows)
    covariance_sum = np.zeros((n_columns, n_columns))

    gaps = np.empty(n_columns, np.int64)
    centred = np.empty(n_columns)
    shift = np.empty(n_columns)
    cholesky_row = np.empty(n_columns)
    root = np.zeros((n_columns, n_columns))

    n_previous_gaps = -1
    first_cell = 0  # where this row's gaps start in `noise`
    for row in range(n_rows):
        n_gaps, unchanged = _find_gaps(Z, row, mean, gaps, centred)
        # Consecutive rows with one pattern share a factorisation.
        if not unchanged or n_gaps != n_previous_gaps:
            _invert_cholesky(precision, gaps, n_gaps, root, cholesky_row)
            n_previous_gaps = n_gaps
        _find_shift(precision, centred, gaps, n_gaps, root, shift)

        for draw in range(n_draws):
            for column in range(n_columns):
                completed[row, draw, column] = Z[row, column]
            for a in range(n_gaps):
                value = mean[gaps[a]]
                for b in range(a, n_gaps):
                    value += root[b, a] * (shift[b] + noise[first_cell + b, draw])
                completed[row, draw, gaps[a]] = value
        first_cell += n_gaps

        for a in range(n_gaps):
            half_log_det[row] += np.log(root[a, a])
        if len(weight):
            _add_covariance(root, gaps, n_gaps, weight[row], covariance_sum)
    return completed, half_log_det, covariance_sum
