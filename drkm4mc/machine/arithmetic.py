"""HAND-TUNED ARITHMETIC: the inner loops, written for the compiler rather than for the reader."""

from typing import Any

import numpy as np
from numba import njit, types
from numba.extending import intrinsic

# No reassociation: a value must not depend on where in a block its row stands.
_FAST = {"contract", "nnan", "nsz"}


@intrinsic
def _float_from_bits(_: Any, bits: Any) -> Any:
    result = types.float32 if bits.bitwidth == 32 else types.float64

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(result))

    return result(bits), generate


# The C library's exp cannot be vectorised. These write exp(x) = 2^k exp(r), |r| <= log(2)/2, and sum the
# series of exp(r) to the precision of the type.
@njit(inline="always", fastmath=_FAST)
def _exp32(x: Any) -> Any:
    single = np.float32
    x = max(x, single(-50.0))  # keeps later products clear of slow subnormal numbers
    k = np.floor(x * single(1.4426950408889634) + single(0.5))
    r = x - k * single(0.693359375) + k * single(2.12194440e-4)
    tail = single(1 / 24) + r * (single(1 / 120) + r * single(1 / 720))
    series = single(1) + r * (single(1) + r * (single(1 / 2) + r * (single(1 / 6) + r * tail)))
    return series * _float_from_bits(np.int32((np.int32(k) + np.int32(127)) << np.int32(23)))


@njit(inline="always", fastmath=_FAST)
def _exp64(x: Any) -> Any:
    z = max(x, -700.0)
    k = np.floor(z * 1.4426950408889634 + 0.5)
    r = z - k * 0.693147180369123816490 - k * 1.90821492927058770002e-10
    s = r * r
    even = 1 / 720 + s * (1 / 40320 + s * (1 / 3628800 + s * (1 / 479001600)))
    odd = 1 / 5040 + s * (1 / 362880 + s * (1 / 39916800))
    series = 1 + (r + s * ((1 / 2 + s * (1 / 24 + s * even)) + r * (1 / 6 + s * (1 / 120 + s * odd))))
    value = series * _float_from_bits((np.int64(np.int32(k)) + 1023) << 52)
    return value if x > -700.0 else 0.0


@njit(cache=True, nogil=True, fastmath=_FAST)
def fill_rbf(
    points: np.ndarray, columns: np.ndarray, sigma: float, offset: float, out: np.ndarray, targets: np.ndarray
) -> None:
    """Set out[targets[i], j] = exp(-sigma |points[i] - columns[:, j]|²) + offset.

    Distances come from differences rather than from a matrix product, which would lose them to
    cancellation when features are large.
    """
    p, width = columns.shape
    step = max(256, 8192 // (p + 2) // 32 * 32)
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


def as_columns(points: np.ndarray, dtype: Any = np.float64) -> np.ndarray:
    """The layout in which `rbf` takes its second set of points."""
    return np.array(points.T, dtype=dtype, order="C")


def rbf(points: np.ndarray, columns: np.ndarray, sigma: float, offset: float = 0.0) -> np.ndarray:
    """The Gaussian kernel between `points` and `as_columns(others)`, in the precision of the latter."""
    out = np.empty((len(points), columns.shape[1]), columns.dtype)
    points = np.require(points, columns.dtype, ["C", "W"])
    fill_rbf(points, columns, float(sigma), float(offset), out, np.arange(len(points)))
    return out
