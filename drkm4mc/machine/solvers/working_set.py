"""The hinge's dual solver: choose the variables with most to gain, solve among them, update f once."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numba import njit

from drkm4mc.machine.solvers.active_set import finish, score_variables
from drkm4mc.machine.solvers.newton import Report, Solution
from drkm4mc.machine.solvers.rows import BATCH, KernelRows, add_rows, fetch
from drkm4mc.parallel import ignore

MAX_SWEEPS = 5000  # passes through the kernel matrix before giving up
_CELLS_PER_CALL = 2**27  # compiled code returns this often, so that Ctrl-C is seen
_ROUGH_GAP = 0.03  # enough for a solution that only serves as a start


@njit(cache=True, nogil=True)
def _largest(score: np.ndarray, threshold: float, found: np.ndarray) -> tuple[np.ndarray, float]:
    """The places of the largest positive scores, and a threshold that should shorten the next search."""
    while True:
        count = 0
        for i in range(len(score)):
            if score[i] > threshold:
                found[count] = i
                count += 1
        if count >= BATCH or threshold == 0:
            break
        threshold = threshold / 16 if count else 0.0
        if count and threshold < score[found[0]] * 1e-6:
            threshold = 0.0
    if count <= BATCH:
        return found[:count].copy(), threshold / 2
    kept = score[found[:count]]
    cut = np.partition(kept, count - BATCH)[count - BATCH]
    above = found[:count][kept > cut]
    return np.concatenate((above, found[:count][kept == cut][: BATCH - len(above)])), cut / 2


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
    store: tuple,
    diagonal: np.ndarray,
    y: np.ndarray,
    cost: np.ndarray,
    dual: np.ndarray,
    f: np.ndarray,
    tol: float,
    rounds: int,
) -> float:
    """Improve `dual` and `f` in place for at most `rounds` working sets; return the relative gap."""
    rows, slot = store[0], store[1]
    score, found, inverse, threshold = np.empty(len(f)), np.empty(len(f), np.int64), 1 / diagonal, 0.0
    while True:
        gap = score_variables(y, cost, dual, f, inverse, score)
        if gap <= tol or rounds == 0:
            return gap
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


def solve(
    rows: KernelRows, y: np.ndarray, cost: np.ndarray, tol: float, dual: np.ndarray, f: np.ndarray, report: Report
) -> Solution:
    """Solve from feasible dual variables and their function values, which are overwritten.

    Active-set steps take over once working sets have cost a fair part of what those are expected to.
    """
    n, spent, allowed = len(y), 0.0, MAX_SWEEPS * max(len(y), 1000) ** 2
    cells_per_round = BATCH * n + 150_000
    rounds = max(4, min(_CELLS_PER_CALL // cells_per_round, 8 + n // 32))
    while True:
        gap = _descend(rows.store, rows.diagonal, y, cost, dual, f, tol, rounds)
        report(gap)
        spent += rounds * cells_per_round
        if gap <= tol or spent > allowed:
            break
        free = int(np.count_nonzero((dual > 0) & (dual < cost)))
        room = min(n, 2 * free + 128, math.isqrt(rows.workspace))
        if free < room + (free == n) and spent > free**2 * (free + n / 8) / 4:
            cells_per_step = room * (room + n) + 10_000
            steps = max(free, 8 * _CELLS_PER_CALL // cells_per_step)
            gap, stuck = finish(rows.store, rows.diagonal, y, cost, dual, f, tol, room, min(steps, 20 * n))
            spent += min(steps, 20 * n) * cells_per_step / 8
            if gap <= tol or stuck:
                break
    return Solution(y * dual, f, dual, gap)


def solve_matrix(matrix: np.ndarray, y: np.ndarray, cost: np.ndarray, tol: float) -> Solution:
    """Minimise ½‖f‖² + Σ cost·max(0, 1 - y f) for a given kernel matrix."""
    return next(path(KernelRows.from_matrix(matrix), y, cost, [0.5], tol))


def path(
    rows: KernelRows, y: np.ndarray, weight: np.ndarray, lams: Sequence[float], tol: float, report: Report = ignore
) -> Iterator[Solution]:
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
            if weight @ np.maximum(0, 1 - y * last.f) < 0.1 * reached * last.dual.sum():
                ratio = 1.0  # nearly separated: the solution has stopped growing
            goal = tol if nearer == lam else max(tol, _ROUGH_GAP)
            dual = np.where(last.dual * ratio > cost * (1 - 1e-12), cost, last.dual * ratio)
            last, reached = solve(rows, y, cost, goal, dual, last.f * ratio, report), nearer
            if nearer == lam:
                break
        yield last
