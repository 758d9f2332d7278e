"""HAND-TUNED ARITHMETIC: the Matérn kernel and the steps, written for the compiler rather than for the reader."""

import numpy as np

from drkm4mc.compiling import compiled
from drkm4mc.learners.numerics.exponential import FAST_MATH, exp32, exp64


@compiled(nogil=True, fastmath=FAST_MATH, error_model="numpy")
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
                e32 = exp32(-s32)
                kept[j] = e32
                row[j] = (np.float32(1) + s32) * e32
        else:
            for j in range(len(row)):
                s64 = np.sqrt(3 * max(norm + column_norms[j] - 2 * row[j], 0.0))
                e64 = exp64(-s64)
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


@compiled(nogil=True, fastmath=FAST_MATH, error_model="numpy")
def fill_steps(
    values: np.ndarray, position: np.ndarray, height: np.ndarray, mean: np.ndarray, sharpness: float
) -> None:
    """Replace each of `values`, shape (n_rows, n_steps), by height · tanh(sharpness · (value - position)) - mean."""
    for i in range(len(values)):
        row = values[i]
        if values.itemsize == 4:
            rate = np.float32(2 * sharpness)
            for j in range(len(row)):
                e32 = exp32(min(rate * np.float32(row[j] - position[j]), np.float32(50)))
                row[j] = height[j] * (e32 - np.float32(1)) / (e32 + np.float32(1)) - mean[j]
        else:
            for j in range(len(row)):
                e64 = exp64(min(2 * sharpness * (row[j] - position[j]), 50.0))
                row[j] = height[j] * (e64 - 1) / (e64 + 1) - mean[j]
