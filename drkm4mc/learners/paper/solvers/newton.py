"""Newton's method on the primal problem ½‖f‖² + Σ cost·φ(y f), stopped on the duality gap.

The hinge has no curvature to use, so it is rounded off over a band of margins that is centred by the
current dual variables. Re-centring after each inner solve (the augmented Lagrangian method) leads to the
exact solution, and only the points inside the band enter the Newton system.

Throughout, `y`, `cost`, `f` and `centre` have shape (n_points,). A point's multiplier is -φ'(y f), which is
its dual variable over its cost.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from numba import njit

from drkm4mc.compiling import compiled
from drkm4mc.learners.paper.machine.losses import HINGE, MarginLoss, slopes, value
from drkm4mc.parallel import ignore

NEWTON_PATIENCE = 60  # steps without progress after which rounding is taken to have set the limit
LINE_SEARCH_SLOPE_SHARE = 0.01  # of the first slope, at which a line search stops: its passes against Newton steps
BAND_SHRINKAGE = 4  # of the hinge's band at each re-centring: fewer re-centrings against harder inner solves
WARM_START_BAND = 0.25  # the first band after the previous λ: smaller Newton systems against more steps

Report = Callable[[float], None]
MAX_STEPS = 2000
_NARROWEST_BAND = 1e-8
_MAX_LINE_SEARCH_STEPS = 60


@dataclass(frozen=True)
class Solution:
    """Where a solver stopped.

    Attributes
    ----------
    coef : ndarray of shape (n_coefficients,)
        The function's coordinates in its space.
    f : ndarray of shape (n_points,)
        Its values at the points.
    dual : ndarray of shape (n_points,)
    gap : float
        The duality gap over the primal objective.
    """

    coef: np.ndarray
    f: np.ndarray
    dual: np.ndarray
    gap: float


class Space(Protocol):
    """Functions on a fixed set of points, given by coordinates."""

    def values(self, coef: np.ndarray) -> np.ndarray:
        """A function's values at the points."""

    def combine(self, weights: np.ndarray) -> np.ndarray:
        """The coordinates of Σ weights[k]·k(·, point k)."""

    def inner(self, first: np.ndarray, second: np.ndarray, second_values: np.ndarray | None = None) -> float:
        """The inner product that defines ‖f‖."""

    def newton_step(self, curvature: np.ndarray, residual: np.ndarray) -> np.ndarray:
        """The inverse Hessian times `residual`, given the loss's curvature at each point."""


@njit(inline="always", error_model="numpy")
def _smoothed_slopes(kind: int, gamma: float, margin: float, centre: float, band: float) -> tuple[float, float]:
    """The multiplier and the curvature at one margin, with the hinge rounded off over its band."""
    if kind != HINGE:
        return slopes(kind, gamma, margin)
    unclipped = centre + (1 - margin) / band
    curvature = 1 / band if 0 < unclipped < 1 else 0.0
    return min(max(unclipped, 0.0), 1.0), curvature


@compiled(nogil=True, error_model="numpy")
def _evaluate_loss(
    kind: int, gamma: float, y: np.ndarray, cost: np.ndarray, f: np.ndarray, centre: np.ndarray, band: float
) -> tuple[np.ndarray, np.ndarray, float, float]:
    """The loss and its derivatives at `f`.

    Returns
    -------
    multiplier : ndarray of shape (n_points,)
    curvature : ndarray of shape (n_points,)
        Times the cost.
    total_loss : float
    smoothing_gap : float
        The part of the duality gap that comes from rounding off the hinge. Zero for the other losses.
    """
    multiplier = np.empty(len(f))
    curvature = np.empty(len(f))
    total_loss = smoothing_gap = 0.0
    for i in range(len(f)):
        margin = y[i] * f[i]
        multiplier[i], unit_curvature = _smoothed_slopes(kind, gamma, margin, centre[i], band)
        curvature[i] = cost[i] * unit_curvature
        point_loss = value(kind, gamma, margin)
        total_loss += cost[i] * point_loss
        if kind == HINGE:
            smoothing_gap += cost[i] * (point_loss - multiplier[i] * (1 - margin))
    return multiplier, curvature, total_loss, smoothing_gap


@compiled(nogil=True, error_model="numpy")
def _line_search(
    kind: int,
    gamma: float,
    y: np.ndarray,
    cost: np.ndarray,
    f: np.ndarray,
    centre: np.ndarray,
    band: float,
    f_step: np.ndarray,
    penalty_slope: float,
    penalty_curvature: float,
    decrement: float,
) -> float:
    """A step length at which the objective's slope along `f_step` has all but vanished.

    At length 0, ½‖f‖² has the slope and curvature given, and the whole objective has slope -`decrement`.
    The search is Newton's method, kept inside a bracket.
    """
    low, high = 0.0, np.inf
    length = 1.0
    for _ in range(_MAX_LINE_SEARCH_STEPS):
        slope = penalty_slope + length * penalty_curvature
        curvature = penalty_curvature
        for i in range(len(f)):
            margin = y[i] * (f[i] + length * f_step[i])
            multiplier, unit_curvature = _smoothed_slopes(kind, gamma, margin, centre[i], band)
            slope -= cost[i] * multiplier * y[i] * f_step[i]
            curvature += cost[i] * unit_curvature * f_step[i] ** 2
        if abs(slope) <= LINE_SEARCH_SLOPE_SHARE * decrement:
            return length
        if slope > 0:
            high = length
        else:
            low = length
        length -= slope / curvature
        if not low < length < high:
            length = (low + min(high, low + 2)) / 2
    return low


@dataclass
class _Progress:
    """The best solution so far, and how long it is since the gap or the objective last fell by much."""

    best: Solution
    lowest_primal: float = np.inf
    last_improvement: int = 0

    def record(self, iteration: int, solution: Solution, primal: float) -> None:
        if solution.gap < 0.9 * self.best.gap or primal < self.lowest_primal * (1 - 1e-10):
            self.lowest_primal = min(self.lowest_primal, primal)
            self.last_improvement = iteration
        if solution.gap < self.best.gap:
            self.best = solution

    def has_stalled(self, iteration: int) -> bool:
        return iteration > self.last_improvement + NEWTON_PATIENCE


def _starting_point(
    space: Space, cost: np.ndarray, start: Solution | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The first coordinates, their values at the points, and the centre of the hinge's band."""
    if start is not None:
        return start.coef, start.f, start.dual / np.maximum(cost, 1e-300)
    n = len(cost)
    return space.combine(np.zeros(n)), np.zeros(n), np.zeros(n)


def solve(
    space: Space,
    loss: MarginLoss,
    y: np.ndarray,
    cost: np.ndarray,
    tol: float,
    start: Solution | None = None,
    band: float = 1.0,
    report: Report = ignore,
) -> Solution:
    """Minimise ½‖f‖² + Σ cost·φ(y f) over a space of functions.

    Parameters
    ----------
    y, cost : ndarray of shape (n_points,)
        Labels of -1 or 1, and non-negative costs.
    tol : float
        The relative duality gap at which to stop.
    start : Solution, optional
        Its dual variables must be for these costs. The default is f = 0.
    band : float, default=1.0
        The first width over which the hinge is rounded off.
    report : callable, optional
        Called with the gap at each step.

    Returns
    -------
    Solution
        The one with the smallest gap seen.
    """
    is_hinge = loss.kind == HINGE
    coef, f, centre = _starting_point(space, cost, start)
    progress = _Progress(Solution(coef, f, centre * cost, np.inf))
    dual = np.zeros(len(y))
    dual_coef = np.zeros(len(coef))  # the function that the dual variables imply, which is f at the optimum
    inner_solve_done = False

    for iteration in range(MAX_STEPS):
        # Find the dual variables, and from them the objective's negative gradient.
        multiplier, curvature, total_loss, smoothing_gap = _evaluate_loss(*loss, y, cost, f, centre, band)
        previous_dual = dual
        dual = multiplier * cost
        if is_hinge:
            # Few of the hinge's dual variables change in a step, and only those points need be read again.
            change = y * (dual - previous_dual)
            dual_coef = dual_coef + space.combine(change)
        else:
            dual_coef = space.combine(y * dual)
        residual = dual_coef - coef

        # Stop if the gap is small enough, or has stopped falling.
        gradient_gap = max(0.0, space.inner(residual, residual) / 2)
        primal = total_loss + space.inner(coef, coef, f) / 2
        gap = (smoothing_gap + gradient_gap) / max(primal, 1e-300)
        report(gap)
        progress.record(iteration, Solution(coef, f, dual, gap), primal)
        if gap <= tol or progress.has_stalled(iteration):
            break

        # Re-centre and narrow the band once rounding off the hinge is the larger error.
        if is_hinge and (inner_solve_done or gradient_gap <= smoothing_gap / 2):
            centre = multiplier
            band = max(band / BAND_SHRINKAGE, _NARROWEST_BAND)
            inner_solve_done = False
            continue

        # Otherwise take a Newton step.
        step = space.newton_step(curvature, residual)
        f_step = space.values(step)
        decrement = space.inner(residual, step, f_step)
        length = 0.0
        if decrement > 0:
            penalty_slope = space.inner(coef, step, f_step)
            penalty_curvature = space.inner(step, step, f_step)
            length = _line_search(*loss, y, cost, f, centre, band, f_step, penalty_slope, penalty_curvature, decrement)
        if length == 0 and not is_hinge:
            break
        coef = coef + length * step
        f = f + length * f_step
        inner_solve_done = length == 0 or decrement <= smoothing_gap / 100
    return progress.best


def path(
    space: Space,
    loss: MarginLoss,
    y: np.ndarray,
    weight: np.ndarray,
    lams: Sequence[float],
    tol: float,
    report: Report = ignore,
) -> Iterator[Solution]:
    """Minimise λ‖f‖² + Σ weight·φ(y f) for each λ, largest first, each from the solution before."""
    solution = None
    for k, lam in enumerate(lams):
        cost = weight / (2 * lam)
        if solution is None:
            solution = solve(space, loss, y, cost, tol, report=report)
        else:
            start = replace(solution, dual=solution.dual * (lams[k - 1] / lam))
            solution = solve(space, loss, y, cost, tol, start, WARM_START_BAND, report)
        yield solution
