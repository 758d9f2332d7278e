"""The hinge's dual solver: choose the variables with most to gain, solve among them, update f once.

Throughout, `y`, `cost`, `dual`, `f` and the kernel's `diagonal` have shape (n_points,), and 0 <= dual <= cost.
Work is counted in cells of the kernel matrix read, so that no choice depends on the clock.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from drkm4mc.compiling import compiled
from drkm4mc.learners.paper.machine.arithmetic import add_rows, float_bits, near_argmax
from drkm4mc.learners.paper.solvers.active_set import WORKING_SET_SIZE, finish, score_variables
from drkm4mc.learners.paper.solvers.cache import RowCache, fetch
from drkm4mc.learners.paper.solvers.newton import Report, Solution
from drkm4mc.learners.paper.solvers.rows import KernelRows
from drkm4mc.parallel import ignore

ROUGH_GAP = 0.03  # enough for a solution that only serves as the next one's start
SOLVER_CELLS_PER_CALL = 2**27  # compiled code returns this often, so that Ctrl-C is seen
BLOCK_STEPS_PER_VARIABLE = 8  # the most coordinate steps in a working set: its accuracy against a fresh choice
BLOCK_GAIN_SHARE = 1e-3  # of the first step's gain, at which a working set is left: the same trade
ROUND_OVERHEAD_CELLS = 150_000  # a working set's fixed cost. Larger turns to the active-set method sooner
ACTIVE_STEP_OVERHEAD_CELLS = 10_000  # an active-set step's fixed cost. Larger allows fewer steps in a call
ACTIVE_SET_SPARE_VARIABLES = 128  # beyond twice those now free: memory against building the factor again
PATH_STEP_RATIO = 4  # λ falls by this between warm starts: more solves against harder ones
PATH_DIRECT_RATIO = 6  # a smaller fall in λ is made in one solve
SEPARATED_LOSS_SHARE = 0.1  # of λ·Σ dual. With less loss, the last solution starts better unscaled
MAX_SWEEPS = 5000  # passes through the kernel matrix before giving up


@compiled(nogil=True)
def _choose_working_set(score: np.ndarray, threshold: float, buffer: np.ndarray) -> tuple[np.ndarray, float]:
    """The places of the largest positive scores, and a threshold that should shorten the next search.

    Only scores above `threshold` are ranked, and it is lowered until there are enough. `buffer` is scratch
    space of the shape of `score`.
    """
    while True:
        count = 0
        for i in range(len(score)):
            if score[i] > threshold:
                buffer[count] = i
                count += 1
        if count >= WORKING_SET_SIZE or threshold == 0:
            break
        threshold /= 16
        if count == 0 or threshold < score[buffer[0]] * 1e-6:
            threshold = 0.0

    candidates = buffer[:count]
    if count <= WORKING_SET_SIZE:
        return candidates.copy(), threshold / 2
    candidate_score = score[candidates]
    n_dropped = count - WORKING_SET_SIZE
    cutoff = np.partition(candidate_score, n_dropped)[n_dropped]
    above = candidates[candidate_score > cutoff]
    tied = candidates[candidate_score == cutoff]
    return np.concatenate((above, tied[: WORKING_SET_SIZE - len(above)])), cutoff / 2


@compiled(nogil=True)
def _block_hessian(cache: RowCache, chosen: np.ndarray, signs: np.ndarray) -> np.ndarray:
    """The dual's Hessian among variables whose rows are in the cache, shape (n_chosen, n_chosen)."""
    hessian = np.empty((len(chosen), len(chosen)))
    for i in range(len(chosen)):
        row = cache.rows[cache.slot[chosen[i]]]
        for j in range(i + 1):
            hessian[i, j] = hessian[j, i] = signs[i] * signs[j] * row[chosen[j]]
    return hessian


@compiled(nogil=True, fastmath=True, error_model="numpy")
def _solve_block(hessian: np.ndarray, cost: np.ndarray, dual: np.ndarray, margin: np.ndarray) -> None:
    """Greedy coordinate steps on a working set. `dual` and `margin`, shape (n_chosen,), change in place."""
    size = len(dual)
    diagonal = np.maximum(np.diag(hessian), 1e-100)
    inverse_diagonal = 1 / diagonal
    gain = np.empty(size)
    gain_bits = float_bits(gain)
    negligible_gain = 0.0
    for count in range(BLOCK_STEPS_PER_VARIABLE * size):
        for i in range(size):
            step = min(max((1 - margin[i]) * inverse_diagonal[i], -dual[i]), cost[i] - dual[i])
            gain[i] = step * (1 - margin[i] - 0.5 * step * diagonal[i])
        best = near_argmax(gain_bits)
        if count == 0:
            negligible_gain = BLOCK_GAIN_SHARE * gain[best]
        if gain[best] <= negligible_gain:
            break
        updated = min(max(dual[best] + (1 - margin[best]) * inverse_diagonal[best], 0.0), cost[best])
        step = updated - dual[best]
        dual[best] = updated
        for i in range(size):
            margin[i] += step * hessian[best, i]


@compiled(nogil=True)
def _apply_block(
    cache: RowCache, chosen: np.ndarray, block_dual: np.ndarray, y: np.ndarray, dual: np.ndarray, f: np.ndarray
) -> None:
    """Write a working set's solution into `dual`, and update `f` from the rows of those that moved."""
    slots = np.empty(len(chosen), np.int64)
    coef_change = np.empty(len(chosen))
    n_moved = 0
    for i, point in enumerate(chosen):
        if block_dual[i] != dual[point]:
            slots[n_moved] = cache.slot[point]
            coef_change[n_moved] = y[point] * (block_dual[i] - dual[point])
            dual[point] = block_dual[i]
            n_moved += 1
    add_rows(cache.rows, slots[:n_moved], coef_change[:n_moved], f)


@compiled(nogil=True, error_model="numpy")
def _descend(
    cache: RowCache,
    diagonal: np.ndarray,
    y: np.ndarray,
    cost: np.ndarray,
    dual: np.ndarray,
    f: np.ndarray,
    tol: float,
    rounds: int,
) -> float:
    """Improve `dual` and `f` in place for at most `rounds` working sets; return the relative gap."""
    score = np.empty(len(f))
    buffer = np.empty(len(f), np.int64)
    inverse_diagonal = 1 / diagonal
    threshold = 0.0
    while True:
        gap = score_variables(y, cost, dual, f, inverse_diagonal, score)
        if gap <= tol or rounds == 0:
            return gap
        rounds -= 1
        chosen, threshold = _choose_working_set(score, threshold, buffer)
        if len(chosen) == 0:
            return 0.0
        fetch(cache, chosen)
        signs = y[chosen]
        block_dual = dual[chosen]
        _solve_block(_block_hessian(cache, chosen, signs), cost[chosen], block_dual, signs * f[chosen])
        _apply_block(cache, chosen, block_dual, y, dual, f)


def solve(
    rows: KernelRows, y: np.ndarray, cost: np.ndarray, tol: float, dual: np.ndarray, f: np.ndarray, report: Report
) -> Solution:
    """Solve from feasible dual variables and their function values, which are overwritten.

    Active-set steps take over once working sets have cost a fair part of what those are expected to.
    """
    n = len(y)
    cells_allowed = MAX_SWEEPS * max(n, 1000) ** 2
    cells_per_round = WORKING_SET_SIZE * n + ROUND_OVERHEAD_CELLS
    rounds = max(4, min(SOLVER_CELLS_PER_CALL // cells_per_round, 8 + n // 32))
    cells_spent = 0.0
    while True:
        gap = _descend(rows.cache, rows.diagonal, y, cost, dual, f, tol, rounds)
        report(gap)
        cells_spent += rounds * cells_per_round
        if gap <= tol or cells_spent > cells_allowed:
            break

        n_free = int(np.count_nonzero((dual > 0) & (dual < cost)))
        max_free = min(n, 2 * n_free + ACTIVE_SET_SPARE_VARIABLES, math.isqrt(rows.workspace))
        factor_fits = n_free < max_free or n_free == max_free == n
        is_worthwhile = cells_spent > n_free**2 * (n_free + n / 8) / 4
        if factor_fits and is_worthwhile:
            max_steps, cells = _active_set_allowance(n, n_free, max_free)
            gap, is_stuck = finish(rows.cache, rows.diagonal, y, cost, dual, f, tol, max_free, max_steps)
            cells_spent += cells
            if gap <= tol or is_stuck:
                break
    return Solution(y * dual, f, dual, gap)


def _active_set_allowance(n_points: int, n_free: int, max_free: int) -> tuple[int, float]:
    """The steps that one call of the active-set method may take, and the cells that it is charged."""
    worst_cells_per_step = max_free * (max_free + n_points) + ACTIVE_STEP_OVERHEAD_CELLS
    # A step is charged an eighth of its worst cost.
    affordable_steps = 8 * SOLVER_CELLS_PER_CALL // worst_cells_per_step
    max_steps = min(max(n_free, affordable_steps), 20 * n_points)
    return max_steps, max_steps * worst_cells_per_step / 8


def solve_matrix(matrix: np.ndarray, y: np.ndarray, cost: np.ndarray, tol: float) -> Solution:
    """Minimise ½‖f‖² + Σ cost·max(0, 1 - y f) for a kernel matrix of shape (n_points, n_points)."""
    return next(path(KernelRows.from_matrix(matrix), y, cost, [0.5], tol))


def path(
    rows: KernelRows, y: np.ndarray, weight: np.ndarray, lams: Sequence[float], tol: float, report: Report = ignore
) -> Iterator[Solution]:
    """Minimise λ‖f‖² + Σ weight·max(0, 1 - y f) for each λ, largest first, each from the solution before."""
    solution, solved_lam = _saturated_solution(rows, y, weight, lams[0])
    for lam in lams:
        for next_lam in _lams_on_the_way(solved_lam, lam):
            cost = weight / (2 * next_lam)
            scale = 1.0 if _is_nearly_separated(solution, y, weight, solved_lam) else solved_lam / next_lam
            dual = solution.dual * scale
            dual = np.where(dual > cost * (1 - 1e-12), cost, dual)  # rounding must not free those at their bound
            next_tol = tol if next_lam == lam else max(tol, ROUGH_GAP)
            solution = solve(rows, y, cost, next_tol, dual, solution.f * scale, report)
            solved_lam = next_lam
        yield solution


def _saturated_solution(
    rows: KernelRows, y: np.ndarray, weight: np.ndarray, least_lam: float
) -> tuple[Solution, float]:
    """The solution with every variable at its upper bound, and the least λ from `least_lam` up that gives it.

    It holds while λ is large enough to keep every margin below 1. Most variables stay at their bounds as λ
    falls, so scaling a solution with the bounds leaves few to move.
    """
    f = rows.values(y * weight)
    lam = max(least_lam, float(np.max(y * f)) / 2)
    return Solution(coef=y * weight / (2 * lam), f=f / (2 * lam), dual=weight / (2 * lam), gap=0.0), lam


def _lams_on_the_way(start: float, goal: float) -> Iterator[float]:
    """Values of λ after `start` that end with `goal`, each near enough to the last to start from it."""
    lam = start
    while lam > PATH_DIRECT_RATIO * goal:
        lam /= PATH_STEP_RATIO
        if lam <= goal:
            break
        yield lam
    yield goal


def _is_nearly_separated(solution: Solution, y: np.ndarray, weight: np.ndarray, lam: float) -> bool:
    """Whether so little loss is left that the solution has stopped growing as λ falls."""
    loss = weight @ np.maximum(0, 1 - y * solution.f)
    return bool(loss < SEPARATED_LOSS_SHARE * lam * solution.dual.sum())
