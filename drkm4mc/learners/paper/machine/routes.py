"""Choosing how to solve a problem within a memory budget."""

from dataclasses import dataclass

from drkm4mc.learners.paper.machine.features import FEATURE_BLOCK_ROWS
from drkm4mc.learners.paper.machine.losses import HINGE, QUADRATIC
from drkm4mc.learners.paper.machine.settings import Settings
from drkm4mc.learners.paper.solvers.active_set import WORKING_SET_SIZE
from drkm4mc.learners.paper.solvers.rows import NEWTON_WORKSPACE_CELLS
from drkm4mc.options import check_budget

EXACT_ROUTE_POINTS = 30_000  # "auto" turns to low rank beyond this, or half of it with a smooth loss
DENSE_HINGE_POINTS = 4_000  # a larger single hinge fit reads few rows, so computing them on demand is faster
DEFAULT_RANK = 600  # Nyström features of a final fit: accuracy against time, which grows as their square
LEAST_RANK = 50  # below this, refusing the memory budget is better than the fit
MOST_LINEAR_FEATURES = 1000  # with more, and fewer points, the linear kernel's matrix is the smaller
MAX_QUADPROG_POINTS = 3_000
_DOUBLE = 8.0  # bytes


@dataclass(frozen=True)
class Route:
    """A way to solve.

    Attributes
    ----------
    name : {"dense", "cached", "nystroem", "linear", "quadprog"}
    size : int
        The kernel rows held, or the features used.
    memory : float
        The bytes that it takes.
    keep : bool
        Whether features are stored, rather than computed again in each pass.
    """

    name: str
    size: int
    memory: float
    keep: bool = False

    @property
    def uses_features(self) -> bool:
        """Whether explicit features stand in for the kernel matrix."""
        return self.name in ("linear", "nystroem")


def plan_route(n: int, p: int, settings: Settings, problems: int = 1, itemsize: int = 4) -> Route:
    """The route for several fits on the same points.

    Parameters
    ----------
    n, p : int
        The numbers of points and of columns.
    problems : int, default=1
        The number of fits.
    itemsize : int, default=4
        The bytes in a stored kernel value.

    Raises
    ------
    MemoryError
        If no route fits the budget.
    """
    route = _choose_route(n, p, settings, problems, itemsize)
    remedy = "use fewer rows" if _is_automatic(settings) else "leave solver and n_components unset"
    check_budget(f"The {route.name} route on {n:,} points", route.memory, settings.memory, remedy)
    return route


def workspace_cells(budget: float) -> int:
    """The cells in the largest matrix that a Newton step may form, given a budget in bytes."""
    return int(min(NEWTON_WORKSPACE_CELLS, budget / 64))


def _is_automatic(settings: Settings) -> bool:
    return settings.solver == "auto" and settings.rank is None


def _choose_route(n: int, p: int, settings: Settings, problems: int, itemsize: int) -> Route:
    """The route asked for, or else the fastest exact one that fits, or else low rank."""
    if settings.solver == "quadprog":
        return _quadprog_route(n)
    if settings.kernel.is_linear and settings.solver != "dense" and p <= max(n, MOST_LINEAR_FEATURES):
        return _feature_route("linear", n, p + 1, settings, problems)

    dense, cached = _exact_routes(n, p, settings.memory, problems, itemsize)
    if settings.solver == "dense" or settings.kernel.is_linear:
        return dense
    if settings.solver == "cached":
        return cached

    is_hinge = settings.loss.kind == HINGE
    most_exact_points = EXACT_ROUTE_POINTS if is_hinge else EXACT_ROUTE_POINTS // 2
    if _is_automatic(settings) and n <= most_exact_points and cached.memory <= settings.memory:
        reads_few_rows = is_hinge and problems == 1 and n > DENSE_HINGE_POINTS
        return cached if reads_few_rows or dense.memory > settings.memory else dense
    return _nystroem_route(n, settings, problems)


def _quadprog_route(n: int) -> Route:
    if n > MAX_QUADPROG_POINTS:
        raise ValueError(
            f"solver='quadprog' takes at most {MAX_QUADPROG_POINTS:,} points, and this sample has {n:,}. "
            "Use solver='auto'."
        )
    return Route("quadprog", n, 8 * _DOUBLE * n * n)


def _exact_routes(n: int, p: int, budget: float, problems: int, itemsize: int) -> tuple[Route, Route]:
    """The route that stores the whole kernel matrix, and the one that caches as many rows as fit."""
    vector_bytes = _DOUBLE * n * (16 + 2 * problems)
    point_bytes = 3 * _DOUBLE * n * p
    workspace_bytes = 2 * _DOUBLE * min(n * n, workspace_cells(budget))
    overhead = vector_bytes + point_bytes + workspace_bytes

    row_bytes = itemsize * n
    affordable_rows = (budget - overhead) // row_bytes
    capacity = int(min(n, max(2 * WORKING_SET_SIZE, affordable_rows)))
    dense = Route("dense", n, overhead + row_bytes * n)
    cached = Route("cached", capacity, overhead + row_bytes * capacity)
    return dense, cached


def _feature_route(name: str, n: int, n_features: int, settings: Settings, problems: int) -> Route:
    """A route through explicit features, which are stored if they will be read again and there is room."""
    is_reused = settings.loss.kind != QUADRATIC or problems > 1
    vector_cells = n * (12 if is_reused else 4)
    matrix_cells = 8 * n_features**2
    block_cells = 4 * min(n, FEATURE_BLOCK_ROWS) * n_features
    streamed_bytes = _DOUBLE * (vector_cells + matrix_cells + block_cells)
    stored_bytes = streamed_bytes + _DOUBLE * n * n_features
    if is_reused and stored_bytes <= settings.memory:
        return Route(name, n_features, stored_bytes, keep=True)
    return Route(name, n_features, streamed_bytes)


def _nystroem_route(n: int, settings: Settings, problems: int) -> Route:
    """The rank asked for, or else the default, lowered until it fits."""
    rank = min(n, settings.rank or DEFAULT_RANK)
    route = _feature_route("nystroem", n, rank, settings, problems)
    while settings.rank is None and rank > LEAST_RANK and route.memory > settings.memory:
        rank = max(LEAST_RANK, rank * 3 // 4)
        route = _feature_route("nystroem", n, rank, settings, problems)
    return route
