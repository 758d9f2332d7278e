"""Newton's method on the primal problem ½‖f‖² + Σ cost·φ(y f), stopped on the duality gap.

The hinge has no curvature to use, so it is rounded off over a band of margins that is centred by the
current dual variables. Re-centring after each inner solve (the augmented Lagrangian method) leads to the
exact solution, and only the points inside the band enter the Newton system.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from numba import njit

from drkm4mc.machine.losses import HINGE, Loss, slopes, value
from drkm4mc.parallel import ignore

Report = Callable[[float], None]
MAX_STEPS = 2000
_PATIENCE = 60  # steps without a better gap or objective: rounding has set the limit
_NARROWEST_BAND = 1e-8


@dataclass(frozen=True)
class Solution:
    """A function's coordinates, its values at the points, the dual variables and the relative gap."""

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
def _pull(kind: int, gamma: float, margin: float, centre: float, band: float) -> tuple[float, float]:
    if kind != HINGE:
        return slopes(kind, gamma, margin)
    t = centre + (1 - margin) / band
    return min(max(t, 0.0), 1.0), (1 / band if 0 < t < 1 else 0.0)


@njit(cache=True, nogil=True, error_model="numpy")
def _respond(
    kind: int, gamma: float, y: np.ndarray, cost: np.ndarray, f: np.ndarray, centre: np.ndarray, band: float
) -> tuple[np.ndarray, np.ndarray, float, float]:
    """Each point's dual variable over its cost and its curvature; the total loss and its part of the gap."""
    pull, curvature = np.empty(len(f)), np.empty(len(f))
    loss = slack = 0.0
    for i in range(len(f)):
        margin = y[i] * f[i]
        pull[i], bend = _pull(kind, gamma, margin, centre[i], band)
        curvature[i] = cost[i] * bend
        own = value(kind, gamma, margin)
        loss += cost[i] * own
        if kind == HINGE:
            slack += cost[i] * (own - pull[i] * (1 - margin))
    return pull, curvature, loss, slack


@njit(cache=True, nogil=True, error_model="numpy")
def _line_search(
    kind: int,
    gamma: float,
    y: np.ndarray,
    cost: np.ndarray,
    f: np.ndarray,
    centre: np.ndarray,
    band: float,
    change: np.ndarray,
    cross: float,
    square: float,
    descent: float,
) -> float:
    """A step length at which the objective's slope along `change` has all but vanished."""
    low, high, length = 0.0, np.inf, 1.0
    for _ in range(60):
        slope, bend = cross + length * square, square
        for i in range(len(f)):
            pull, curvature = _pull(kind, gamma, y[i] * (f[i] + length * change[i]), centre[i], band)
            slope -= cost[i] * pull * y[i] * change[i]
            bend += cost[i] * curvature * change[i] ** 2
        if abs(slope) <= 0.01 * descent:
            return length
        if slope > 0:
            high = length
        else:
            low = length
        guess = length - slope / bend
        length = guess if low < guess < high else (low + min(high, low + 2)) / 2
    return low


def solve(
    space: Space,
    loss: Loss,
    y: np.ndarray,
    cost: np.ndarray,
    tol: float,
    start: Solution | None = None,
    band: float = 1.0,
    report: Report = ignore,
) -> Solution:
    """Minimise from `start`, whose dual variables are for these costs. Returns the best solution seen."""
    if start is None:
        coef, f, centre = space.combine(np.zeros(len(y))), np.zeros(len(y)), np.zeros(len(y))
    else:
        coef, f, centre = start.coef, start.f, start.dual / np.maximum(cost, 1e-300)
    best = Solution(coef, f, centre * cost, np.inf)
    dual, combined = np.zeros(len(y)), np.zeros(len(coef))
    settled, lowest, improved = False, np.inf, 0
    for count in range(MAX_STEPS):
        pull, curvature, total, slack = _respond(*loss, y, cost, f, centre, band)
        before, dual = dual, pull * cost
        # Few of the hinge's dual variables change in a step, and only those points need be read again.
        combined = combined + space.combine(y * (dual - before)) if loss.kind == HINGE else space.combine(y * dual)
        residual = combined - coef
        distance = max(0.0, space.inner(residual, residual) / 2)
        primal = total + space.inner(coef, coef, f) / 2
        gap = (slack + distance) / max(primal, 1e-300)
        report(gap)
        if gap < 0.9 * best.gap or primal < lowest * (1 - 1e-10):
            lowest, improved = min(lowest, primal), count
        if gap < best.gap:
            best = Solution(coef, f, dual, gap)
        if gap <= tol or count > improved + _PATIENCE:
            break
        if loss.kind == HINGE and distance <= slack / 2 or settled:
            centre, band, settled = pull, max(band / 4, _NARROWEST_BAND), False
            continue
        step = space.newton_step(curvature, residual)
        change = space.values(step)
        descent, square = space.inner(residual, step, change), space.inner(step, step, change)
        cross = space.inner(coef, step, change)
        length = _line_search(*loss, y, cost, f, centre, band, change, cross, square, descent) if descent > 0 else 0
        if length == 0 and loss.kind != HINGE:
            break
        coef, f = coef + length * step, f + length * change
        settled = loss.kind == HINGE and (length == 0 or descent <= slack / 100)
    return best


def path(
    space: Space,
    loss: Loss,
    y: np.ndarray,
    weight: np.ndarray,
    lams: Sequence[float],
    tol: float,
    report: Report = ignore,
) -> Iterator[Solution]:
    """Minimise λ‖f‖² + Σ weight·φ(y f) for each λ, largest first, each from the solution before."""
    last = None
    for k, lam in enumerate(lams):
        start = None if last is None else replace(last, dual=last.dual * (lams[k - 1] / lam))
        last = solve(space, loss, y, weight / (2 * lam), tol, start, 1.0 if k == 0 else 0.25, report)
        yield last
