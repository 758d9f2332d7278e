"""The hinge's dual solver: choose the variables with most to gain, solve among them, update f once."""

from collections.abc import Iterator, Sequence

import numpy as np
from numba import njit

from drkm4mc.machine import newton
from drkm4mc.machine.losses import HINGE, Loss
from drkm4mc.machine.newton import Solution
from drkm4mc.machine.rows import KernelRows, add_rows, fetch

SIZE = 64
MAX_SWEEPS = 2000  # row updates allowed per point
_CELLS_PER_CALL = 2**27  # compiled code returns this often, so that Ctrl-C is seen
_ROUGH_GAP = 0.03  # enough for a solution that only serves as a start


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _score(
    y: np.ndarray, cost: np.ndarray, dual: np.ndarray, f: np.ndarray, inverse: np.ndarray, score: np.ndarray
) -> tuple[float, float]:
    """Fill in each variable's gain from its best step; return the gap and the primal objective."""
    loss = norm = total = 0.0
    for i in range(len(f)):
        margin = y[i] * f[i]
        slope = 1 - margin
        step = min(max(slope * inverse[i], -dual[i]), cost[i] - dual[i])
        score[i] = step * slope
        loss += cost[i] * max(slope, 0.0)
        norm += dual[i] * margin
        total += dual[i]
    return loss + norm - total, loss + norm / 2


@njit(cache=True, nogil=True)
def _largest(score: np.ndarray, threshold: float, found: np.ndarray) -> tuple[np.ndarray, float]:
    """The places of the largest positive scores, and a threshold that should shorten the next search."""
    while True:
        count = 0
        for i in range(len(score)):
            if score[i] > threshold:
                found[count] = i
                count += 1
        if count >= SIZE or threshold == 0:
            break
        threshold = threshold / 16 if count else 0.0
        if count and threshold < score[found[0]] * 1e-6:
            threshold = 0.0
    if count <= SIZE:
        return found[:count].copy(), threshold / 2
    kept = score[found[:count]]
    cut = np.partition(kept, count - SIZE)[count - SIZE]
    above = found[:count][kept > cut]
    return np.concatenate((above, found[:count][kept == cut][: SIZE - len(above)])), cut / 2


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _solve_block(block: np.ndarray, cost: np.ndarray, dual: np.ndarray, margin: np.ndarray) -> None:
    size = len(dual)
    diagonal = np.maximum(np.diag(block), 1e-100)
    inverse, gain = 1 / diagonal, np.empty(size)
    ordered = gain.view(np.int64)  # positive floats sort as their bits do, and an integer maximum vectorises
    enough = 0.0
    for count in range(8 * size):
        for i in range(size):
            step = min(max((1 - margin[i]) * inverse[i], -dual[i]), cost[i] - dual[i])
            gain[i] = step * (1 - margin[i] - 0.5 * step * diagonal[i])
        top = 0
        for i in range(size):
            top = max(top, (ordered[i] & ~1023) | i)
        best = top & 1023
        if count == 0:
            enough = 1e-3 * gain[best]
        if gain[best] <= enough:
            break
        new = min(max(dual[best] + (1 - margin[best]) * inverse[best], 0.0), cost[best])
        step, dual[best] = new - dual[best], new
        for i in range(size):
            margin[i] += step * block[best, i]


@njit(cache=True, nogil=True, error_model="numpy")
def _descend(
    store: tuple, diagonal: np.ndarray, y: np.ndarray, cost: np.ndarray,
    dual: np.ndarray, f: np.ndarray, tol: float, rounds: int,
) -> float:  # fmt: skip
    """Improve `dual` and `f` in place for at most `rounds` working sets; return the relative gap."""
    rows, slot = store[0], store[1]
    score, found, inverse, threshold = np.empty(len(f)), np.empty(len(f), np.int64), 1 / diagonal, 0.0
    while True:
        gap, primal = _score(y, cost, dual, f, inverse, score)
        if gap <= tol * primal or rounds == 0:
            return gap / max(primal, 1e-300)
        rounds -= 1
        chosen, threshold = _largest(score, threshold, found)
        if len(chosen) == 0:
            return 0.0
        fetch(store, chosen)
        slots, signs = slot[chosen], y[chosen]
        block = np.empty((len(chosen), len(chosen)))
        for i in range(len(chosen)):
            row = rows[slots[i]]
            for j in range(i + 1):
                block[i, j] = block[j, i] = signs[i] * signs[j] * row[chosen[j]]
        new = dual[chosen]
        _solve_block(block, cost[chosen], new, signs * f[chosen])
        moved = 0
        for i, point in enumerate(chosen):
            if new[i] != dual[point]:
                slots[moved], signs[moved] = slots[i], signs[i] * (new[i] - dual[point])
                dual[point] = new[i]
                moved += 1
        add_rows(rows, slots[:moved], signs[:moved], f)


def solve(rows: KernelRows, y: np.ndarray, cost: np.ndarray, tol: float, dual: np.ndarray, f: np.ndarray) -> Solution:
    """Solve from feasible dual variables and their function values, which are overwritten.

    Coordinate steps gain the last digits slowly, so Newton's method takes over once they have cost as
    much as it is expected to.
    """
    n = len(y)
    cells_per_round = SIZE * n + 100_000
    rounds = max(4, min(_CELLS_PER_CALL // cells_per_round, 30 + n // 8))
    spent, tried_newton = 0, False
    while True:
        gap = _descend(rows.store, rows.diagonal, y, cost, dual, f, tol, rounds)
        spent += rounds
        if gap <= tol or spent * SIZE > MAX_SWEEPS * max(n, 500):
            return Solution(y * dual, f, dual, gap)
        free = int(np.count_nonzero((dual > 0) & (dual < cost)))
        affordable = spent * cells_per_round > 15 * (free**3 / 6 + free * n + 2e6)
        if affordable and free**2 <= rows.workspace and not tried_newton:
            tried_newton = True
            start = Solution(y * dual, f.copy(), dual, gap)
            finished = newton.solve(rows, Loss(HINGE), y, cost, tol, start, band=min(1.0, max(3 * gap, 1e-4)))
            if finished.gap <= max(tol, gap / 1000):  # short of tol only where rounding sets the limit
                return finished


def solve_matrix(matrix: np.ndarray, y: np.ndarray, cost: np.ndarray, tol: float) -> Solution:
    """Minimise ½‖f‖² + Σ cost·max(0, 1 - y f) for a given kernel matrix."""
    return next(path(KernelRows.from_matrix(matrix), y, cost, [0.5], tol))


def path(rows: KernelRows, y: np.ndarray, weight: np.ndarray, lams: Sequence[float], tol: float) -> Iterator[Solution]:
    """Minimise λ‖f‖² + Σ weight·max(0, 1 - y f) for each λ, largest first, each from the solution before."""
    # While λ is large enough to keep every margin below 1, all variables sit at their upper bounds. Most
    # stay there as λ falls, so scaling a solution with the bounds leaves few to move.
    f = rows.values(y * weight)
    reached = max(lams[0], float(np.max(y * f)) / 2)
    last = Solution(y * weight / (2 * reached), f / (2 * reached), weight / (2 * reached), 0.0)
    for lam in lams:
        while True:
            nearer = max(lam, reached / 4) if reached > 6 * lam else lam
            cost, ratio = weight / (2 * nearer), reached / nearer
            f = last.f if np.array_equal(last.coef, y * last.dual) else rows.values(y * last.dual)
            if weight @ np.maximum(0, 1 - y * f) < 0.1 * reached * last.dual.sum():
                ratio = 1.0  # nearly separated: the solution has stopped growing
            goal = tol if nearer == lam else max(tol, _ROUGH_GAP)
            dual = np.where(last.dual * ratio > cost * (1 - 1e-12), cost, last.dual * ratio)
            last, reached = solve(rows, y, cost, goal, dual, f * ratio), nearer
            if nearer == lam:
                break
        yield last
