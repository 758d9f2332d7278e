"""The dual quadratic programs as R poses them, with its ridge and its widened bounds."""

from typing import Any

import numpy as np

from drkm4mc.learners.paper.machine.kernels import Kernel
from drkm4mc.learners.paper.machine.paths import warn_if_unconverged
from drkm4mc.learners.paper.solvers.working_set import solve_matrix
from drkm4mc.r.layout import BASE, RTable
from drkm4mc.r.weights import Closures, RowWeights

RIDGE = 1e-4  # on the dual's Hessian
WIDENING = 1e-3  # of every upper bound in DR
MAX_VARIABLES = 16_000  # their matrix takes 2 GB
_TOL = 1e-13  # R's solver is exact, so this one goes as far as rounding allows
_WARNING_GAP = 1e-6


def fit_complete_cases(table: RTable, weights: RowWeights, kernel: Kernel, lam: float, method: str) -> dict[str, Any]:
    """Solve the program of "CC" or "WCC", and return its fields of the training result."""
    complete = table.complete
    y = table.Y[complete]
    _check_size(len(y))
    ridge = RIDGE if method == "CC" or table.family == BASE else 0.0
    bounds = weights.observed[complete] / (2 * len(y) * lam)
    dual, objective = _solve(kernel.gram(table.Z[complete]), y, bounds, ridge)
    return {f"hatAlpha{method}": dual, "objective": objective}


def fit_doubly_robust(closures: Closures, weights: RowWeights, kernel: Kernel, lam: float) -> dict[str, Any]:
    """Draw the copies, solve the program of "DR", and return its fields of the training result."""
    table = closures.train
    n_rows = len(table.Y)
    n_copies = closures.B * sum(int(group.rows.sum()) for group in weights.copies)
    _check_size(2 * (n_rows + n_copies))
    copies, copied_rows, copy_weight = closures.draw(table, weights.copies)

    # D3: the widened bounds give a say to rows whose cells are marked missing. Without it, such a row's
    # coefficient is 0, and its first copy fills its place in Zful.
    is_read = np.isfinite(table.Z).all(axis=1) if closures.defects else table.complete
    first_copies = copies[: n_rows * closures.B : closures.B]
    Zful = np.vstack([np.where(is_read[:, None], table.Z, first_copies), copies])
    used = np.concatenate([is_read, np.ones(n_copies, bool)])

    # Each point has two variables, one as class 1 and one as class -1. Its weight bounds one of them.
    signed_weight = np.concatenate([weights.observed * table.Y, copy_weight * table.Y[copied_rows]])[used]
    n_used = len(signed_weight)
    bounds = np.maximum(np.concatenate([signed_weight, -signed_weight]), 0) / (2 * n_rows * lam) + WIDENING
    K = np.tile(kernel.gram(Zful[used]), (2, 2))
    dual, objective = _solve(K, np.repeat([1.0, -1.0], n_used), bounds, RIDGE)

    alpha = np.zeros(len(Zful))
    alpha[used] = dual[:n_used] - dual[n_used:]
    return {"hatAlphaDR": alpha, "Zful": Zful, "impTime": closures.B, "objective": objective}


def _check_size(n_variables: int) -> None:
    if n_variables > MAX_VARIABLES:
        raise ValueError(
            f"R's program would have {n_variables:,} variables; the limit is {MAX_VARIABLES:,}. "
            "Use drkm4mc.dr(), wcc() or cc(), which need no such matrix."
        )


def _solve(K: np.ndarray, y: np.ndarray, bounds: np.ndarray, ridge: float) -> tuple[np.ndarray, float]:
    """The dual variables, shape (n_variables,), and the objective as R's quadprog reports it. K is overwritten."""
    K.flat[:: len(K) + 1] += ridge
    solution = solve_matrix(K, y, bounds, _TOL)
    warn_if_unconverged(solution.gap, _WARNING_GAP)
    dual = np.clip(y * solution.coef, 0, bounds)
    return dual, float(solution.coef @ solution.f / 2 - dual.sum())
