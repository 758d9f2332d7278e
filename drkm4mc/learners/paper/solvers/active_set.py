"""Exact steps for the hinge's dual: Newton's method on the variables strictly inside their bounds.

The Cholesky factor of their matrix is updated as variables reach a bound or leave one. This gains what
coordinate steps are slow at: the last digits, and any progress at all when λ is tiny.

Throughout, `y`, `cost`, `dual`, `f` and the kernel's `diagonal` have shape (n_points,), and 0 <= dual <= cost.
"""

import numpy as np

from drkm4mc.compiling import compiled
from drkm4mc.learners.paper.machine.arithmetic import add_rows
from drkm4mc.learners.paper.solvers.cache import RowCache, fetch
from drkm4mc.learners.paper.solvers.cholesky import append_variable, remove_variable, solve_backward, solve_forward

WORKING_SET_SIZE = 64  # dual variables solved together: fewer passes over f against a costlier inner solve
RELEASED_VARIABLES = 8  # freed at a time by the active-set method: fewer updates of f against wasted steps
ACTIVE_SET_PATIENCE = 20  # rounds without progress after which rounding is taken to have set the limit


@compiled(nogil=True, fastmath=True, error_model="numpy")
def score_variables(
    y: np.ndarray, cost: np.ndarray, dual: np.ndarray, f: np.ndarray, inverse_diagonal: np.ndarray, score: np.ndarray
) -> float:
    """Fill `score` with each variable's gain from its best step, and return the relative duality gap."""
    loss = squared_norm = gap = 0.0
    for i in range(len(f)):
        margin = y[i] * f[i]
        gradient = 1 - margin
        step = min(max(gradient * inverse_diagonal[i], -dual[i]), cost[i] - dual[i])
        score[i] = gradient * step
        loss += cost[i] * max(gradient, 0.0)
        squared_norm += dual[i] * margin
        step_to_bound = cost[i] - dual[i] if gradient > 0 else -dual[i]
        gap += gradient * step_to_bound
    return gap / max(loss + squared_norm / 2, 1e-300)


@compiled(nogil=True, error_model="numpy")
def _free_variables(
    cache: RowCache, diagonal: np.ndarray, entering: np.ndarray, upper: np.ndarray, free: np.ndarray, n_free: int
) -> int:
    """Append the `entering` variables to `free[:n_free]` and to its factor. Returns the new n_free."""
    ridge = 1e-11 if cache.rows.itemsize == 8 else 2e-6  # it damps steps, but does not move the solution
    column = np.empty(len(free))
    for k, point in enumerate(entering):
        fetch(cache, entering[k : k + 1])
        row = cache.rows[cache.slot[point]]
        for j in range(n_free):
            column[j] = row[free[j]]
        append_variable(upper, column[:n_free], diagonal[point], ridge)
        free[n_free] = point
        n_free += 1
    return n_free


@compiled(nogil=True, error_model="numpy")
def _longest_step(direction: np.ndarray, free: np.ndarray, cost: np.ndarray, dual: np.ndarray) -> tuple[float, int]:
    """The share of `direction` that the bounds allow, and the place in `free` that blocks the rest, or -1."""
    length = 1.0
    blocking = -1
    for j in range(len(direction)):
        point = free[j]
        distance_to_bound = cost[point] - dual[point] if direction[j] > 0 else dual[point]
        if distance_to_bound < length * abs(direction[j]):
            length = distance_to_bound / abs(direction[j])
            blocking = j
    return length, blocking


@compiled(nogil=True, error_model="numpy")
def _optimise_free(
    y: np.ndarray, cost: np.ndarray, dual: np.ndarray, f: np.ndarray, upper: np.ndarray, free: np.ndarray, n_free: int
) -> tuple[int, int]:
    """Move `dual` to the optimum of the free variables, dropping each that meets its bound on the way.

    `f` is not updated. Returns the new n_free and the number of steps taken.
    """
    # The residual is kept forward-solved, so each step needs only the backward half of a solve.
    residual = np.empty(n_free)
    for j in range(n_free):
        residual[j] = y[free[j]] - f[free[j]]
    solve_forward(upper, residual)

    n_steps = 0
    while n_free:
        direction = residual[:n_free].copy()
        solve_backward(upper, direction)
        for j in range(n_free):
            direction[j] *= y[free[j]]
        length, blocking = _longest_step(direction, free, cost, dual)
        for j in range(n_free):
            point = free[j]
            dual[point] = min(max(dual[point] + length * direction[j], 0.0), cost[point])
            residual[j] *= 1 - length
        n_steps += 1
        if blocking < 0:
            break

        point = free[blocking]
        dual[point] = cost[point] if direction[blocking] > 0 else 0.0
        remove_variable(upper, residual[:n_free], blocking)
        n_free -= 1
        for j in range(blocking, n_free):
            free[j] = free[j + 1]
    return n_free, n_steps


@compiled(nogil=True, error_model="numpy")
def _update_values(cache: RowCache, y: np.ndarray, dual: np.ndarray, previous_dual: np.ndarray, f: np.ndarray) -> int:
    """Bring `f` from `previous_dual` to `dual`. Returns the number of variables that moved."""
    moved = np.flatnonzero(dual != previous_dual)
    for start in range(0, len(moved), WORKING_SET_SIZE):
        batch = moved[start : start + WORKING_SET_SIZE]
        fetch(cache, batch)
        add_rows(cache.rows, cache.slot[batch], y[batch] * (dual[batch] - previous_dual[batch]), f)
    return len(moved)


@compiled(nogil=True, error_model="numpy")
def _choose_entering(score: np.ndarray, free: np.ndarray) -> np.ndarray:
    """The few variables at a bound with the largest positive scores. `score` is overwritten."""
    for point in free:
        score[point] = 0.0
    entering = np.empty(RELEASED_VARIABLES, np.int64)
    for k in range(RELEASED_VARIABLES):
        best = score.argmax()
        if score[best] <= 0:
            return entering[:k]
        entering[k] = best
        score[best] = 0.0
    return entering


@compiled(nogil=True, error_model="numpy")
def finish(
    cache: RowCache,
    diagonal: np.ndarray,
    y: np.ndarray,
    cost: np.ndarray,
    dual: np.ndarray,
    f: np.ndarray,
    tol: float,
    max_free: int,
    max_steps: int,
) -> tuple[float, bool]:
    """Improve `dual` and `f` in place, with at most `max_free` free variables.

    Returns
    -------
    gap : float
        The relative duality gap.
    is_stuck : bool
        Whether rounding stands in the way of a smaller one.
    """
    upper = np.empty((max_free, max_free))
    free = np.empty(max_free, np.int64)
    score = np.empty(len(f))
    inverse_diagonal = 1 / diagonal
    previous_dual = dual.copy()
    n_free = 0
    steps_left = max_steps
    stalled_rounds = 0

    entering = np.flatnonzero((dual > 0) & (dual < cost))
    gap = score_variables(y, cost, dual, f, inverse_diagonal, score)
    while gap > tol and steps_left > 0 and n_free + len(entering) <= max_free:
        n_free = _free_variables(cache, diagonal, entering, upper, free, n_free)
        n_free, n_steps = _optimise_free(y, cost, dual, f, upper, free, n_free)
        n_moved = _update_values(cache, y, dual, previous_dual, f)
        previous_dual[:] = dual
        gap = score_variables(y, cost, dual, f, inverse_diagonal, score)
        entering = _choose_entering(score, free[:n_free])

        steps_left -= n_steps + 1
        if len(entering) == 0 or n_moved == 0:
            stalled_rounds += 1
        else:
            stalled_rounds = 0
        if stalled_rounds > ACTIVE_SET_PATIENCE:
            return gap, True
    return gap, False
