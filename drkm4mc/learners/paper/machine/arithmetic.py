"""HAND-TUNED ARITHMETIC: the inner loops, written for the compiler rather than for the reader."""

import numpy as np
from numba import njit
from numpy.typing import DTypeLike

from drkm4mc.compiling import compiled
from drkm4mc.learners.numerics.exponential import FAST_MATH, exp32, exp64

DISTANCE_TILE_CELLS = 8192  # of the columns read at a time: staying in the fastest cache against loop overhead
DISTANCE_TILE_LEAST_POINTS = 256  # however many columns there are, so that the vector loops stay long
_INDEX_MASK = 1023  # the low bits in which `near_argmax` carries an index


@compiled(nogil=True, fastmath=FAST_MATH)
def fill_rbf(
    points: np.ndarray, columns: np.ndarray, sigma: float, offset: float, out: np.ndarray, targets: np.ndarray
) -> None:
    """Set out[targets[i], j] = exp(-sigma |points[i] - columns[:, j]|²) + offset.

    Distances come from differences rather than from a matrix product, which would lose them to
    cancellation when features are large.

    Parameters
    ----------
    points : ndarray of shape (n_points, n_columns)
    columns : ndarray of shape (n_columns, n_others)
    out : ndarray of shape (n_stored, n_others or more)
    targets : ndarray of shape (n_points,)
        The row of `out` that each point fills.
    """
    p, width = columns.shape
    step = max(DISTANCE_TILE_LEAST_POINTS, DISTANCE_TILE_CELLS // (p + 2) // 32 * 32)
    squares = np.empty(step, out.dtype)
    for start in range(0, width, step):
        stop = min(start + step, width)
        size = stop - start
        for i in range(len(points)):
            x = points[i]
            for j in range(size):
                squares[j] = 0
            for k in range(0, p - 3, 4):
                c0, c1 = columns[k, start:stop], columns[k + 1, start:stop]
                c2, c3 = columns[k + 2, start:stop], columns[k + 3, start:stop]
                x0, x1, x2, x3 = x[k], x[k + 1], x[k + 2], x[k + 3]
                for j in range(size):
                    d0, d1, d2, d3 = c0[j] - x0, c1[j] - x1, c2[j] - x2, c3[j] - x3
                    squares[j] = squares[j] + d0 * d0 + d1 * d1 + d2 * d2 + d3 * d3
            for k in range(p - p % 4, p):
                c0, x0 = columns[k, start:stop], x[k]
                for j in range(size):
                    d0 = c0[j] - x0
                    squares[j] += d0 * d0
            row = out[targets[i], start:stop]
            if out.itemsize == 4:
                rate, shift = np.float32(-sigma), np.float32(offset)
                for j in range(size):
                    row[j] = exp32(rate * np.float32(squares[j])) + shift
            else:
                for j in range(size):
                    row[j] = exp64(-sigma * squares[j]) + offset


def as_columns(points: np.ndarray, dtype: DTypeLike = np.float64) -> np.ndarray:
    """The layout in which `rbf` takes its second set of points: shape (n_columns, n_points)."""
    return np.array(points.T, dtype=dtype, order="C")


def rbf(points: np.ndarray, columns: np.ndarray, sigma: float, offset: float = 0.0) -> np.ndarray:
    """The Gaussian kernel between `points` and `as_columns(others)`, in the precision of the latter.

    Returns
    -------
    ndarray of shape (n_points, n_others)
    """
    if points.shape[1] != len(columns):  # compiled code trusts them
        raise ValueError("The points and the centres have different numbers of columns.")
    out = np.empty((len(points), columns.shape[1]), columns.dtype)
    points = np.require(points, columns.dtype, ["C", "W"])
    fill_rbf(points, columns, float(sigma), float(offset), out, np.arange(len(points)))
    return out


@compiled(nogil=True, fastmath=True)
def add_rows(rows: np.ndarray, slots: np.ndarray, factors: np.ndarray, f: np.ndarray) -> None:
    """f += Σ factors[i]·rows[slots[i]]. Eight rows at a time, because memory sets the pace.

    Parameters
    ----------
    rows : ndarray of shape (n_stored, n_points)
    slots, factors : ndarray of shape (n_terms,)
    f : ndarray of shape (n_points,)
        Updated in place.
    """
    scaled = factors.astype(rows.dtype)
    count = len(slots)
    for i in range(0, count - 7, 8):
        r0, r1, r2, r3 = rows[slots[i]], rows[slots[i + 1]], rows[slots[i + 2]], rows[slots[i + 3]]
        r4, r5, r6, r7 = rows[slots[i + 4]], rows[slots[i + 5]], rows[slots[i + 6]], rows[slots[i + 7]]
        a0, a1, a2, a3 = scaled[i], scaled[i + 1], scaled[i + 2], scaled[i + 3]
        a4, a5, a6, a7 = scaled[i + 4], scaled[i + 5], scaled[i + 6], scaled[i + 7]
        for j in range(len(f)):
            first = a0 * r0[j] + a1 * r1[j] + a2 * r2[j] + a3 * r3[j]
            f[j] += first + a4 * r4[j] + a5 * r5[j] + a6 * r6[j] + a7 * r7[j]
    for i in range(count - count % 8, count):
        r0, a0 = rows[slots[i]], scaled[i]
        for j in range(len(f)):
            f[j] += a0 * r0[j]


@njit(inline="always")
def float_bits(values: np.ndarray) -> np.ndarray:
    """A view of double-precision `values` for `near_argmax`, which follows later changes to them."""
    return values.view(np.int64)


@njit(inline="always")
def near_argmax(bits: np.ndarray) -> int:
    """The place of the largest of at most 1,024 non-negative values, to 12 digits, from their `float_bits`.

    Such floats sort as their bits do, and an integer maximum vectorises where an arg-max does not. Each
    value's lowest bits are replaced by its index.
    """
    top = 0
    for i in range(len(bits)):
        top = max(top, (bits[i] & ~_INDEX_MASK) | i)
    return top & _INDEX_MASK
