"""HAND-TUNED ARITHMETIC: the inner loops, written for the compiler rather than for the reader."""

from typing import Any

import numpy as np
from numba import njit, types
from numba.extending import intrinsic
from numpy.typing import DTypeLike

from drkm4mc.compiling.cache import compiled
from drkm4mc.constants import DISTANCE_TILE_CELLS, DISTANCE_TILE_LEAST_POINTS

# No reassociation: a value must not depend on where in a block its row stands.
_FAST = {"contract", "nnan", "nsz"}
_INDEX_MASK = 1023  # the low bits in which `near_argmax` carries an index


@intrinsic
def _float_from_bits(_: Any, bits: Any) -> Any:
    result = types.float32 if bits.bitwidth == 32 else types.float64

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(result))

    return result(bits), generate


# The C library's exp cannot be vectorised. These write exp(x) = 2^k exp(r), |r| <= log(2)/2, and sum the
# series of exp(r) to the precision of the type.
@njit(inline="always", fastmath=_FAST)
def _exp32(x: np.float32) -> np.float32:
    single = np.float32
    x = max(x, single(-50.0))  # keeps later products clear of slow subnormal numbers
    k = np.floor(x * single(1.4426950408889634) + single(0.5))
    r = x - k * single(0.693359375) + k * single(2.12194440e-4)
    tail = single(1 / 24) + r * (single(1 / 120) + r * single(1 / 720))
    series = single(1) + r * (single(1) + r * (single(1 / 2) + r * (single(1 / 6) + r * tail)))
    return series * _float_from_bits(np.int32((np.int32(k) + np.int32(127)) << np.int32(23)))


@njit(inline="always", fastmath=_FAST)
def _exp64(x: float) -> float:
    z = max(x, -700.0)
    k = np.floor(z * 1.4426950408889634 + 0.5)
    r = z - k * 0.693147180369123816490 - k * 1.90821492927058770002e-10
    s = r * r
    even = 1 / 720 + s * (1 / 40320 + s * (1 / 3628800 + s * (1 / 479001600)))
    odd = 1 / 5040 + s * (1 / 362880 + s * (1 / 39916800))
    series = 1 + (r + s * ((1 / 2 + s * (1 / 24 + s * even)) + r * (1 / 6 + s * (1 / 120 + s * odd))))
    value = series * _float_from_bits((np.int64(np.int32(k)) + 1023) << 52)
    return value if x > -700.0 else 0.0


@compiled(nogil=True, fastmath=_FAST)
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
                    row[j] = _exp32(rate * np.float32(squares[j])) + shift
            else:
                for j in range(size):
                    row[j] = _exp64(-sigma * squares[j]) + offset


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


@compiled(nogil=True, fastmath=_FAST, error_model="numpy")
def _fill_matern(products: np.ndarray, row_norms: np.ndarray, column_norms: np.ndarray, decay: np.ndarray) -> None:
    """Turn inner products into (1 + s) exp(-s), where s is √3 times the distance. Keep exp(-s) if `decay` has room."""
    scratch = np.empty(products.shape[1], products.dtype)
    for i in range(len(products)):
        row, norm = products[i], row_norms[i]
        kept = decay[i] if len(decay) else scratch
        if products.itemsize == 4:
            for j in range(len(row)):
                square = np.float32(norm) + np.float32(column_norms[j]) - np.float32(2) * np.float32(row[j])
                s32 = np.sqrt(np.float32(3) * max(square, np.float32(0)))
                e32 = _exp32(-s32)
                kept[j] = e32
                row[j] = (np.float32(1) + s32) * e32
        else:
            for j in range(len(row)):
                s64 = np.sqrt(3 * max(norm + column_norms[j] - 2 * row[j], 0.0))
                e64 = _exp64(-s64)
                kept[j] = e64
                row[j] = (1 + s64) * e64


def matern(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The Matérn 3/2 kernel between two sets of standardised points, shape (n_points, n_others)."""
    values = points @ others.T
    _fill_matern(values, np.vecdot(points, points), np.vecdot(others, others), values[:0])
    return values


def matern_and_decay(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The same among one set, and -⅔ times its derivative in the squared distance."""
    values = points @ points.copy().T  # NumPy's symmetric product is slower at this size
    norms = values.diagonal().copy()
    decay = np.empty_like(values)
    _fill_matern(values, norms, norms, decay)
    return values, decay


@compiled(nogil=True, fastmath=_FAST, error_model="numpy")
def fill_steps(
    values: np.ndarray, position: np.ndarray, height: np.ndarray, mean: np.ndarray, sharpness: float
) -> None:
    """Replace each of `values`, shape (n_rows, n_steps), by height · tanh(sharpness · (value - position)) - mean."""
    for i in range(len(values)):
        row = values[i]
        if values.itemsize == 4:
            rate = np.float32(2 * sharpness)
            for j in range(len(row)):
                e32 = _exp32(min(rate * np.float32(row[j] - position[j]), np.float32(50)))
                row[j] = height[j] * (e32 - np.float32(1)) / (e32 + np.float32(1)) - mean[j]
        else:
            for j in range(len(row)):
                e64 = _exp64(min(2 * sharpness * (row[j] - position[j]), 50.0))
                row[j] = height[j] * (e64 - 1) / (e64 + 1) - mean[j]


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
