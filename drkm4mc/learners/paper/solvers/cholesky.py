"""An upper Cholesky factor whose matrix gains and loses variables one at a time.

The factor is the leading corner of `upper`, shape (capacity, capacity). The length of the vector that
comes with it gives the corner's size.
"""

import numpy as np

from drkm4mc.compiling import compiled


@compiled(nogil=True, fastmath=True, error_model="numpy")
def solve_forward(upper: np.ndarray, x: np.ndarray) -> None:
    """Solve upperᵀ z = x in place."""
    for i in range(len(x)):
        x[i] /= upper[i, i]
        solved = x[i]
        row = upper[i, i + 1 : len(x)]
        later = x[i + 1 :]
        for j in range(len(later)):
            later[j] -= solved * row[j]


@compiled(nogil=True, fastmath=True, error_model="numpy")
def solve_backward(upper: np.ndarray, x: np.ndarray) -> None:
    """Solve upper z = x in place."""
    for i in range(len(x) - 1, -1, -1):
        total = x[i]
        row = upper[i, i + 1 : len(x)]
        later = x[i + 1 :]
        for j in range(len(later)):
            total -= row[j] * later[j]
        x[i] = total / upper[i, i]


@compiled(nogil=True, error_model="numpy")
def append_variable(upper: np.ndarray, column: np.ndarray, diagonal: float, ridge: float) -> None:
    """Add a last variable, given its entries against the others, which are overwritten, and its own.

    The new pivot gains `ridge` times `diagonal`, so that it is never zero.
    """
    size = len(column)
    solve_forward(upper, column)
    pivot = diagonal
    for j in range(size):
        upper[j, size] = column[j]
        pivot -= column[j] ** 2
    upper[size, size] = np.sqrt(max(pivot, 0.0) + ridge * diagonal)


@compiled(nogil=True, fastmath=True, error_model="numpy")
def remove_variable(upper: np.ndarray, x: np.ndarray, k: int) -> None:
    """Take out variable k by plane rotations. They turn `x` too, so a result of `solve_forward` stays one."""
    size = len(x)
    for i in range(k + 1):
        for j in range(k, size - 1):
            upper[i, j] = upper[i, j + 1]
    for i in range(k, size - 1):
        length = np.sqrt(upper[i, i] ** 2 + upper[i + 1, i + 1] ** 2)
        cosine = upper[i, i] / length
        sine = upper[i + 1, i + 1] / length
        top = upper[i, i : size - 1]
        bottom = upper[i + 1, i:size]
        for j in range(len(top)):
            above = top[j]
            below = bottom[j + 1]
            top[j] = cosine * above + sine * below
            bottom[j] = cosine * below - sine * above
        x[i], x[i + 1] = cosine * x[i] + sine * x[i + 1], cosine * x[i + 1] - sine * x[i]
