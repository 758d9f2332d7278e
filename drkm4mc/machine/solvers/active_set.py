"""Exact steps for the hinge's dual: Newton's method on the variables strictly inside their bounds.

The Cholesky factor of their matrix is updated as variables reach a bound or leave one. This gains what
coordinate steps are slow at: the last digits, and any progress at all when λ is tiny.
"""

import numpy as np
from numba import njit

from drkm4mc.machine.solvers.rows import BATCH, add_rows, fetch

_RELEASED = 8  # variables freed at a time


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def score_variables(
    y: np.ndarray, cost: np.ndarray, dual: np.ndarray, f: np.ndarray, inverse: np.ndarray, score: np.ndarray
) -> float:
    """Fill in each variable's gain from its best step, and return the relative duality gap."""
    loss = norm = gap = 0.0
    for i in range(len(f)):
        margin = y[i] * f[i]
        slope = 1 - margin
        score[i] = slope * min(max(slope * inverse[i], -dual[i]), cost[i] - dual[i])
        loss += cost[i] * max(slope, 0.0)
        norm += dual[i] * margin
        gap += slope * (cost[i] - dual[i] if slope > 0 else -dual[i])
    return gap / max(loss + norm / 2, 1e-300)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _forward(upper: np.ndarray, x: np.ndarray) -> None:
    """Solve upperᵀ z = x in place."""
    for i in range(len(x)):
        x[i] /= upper[i, i]
        z, row, rest = x[i], upper[i, i + 1 : len(x)], x[i + 1 :]
        for j in range(len(rest)):
            rest[j] -= z * row[j]


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _backward(upper: np.ndarray, x: np.ndarray) -> None:
    """Solve upper z = x in place."""
    for i in range(len(x) - 1, -1, -1):
        total, row, rest = x[i], upper[i, i + 1 : len(x)], x[i + 1 :]
        for j in range(len(rest)):
            total -= row[j] * rest[j]
        x[i] = total / upper[i, i]


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _remove(upper: np.ndarray, half: np.ndarray, k: int) -> None:
    """Take variable k out of the factor by plane rotations, which `half` undergoes too."""
    size = len(half)
    for i in range(k + 1):
        for j in range(k, size - 1):
            upper[i, j] = upper[i, j + 1]
    for i in range(k, size - 1):
        length = np.sqrt(upper[i, i] ** 2 + upper[i + 1, i + 1] ** 2)
        c, s = upper[i, i] / length, upper[i + 1, i + 1] / length
        top, bottom = upper[i, i : size - 1], upper[i + 1, i:size]
        for j in range(len(top)):
            a, b = top[j], bottom[j + 1]
            top[j], bottom[j] = c * a + s * b, c * b - s * a
        half[i], half[i + 1] = c * half[i] + s * half[i + 1], c * half[i + 1] - s * half[i]


@njit(cache=True, nogil=True, error_model="numpy")
def finish(
    store: tuple,
    diagonal: np.ndarray,
    y: np.ndarray,
    cost: np.ndarray,
    dual: np.ndarray,
    f: np.ndarray,
    tol: float,
    room: int,
    steps: int,
) -> tuple[float, bool]:
    """Improve `dual` and `f` in place with at most `room` free variables.

    Returns the gap, and whether rounding stands in the way of a smaller one.
    """
    rows, slot = store[0], store[1]
    ridge = 1e-11 if rows.itemsize == 8 else 2e-6  # it damps steps, but does not move the solution
    upper, free, half = np.empty((room, room)), np.empty(room, np.int64), np.empty(room)
    score, inverse, applied = np.empty(len(f)), 1 / diagonal, dual.copy()
    entering, size, stalled = np.flatnonzero((dual > 0) & (dual < cost)), 0, 0
    gap = score_variables(y, cost, dual, f, inverse, score)
    while gap > tol and steps > 0 and size + len(entering) <= room:
        for k in range(len(entering)):
            fetch(store, entering[k : k + 1])
            row, column = rows[slot[entering[k]]], half[:size]
            for j in range(size):
                column[j] = row[free[j]]
            _forward(upper, column)
            least, rest = ridge * diagonal[entering[k]], diagonal[entering[k]]
            for j in range(size):
                upper[j, size] = column[j]
                rest -= column[j] ** 2
            upper[size, size], free[size] = np.sqrt(max(rest, 0.0) + least), entering[k]
            size += 1
        for j in range(size):
            half[j] = y[free[j]] - f[free[j]]
        _forward(upper, half[:size])
        while size:  # go towards the optimum of the free variables, dropping each that meets its bound
            step, length, blocked = half[:size].copy(), 1.0, -1
            _backward(upper, step)
            for j in range(size):
                step[j] *= y[free[j]]
                space = cost[free[j]] - dual[free[j]] if step[j] > 0 else dual[free[j]]
                if space < length * abs(step[j]):
                    length, blocked = space / abs(step[j]), j
            for j in range(size):
                dual[free[j]] = min(max(dual[free[j]] + length * step[j], 0.0), cost[free[j]])
                half[j] *= 1 - length
            steps -= 1
            if blocked < 0:
                break
            dual[free[blocked]] = cost[free[blocked]] if step[blocked] > 0 else 0.0
            _remove(upper, half[:size], blocked)
            size -= 1
            for j in range(blocked, size):
                free[j] = free[j + 1]
        moved = np.flatnonzero(dual != applied)
        for start in range(0, len(moved), BATCH):
            batch = moved[start : start + BATCH]
            fetch(store, batch)
            add_rows(rows, slot[batch], y[batch] * (dual[batch] - applied[batch]), f)
        applied[:] = dual
        gap = score_variables(y, cost, dual, f, inverse, score)
        for j in range(size):
            score[free[j]] = 0.0
        entering = np.empty(_RELEASED, np.int64)
        for k in range(_RELEASED):
            entering[k] = score.argmax()
            if score[entering[k]] <= 0:
                entering = entering[:k]
                break
            score[entering[k]] = 0.0
        stalled = stalled + 1 if len(entering) == 0 or len(moved) == 0 else 0
        steps -= 1
        if stalled > 20:
            return gap, True
    return gap, False
