"""Choosing how to solve a problem within a memory budget, and solving it that way."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from drkm4mc.machine import features
from drkm4mc.machine.kernels import Expansion, Kernel, make_kernel
from drkm4mc.machine.losses import HINGE, QUADRATIC, Loss, flip_negative, make_loss
from drkm4mc.machine.solvers import newton, working_set
from drkm4mc.machine.solvers.reference import solve_with_quadprog
from drkm4mc.machine.solvers.rows import BATCH, WORKSPACE, KernelRows
from drkm4mc.options import check_budget, check_choice, check_count, check_flag, check_memory, check_positive
from drkm4mc.parallel import gap_meter

SOLVERS = ("auto", "dense", "cached", "nystroem", "quadprog")
MAX_EXACT_POINTS = 30_000  # "auto" turns to low rank beyond this, or half of it with a smooth loss
MAX_QUADPROG_POINTS = 3_000
DEFAULT_RANK = 600
_MAX_DENSE_POINTS = 4_000  # a larger single hinge fit reads few of its rows, so computing them on demand is faster
_LEAST_RANK = 50


@dataclass(frozen=True)
class Settings:
    """Everything about a kernel machine but λ and σ."""

    kernel: Kernel
    loss: Loss
    intercept: bool = True
    solver: str = "auto"
    tol: float = 1e-4
    rank: int | None = None
    memory: float = 3e9
    n_jobs: int | None = 1
    label: str | None = None

    @classmethod
    def checked(
        cls,
        *,
        kernel: str,
        loss: str,
        lum_gamma: float,
        fit_intercept: bool,
        solver: str,
        tol: float,
        n_components: int | None,
        max_memory: str | float,
        n_jobs: int | None,
        verbose: bool,
    ) -> "Settings":
        """From a user's options, refusing any that is wrong."""
        check_choice("solver", solver, SOLVERS)
        margin_loss = make_loss(loss, lum_gamma)
        if solver == "quadprog" and margin_loss.kind != HINGE:
            raise ValueError("solver='quadprog' solves the hinge loss only. Pass loss='hinge' or solver='auto'.")
        return cls(
            kernel=make_kernel(kernel),
            loss=margin_loss,
            intercept=check_flag("fit_intercept", fit_intercept),
            solver=solver,
            tol=check_positive("tol", tol),
            rank=None if n_components is None else check_count("n_components", n_components),
            memory=check_memory(max_memory),
            n_jobs=n_jobs,
            label="fitting" if verbose else None,
        )


@dataclass(frozen=True)
class Route:
    """A way to solve: its name, the rows cached or features used, and the bytes it takes."""

    name: str
    size: int
    memory: float
    keep: bool = False


def _workspace(budget: float) -> int:
    return int(min(WORKSPACE, budget / 64))


def plan(n: int, p: int, settings: Settings, problems: int = 1, itemsize: int = 4) -> Route:
    """The route for `problems` fits on the same n points. Raises MemoryError if there is none."""
    budget, solver, hinge = settings.memory, settings.solver, settings.loss.kind == HINGE
    most_exact = MAX_EXACT_POINTS if hinge else MAX_EXACT_POINTS // 2
    vectors = 8.0 * n * (16 + 2 * problems)

    def feature_route(name: str, width: int) -> Route:
        reused = settings.loss.kind != QUADRATIC or problems > 1
        needed = 8.0 * (n * (12 if reused else 4) + 8 * width**2 + 4 * min(n, features.BLOCK_ROWS) * width)
        keep = reused and needed + 8.0 * n * width <= budget
        return Route(name, width, needed + keep * 8.0 * n * width, keep)

    exact = vectors + 24.0 * n * p + 16.0 * min(n * n, _workspace(budget))
    dense = Route("dense", n, exact + float(itemsize) * n * n)
    capacity = int(min(n, max(2 * BATCH, (budget - exact) // (itemsize * n))))
    cached = Route("cached", capacity, exact + float(itemsize) * n * capacity)
    if solver == "quadprog":
        if n > MAX_QUADPROG_POINTS:
            raise ValueError(
                f"solver='quadprog' takes at most {MAX_QUADPROG_POINTS:,} points, and this sample has {n:,}. "
                "Use solver='auto'."
            )
        route = Route("quadprog", n, 64.0 * n * n)
    elif settings.kernel.is_linear and solver != "dense":
        route = feature_route("linear", p + 1)
    elif solver in ("dense", "cached"):
        route = dense if solver == "dense" else cached
    elif solver == "auto" and settings.rank is None and n <= most_exact and cached.memory <= budget:
        reads_few_rows = hinge and problems == 1 and n > _MAX_DENSE_POINTS
        route = cached if reads_few_rows or dense.memory > budget else dense
    else:
        rank = min(n, settings.rank or DEFAULT_RANK)
        while settings.rank is None and rank > _LEAST_RANK and feature_route("", rank).memory > budget:
            rank = max(_LEAST_RANK, rank * 3 // 4)
        route = feature_route("nystroem", rank)
    remedy = "use fewer rows" if solver == "auto" and settings.rank is None else "leave solver and n_components unset"
    check_budget(f"The {route.name} route on {n:,} points", route.memory, budget, remedy)
    return route


@dataclass(frozen=True)
class Fits:
    """Fitted functions, ordered by weight vector, then λ, then label vector; the worst gap; the route."""

    functions: Expansion
    gap: float
    route: Route
    dtype: Any = np.float64


def warn_if_unconverged(gap: float, tol: float) -> None:
    if not gap <= tol:
        warnings.warn(
            f"The solver stopped at a relative duality gap of {gap:.1e}, above its tolerance of {tol:g}. "
            "Standardise the features, or raise lam or tol.",
            ConvergenceWarning,
            stacklevel=3,
        )


def solve_path(
    space: newton.Space,
    loss: Loss,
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


def fit_paths(
    points: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    lams: Sequence[float],
    sigma: float,
    settings: Settings,
) -> Fits:
    """Minimise λ‖f‖² + Σ |w| φ(sign(w) y f) for every row w of `weights`, λ, and row y of `labels`.

    `lams` must fall. All the problems share one set of kernel values.
    """
    n, p = points.shape
    kernel = settings.kernel.with_sigma(sigma)
    loss, tol, offset, sigma = settings.loss, settings.tol, float(settings.intercept), float(sigma)
    dtype = _precision(points, weights, lams[-1], sigma, tol) if not kernel.is_linear else np.float64
    route = plan(n, p, settings, len(weights) * len(lams) * len(labels), np.dtype(dtype).itemsize)
    explicit = route.name in ("linear", "nystroem")
    space: Any
    if explicit:
        space = features.Features(
            points,
            np.abs(weights).sum(axis=0),
            kernel,
            settings.intercept,
            route.size,
            route.keep,
            settings.n_jobs,
            settings.label,
        )
    elif route.name == "quadprog":
        space = kernel.gram(points) + offset
    elif route.name == "dense" and settings.kernel.is_linear:
        space = KernelRows.from_matrix(kernel.gram(points) + offset)
    elif route.name == "dense":
        space = KernelRows.stored(points, sigma, offset, dtype, settings.n_jobs)
    else:
        space = KernelRows.cached(points, sigma, offset, dtype, route.size, settings.n_jobs)
    if isinstance(space, KernelRows):
        space = replace(space, workspace=_workspace(settings.memory))

    coef = np.empty((len(weights), len(lams), len(labels), len(space.whiten) if explicit else n))
    gap = 0.0
    for i, signed in enumerate(weights):
        flipped, weight = flip_negative(labels, signed)
        if explicit and loss.kind == QUADRATIC:
            coef[i] = features.least_squares_path(space, flipped, weight, lams)
            continue
        for k, y in enumerate(flipped):
            if route.name == "quadprog":
                coef[i, :, k] = [solve_with_quadprog(space, y, weight / (2 * lam)) for lam in lams]
                continue
            with gap_meter(settings.label) as report:
                for j, solution in enumerate(solve_path(space, loss, y, weight, lams, tol, report)):
                    coef[i, j, k], gap = solution.coef, max(gap, solution.gap)
    columns = coef.reshape(-1, coef.shape[-1]).T
    if explicit:
        return Fits(space.expansion(columns), gap, route)
    return Fits(Expansion.from_points(kernel, points, columns, offset), gap, route, dtype)


def _precision(points: np.ndarray, weights: np.ndarray, lam: float, sigma: float, tol: float) -> Any:
    """Single precision where it saves time and its rounding, summed over the coefficients, is harmless."""
    if not 500 < len(points) <= 20 * MAX_EXACT_POINTS or tol < 1e-6:
        return np.float64
    largest_sum = np.linalg.norm(weights, axis=1).max() / (2 * lam)
    reach = np.abs(points).max() * np.sqrt(sigma)
    return np.float32 if largest_sum < 1e3 and reach < 1e3 and 1e-12 < sigma < 1e12 else np.float64
