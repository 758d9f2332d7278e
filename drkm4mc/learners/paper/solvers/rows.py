"""Rows of a kernel matrix: all stored, or computed when wanted and kept in a cache."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike
from scipy.linalg import cho_factor, cho_solve, lu_factor, lu_solve
from scipy.sparse.linalg import LinearOperator, cg

from drkm4mc.learners.paper.machine.arithmetic import add_rows, as_columns, fill_rbf, rbf
from drkm4mc.learners.paper.machine.kernels import KERNEL_TASK_CELLS, Expansion, GaussianKernel
from drkm4mc.learners.paper.machine.landmarks import choose_landmarks
from drkm4mc.learners.paper.solvers.cache import RowCache
from drkm4mc.parallel import blocks, in_threads

DIRECT_NEWTON_POINTS = 500  # larger Newton systems are faster by conjugate gradients
PRECONDITIONER_RANK = 300  # fewer iterations against the cost of building it
NEWTON_WORKSPACE_CELLS = 9_000_000  # the largest matrix that a Newton step may form: memory against steps
PRECONDITIONER_LEAST_RANK = 8  # however tight the memory
PRECONDITIONER_POINTS_PER_LANDMARK = 8  # in a small system: fewer iterations against the cost of building it
PRECONDITIONER_TOL = 1e-5  # a landmark that the others span this closely is dropped: cheaper against more iterations
CONJUGATE_GRADIENT_TOL = 1e-4  # a rougher Newton step is cheaper, and more of them are needed
CONJUGATE_GRADIENT_ITERATIONS = 500  # the most for one Newton step: its cost against its accuracy


def _centre(points: np.ndarray, dtype: DTypeLike) -> np.ndarray:
    """Centring leaves the distances alone, and loses fewer of their digits to single precision."""
    return (points - points.mean(axis=0)).astype(dtype, order="C")


@dataclass(frozen=True)
class KernelRows:
    """A kernel matrix K that is read by rows.

    It is also a space for `newton.solve`, in which a function's coordinates are its kernel coefficients.

    Attributes
    ----------
    cache : RowCache
    diagonal : ndarray of shape (n_points,)
    n_jobs : int or None
    workspace : int
        The cells in the largest matrix that a Newton step may form.
    """

    cache: RowCache
    diagonal: np.ndarray
    n_jobs: int | None = 1
    workspace: int = NEWTON_WORKSPACE_CELLS

    @classmethod
    def from_matrix(cls, matrix: np.ndarray) -> "KernelRows":
        """From any kernel's whole matrix, shape (n_points, n_points)."""
        no_points = np.empty((0, 0), matrix.dtype)
        no_slots = np.empty(0, np.int64)
        cache = RowCache(
            rows=np.require(matrix, requirements=["C", "W"]),
            slot=np.arange(len(matrix)),
            owner=no_slots,
            last_used=no_slots,
            points=no_points,
            columns=no_points,
            sigma=0.0,
            offset=0.0,
        )
        return cls(cache, diagonal=np.maximum(matrix.diagonal().astype(float), 1e-100))

    @classmethod
    def stored(
        cls, points: np.ndarray, sigma: float, offset: float, dtype: DTypeLike, n_jobs: int | None
    ) -> "KernelRows":
        """The Gaussian kernel plus `offset` on points of shape (n_points, n_columns), all computed now."""
        n = len(points)
        points = _centre(points, dtype)
        columns = as_columns(points, dtype)
        matrix = np.empty((n, n), dtype)
        index = np.arange(n)

        def fill(part: slice) -> None:
            fill_rbf(points[part], columns, sigma, offset, matrix, index[part])

        list(in_threads(fill, blocks(n, 2 * KERNEL_TASK_CELLS // n), n_jobs))
        return cls.from_matrix(matrix)

    @classmethod
    def cached(
        cls, points: np.ndarray, sigma: float, offset: float, dtype: DTypeLike, capacity: int, n_jobs: int | None
    ) -> "KernelRows":
        """As `stored`, but computed on demand, with at most `capacity` rows held at once."""
        n = len(points)
        points = _centre(points, dtype)
        cache = RowCache(
            rows=np.empty((capacity, n), dtype),
            slot=np.full(n, -1),
            owner=np.full(capacity, -1),
            last_used=np.zeros(capacity, np.int64),
            points=points,
            columns=as_columns(points, dtype),
            sigma=sigma,
            offset=offset,
        )
        return cls(cache, diagonal=np.full(n, 1 + offset), n_jobs=n_jobs)

    def values(self, coef: np.ndarray) -> np.ndarray:
        """K @ coef, shape (n_points,). Rows that are not in the cache are computed, and not kept."""
        cache = self.cache
        used = np.flatnonzero(coef)
        present = used[cache.slot[used] >= 0]
        absent = used[cache.slot[used] < 0]
        f = np.zeros(len(coef))
        add_rows(cache.rows, cache.slot[present], coef[present], f)
        if len(absent):
            kernel = GaussianKernel(cache.sigma)
            remainder = Expansion.from_points(kernel, cache.points[absent], coef[absent, None], cache.offset)
            f += remainder(cache.points, self.n_jobs, cache.rows.dtype)[:, 0]
        return f

    def combine(self, weights: np.ndarray) -> np.ndarray:
        """The coordinates of Σ weights[k]·k(·, point k), which are the weights themselves."""
        return weights

    def inner(self, first: np.ndarray, second: np.ndarray, second_values: np.ndarray | None = None) -> float:
        """firstᵀ K second. Passing K @ second as `second_values` saves computing it."""
        if second_values is None:
            second_values = self.values(second)
        return float(first @ second_values)

    def block(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """K between two sets of point numbers, shape (n_first, n_second), in double precision."""
        cache = self.cache
        if len(cache.points):
            return rbf(cache.points[first], as_columns(cache.points[second]), cache.sigma, cache.offset)
        return cache.rows[np.ix_(first, second)].astype(float, copy=False)

    def newton_step(self, curvature: np.ndarray, residual: np.ndarray) -> np.ndarray:
        """Solve (I + diag(curvature) K) step = residual; only points with curvature form a system.

        All three have shape (n_points,).
        """
        curved = np.flatnonzero(curvature > 1e-14)
        step = residual.copy()
        if len(curved) == 0:
            return step
        step[curved] = 0
        target = residual[curved] / curvature[curved] - self.values(step)[curved]
        # Rounding can leave the matrix slightly indefinite, hence this, and LU in place of Cholesky.
        rounding = 8 * np.finfo(self.cache.rows.dtype).eps * self.diagonal[curved]
        ridge = 1 / curvature[curved] + rounding
        if len(curved) ** 2 > min(self.workspace, DIRECT_NEWTON_POINTS**2):
            step[curved] = self._solve_by_conjugate_gradients(curved, ridge, target)
        else:
            step[curved] = self._solve_directly(curved, ridge, target)
        return step

    def _solve_directly(self, among: np.ndarray, ridge: np.ndarray, target: np.ndarray) -> np.ndarray:
        """Solve (K + diag(ridge)) x = target on the points `among`. All have shape (n_among,)."""
        system = self.block(among, among)
        system.flat[:: len(among) + 1] += ridge
        factor = lu_factor(system.T, overwrite_a=True, check_finite=False)
        return lu_solve(factor, target, check_finite=False)

    def _solve_by_conjugate_gradients(self, among: np.ndarray, ridge: np.ndarray, target: np.ndarray) -> np.ndarray:
        """As `_solve_directly`, through the scaled system I + S K S, where S = diag(ridge)^-½."""
        scale = 1 / np.sqrt(ridge)

        def multiply(x: np.ndarray) -> np.ndarray:
            coef = np.zeros(len(self.diagonal))
            coef[among] = scale * x
            return x + scale * self.values(coef)[among]

        shape = (len(among), len(among))
        inverse = LinearOperator(shape, self._preconditioner(among, ridge, scale), dtype=float)
        system = LinearOperator(shape, multiply, dtype=float)
        solution, _ = cg(
            system, scale * target, rtol=CONJUGATE_GRADIENT_TOL, maxiter=CONJUGATE_GRADIENT_ITERATIONS, M=inverse
        )
        return scale * solution

    def _preconditioner(
        self, among: np.ndarray, ridge: np.ndarray, scale: np.ndarray
    ) -> Callable[[np.ndarray], np.ndarray]:
        """The inverse of I + S K S, by Woodbury's identity, with K taken as low rank plus a diagonal."""
        n = len(among)
        rank = min(PRECONDITIONER_RANK, n // PRECONDITIONER_POINTS_PER_LANDMARK, self.workspace // n)
        rank = max(PRECONDITIONER_LEAST_RANK, rank)
        landmarks, whiten = choose_landmarks(
            lambda some: self.block(among[some], among[some]), scale, rank, PRECONDITIONER_TOL
        )
        low_rank = (whiten.T @ self.block(among[landmarks], among)) * scale
        unexplained = self.diagonal[among] / ridge - np.einsum("ij,ij->j", low_rank, low_rank)
        root_diagonal = np.sqrt(1 + np.maximum(unexplained, 0))
        low_rank /= root_diagonal
        core = cho_factor(low_rank @ low_rank.T + np.eye(len(low_rank)), check_finite=False)

        def precondition(x: np.ndarray) -> np.ndarray:
            x = x / root_diagonal
            correction = cho_solve(core, low_rank @ x, check_finite=False) @ low_rank
            return (x - correction) / root_diagonal

        return precondition
