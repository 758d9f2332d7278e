"""Fitting kernel machines along a path of λ, by the route that `plan_route` chooses."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import DTypeLike
from sklearn.exceptions import ConvergenceWarning

from drkm4mc.learners.paper.machine.features import Features, least_squares_path
from drkm4mc.learners.paper.machine.kernels import Expansion, Kernel
from drkm4mc.learners.paper.machine.losses import HINGE, QUADRATIC, MarginLoss, flip_negative
from drkm4mc.learners.paper.machine.routes import EXACT_ROUTE_POINTS, Route, plan_route, workspace_cells
from drkm4mc.learners.paper.machine.settings import Settings
from drkm4mc.learners.paper.solvers import newton, working_set
from drkm4mc.learners.paper.solvers.reference import solve_with_quadprog
from drkm4mc.learners.paper.solvers.rows import KernelRows
from drkm4mc.parallel import gap_meter

SINGLE_PRECISION_POINTS = 500  # with fewer, single precision saves no time
SINGLE_PRECISION_LEAST_TOL = 1e-6  # a tighter tolerance needs double precision, at twice the memory
SINGLE_PRECISION_MAGNITUDE = 1e3  # of coefficients and of scaled points: speed against rounding

# From labels of shape (n_labelings, n_points) and non-negative weights of shape (n_points,), to
# coefficients of shape (n_lams, n_labelings, n_coefficients) and the worst gap.
_PathSolver = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, float]]


@dataclass(frozen=True)
class Fits:
    """The result of `fit_paths`.

    Attributes
    ----------
    functions : Expansion
        Ordered by weight vector, then λ, then label vector.
    gap : float
        The worst relative duality gap.
    route : Route
    dtype : dtype
        The precision in which kernel values were computed.
    """

    functions: Expansion
    gap: float
    route: Route
    dtype: DTypeLike = np.float64


def fit_paths(
    points: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    lams: Sequence[float],
    sigma: float | None,
    settings: Settings,
) -> Fits:
    """Minimise λ‖f‖² + Σ |w| φ(sign(w) y f) for every row w of `weights`, λ, and row y of `labels`.

    All the problems share one set of kernel values.

    Parameters
    ----------
    points : ndarray of shape (n_points, n_columns)
    labels : ndarray of shape (n_labelings, n_points)
        -1 or 1.
    weights : ndarray of shape (n_weightings, n_points)
        Of either sign.
    lams : sequence of float
        Largest first.
    sigma : float or None
        The linear kernel has none.
    settings : Settings

    Returns
    -------
    Fits
        With n_weightings × n_lams × n_labelings functions.
    """
    n_points, n_columns = points.shape
    kernel = settings.kernel.with_sigma(sigma)
    dtype = _choose_precision(points, weights, lams[-1], kernel, settings.tol)
    n_problems = len(weights) * len(lams) * len(labels)
    route = plan_route(n_points, n_columns, settings, n_problems, np.dtype(dtype).itemsize)

    if route.uses_features:
        features = _make_features(points, weights, kernel, route, settings)
        if settings.loss.kind == QUADRATIC:
            solver = partial(_solve_least_squares, features, lams)
        else:
            solver = partial(_solve_iteratively, features, features.n_features, lams, settings)
        coef, gap = _solve_each_weighting(solver, labels, weights, len(lams), features.n_features)
        return Fits(features.expansion(coef), gap, route)

    offset = float(settings.intercept)  # a constant added to the kernel gives f an intercept
    if route.name == "quadprog":
        solver = partial(_solve_by_quadprog, kernel.gram(points) + offset, lams)
    else:
        rows = _make_kernel_rows(points, kernel, offset, dtype, route, settings)
        solver = partial(_solve_iteratively, rows, n_points, lams, settings)
    coef, gap = _solve_each_weighting(solver, labels, weights, len(lams), n_points)
    return Fits(Expansion.from_points(kernel, points, coef, offset), gap, route, dtype)


def warn_if_unconverged(gap: float, tol: float) -> None:
    """Warn unless the gap is within the tolerance. A gap of NaN is not."""
    if not gap <= tol:
        warnings.warn(
            f"The solver stopped at a relative duality gap of {gap:.1e}, above its tolerance of {tol:g}. "
            "Standardise the features, or raise lam or tol.",
            ConvergenceWarning,
            stacklevel=3,
        )


def _choose_precision(
    points: np.ndarray, weights: np.ndarray, least_lam: float, kernel: Kernel, tol: float
) -> type[np.floating]:
    """Single precision where it saves time and its rounding, summed over the coefficients, is harmless."""
    saves_time = SINGLE_PRECISION_POINTS < len(points) <= 20 * EXACT_ROUTE_POINTS
    if kernel.sigma is None or not saves_time or tol < SINGLE_PRECISION_LEAST_TOL:
        return np.float64
    coefficient_norm = np.linalg.norm(weights, axis=1).max() / (2 * least_lam)
    scaled_extent = np.abs(points).max() * np.sqrt(kernel.sigma)
    is_harmless = (
        coefficient_norm < SINGLE_PRECISION_MAGNITUDE
        and scaled_extent < SINGLE_PRECISION_MAGNITUDE
        and 1e-12 < kernel.sigma < 1e12
    )
    return np.float32 if is_harmless else np.float64


def _make_features(
    points: np.ndarray, weights: np.ndarray, kernel: Kernel, route: Route, settings: Settings
) -> Features:
    return Features(
        points,
        weight=np.abs(weights).sum(axis=0),
        kernel=kernel,
        intercept=settings.intercept,
        rank=route.size,
        keep=route.keep,
        n_jobs=settings.n_jobs,
        label=settings.label,
    )


def _make_kernel_rows(
    points: np.ndarray, kernel: Kernel, offset: float, dtype: DTypeLike, route: Route, settings: Settings
) -> KernelRows:
    if kernel.sigma is None:  # the linear kernel
        rows = KernelRows.from_matrix(kernel.gram(points) + offset)
    elif route.name == "dense":
        rows = KernelRows.stored(points, kernel.sigma, offset, dtype, settings.n_jobs)
    else:
        rows = KernelRows.cached(points, kernel.sigma, offset, dtype, route.size, settings.n_jobs)
    return replace(rows, workspace=workspace_cells(settings.memory))


def _solve_each_weighting(
    solver: _PathSolver, labels: np.ndarray, weights: np.ndarray, n_lams: int, n_coefficients: int
) -> tuple[np.ndarray, float]:
    """Every problem's coefficients, shape (n_coefficients, n_problems), and the worst gap."""
    coef = np.empty((len(weights), n_lams, len(labels), n_coefficients))
    worst_gap = 0.0
    for i, signed_weight in enumerate(weights):
        flipped_labels, weight = flip_negative(labels, signed_weight)
        coef[i], gap = solver(flipped_labels, weight)
        worst_gap = max(worst_gap, gap)
    return coef.reshape(-1, n_coefficients).T, worst_gap


def _solve_least_squares(
    features: Features, lams: Sequence[float], labels: np.ndarray, weight: np.ndarray
) -> tuple[np.ndarray, float]:
    return least_squares_path(features, labels, weight, lams), 0.0


def _solve_by_quadprog(
    matrix: np.ndarray, lams: Sequence[float], labels: np.ndarray, weight: np.ndarray
) -> tuple[np.ndarray, float]:
    coef = [[solve_with_quadprog(matrix, y, weight / (2 * lam)) for y in labels] for lam in lams]
    return np.array(coef), 0.0


def _solve_iteratively(
    space: newton.Space,
    n_coefficients: int,
    lams: Sequence[float],
    settings: Settings,
    labels: np.ndarray,
    weight: np.ndarray,
) -> tuple[np.ndarray, float]:
    coef = np.empty((len(lams), len(labels), n_coefficients))
    worst_gap = 0.0
    for k, y in enumerate(labels):
        with gap_meter(settings.label) as report:
            for j, solution in enumerate(_solve_path(space, settings.loss, y, weight, lams, settings.tol, report)):
                coef[j, k] = solution.coef
                worst_gap = max(worst_gap, solution.gap)
    return coef, worst_gap


def _solve_path(
    space: newton.Space,
    loss: MarginLoss,
    y: np.ndarray,
    weight: np.ndarray,
    lams: Sequence[float],
    tol: float,
    report: newton.Report,
) -> Iterator[newton.Solution]:
    """Solutions for falling λ. The hinge's sparse dual suits working sets; all else is Newton's."""
    if isinstance(space, KernelRows) and loss.kind == HINGE:
        return working_set.path(space, y, weight, lams, tol, report)
    return newton.path(space, loss, y, weight, lams, tol, report)
