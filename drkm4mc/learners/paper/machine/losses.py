"""Margin losses φ(u), u = y f(x), as the solvers need them.

The solvers minimise ½‖f‖² + Σ cost·φ(u). A loss is a number rather than a class, so that one compiled,
cached solver serves them all.
"""

import math
from typing import NamedTuple

import numpy as np

from drkm4mc.compiling import compiled
from drkm4mc.options import check_choice, check_fraction

LOSSES = ("hinge", "quadratic", "logistic", "exponential", "lum")
HINGE, QUADRATIC, LOGISTIC, EXPONENTIAL, LUM = range(5)
_LOWEST_MARGIN = -200.0  # exp(-u) stays finite during trial steps


class MarginLoss(NamedTuple):
    """`kind` is a place in `LOSSES`. `gamma` is the margin at which the LUM loss stops being linear."""

    kind: int
    gamma: float = 0.0


def make_loss(name: str, lum_gamma: float = 0.5) -> MarginLoss:
    """The loss of this name. The LUM loss with γ = 1 is the hinge."""
    check_choice("loss", name, LOSSES)
    if name != "lum":
        return MarginLoss(LOSSES.index(name))
    gamma = check_fraction("lum_gamma", lum_gamma)
    return MarginLoss(HINGE) if gamma == 1 else MarginLoss(LUM, gamma)


@compiled(nogil=True, error_model="numpy")
def value(kind: int, gamma: float, u: float) -> float:
    """φ(u)."""
    if kind == HINGE:
        return max(0.0, 1 - u)
    if kind == QUADRATIC:
        return (1 - u) ** 2
    if kind == LOGISTIC:
        return max(0.0, -u) + math.log1p(math.exp(-abs(u)))
    if kind == EXPONENTIAL:
        return math.exp(-max(u, _LOWEST_MARGIN))
    return 1 - u if u < gamma else (1 - gamma) ** 2 / (u - 2 * gamma + 1)


@compiled(nogil=True, error_model="numpy")
def slopes(kind: int, gamma: float, u: float) -> tuple[float, float]:
    """-φ'(u) and φ''(u) of a smooth loss."""
    if kind == QUADRATIC:
        return 2 * (1 - u), 2.0
    if kind == LOGISTIC:
        slope = 1 / (1 + math.exp(min(u, -_LOWEST_MARGIN)))
        return slope, slope * (1 - slope)
    if kind == EXPONENTIAL:
        slope = math.exp(-max(u, _LOWEST_MARGIN))
        return slope, slope
    if u < gamma:
        return 1.0, 0.0
    distance = u - 2 * gamma + 1
    slope = ((1 - gamma) / distance) ** 2
    return slope, 2 * slope / distance


def flip_negative(labels: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Turn a negative weight into a positive weight on the opposite ±1 label, which keeps the risk convex.

    Parameters
    ----------
    labels : ndarray of shape (n_points,) or (n_functions, n_points)
    weights : ndarray of shape (n_points,)

    Returns
    -------
    labels, weights : ndarray
        In the shapes given.
    """
    return np.where(weights < 0, -1.0, 1.0) * labels, np.abs(weights)
