"""Rows of a kernel matrix: all stored, or computed when wanted and kept in a cache."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import njit
from scipy.linalg import cho_factor, cho_solve, lu_factor, lu_solve
from scipy.sparse.linalg import LinearOperator, cg

from drkm4mc.constants import KERNEL_TASK_CELLS
from drkm4mc.machine.arithmetic import as_columns, fill_rbf, rbf
from drkm4mc.machine.kernels import Expansion, GaussianKernel
from drkm4mc.machine.landmarks import choose_landmarks
from drkm4mc.parallel import blocks, in_threads

BATCH = 64  # rows in use at once: the size of a working set
WORKSPACE = 9_000_000  # cells in the largest matrix that a Newton step may form
_DIRECT_POINTS = 500  # larger Newton systems are solved by conjugate gradients


@njit(cache=True, nogil=True, fastmath=True)
def add_rows(rows: np.ndarray, slots: np.ndarray, factors: np.ndarray, f: np.ndarray) -> None:
    """f += Σ factors[i]·rows[slots[i]]. Eight rows at a time, because memory sets the pace."""
    scaled = factors.astype(rows.dtype)
    count = len(slots)
    for i in range(0, count - 7, 8):
        r0, r1, r2, r3 = rows[slots[i]], rows[slots[i + 1]], rows[slots[i + 2]], rows[slots[i + 3]]
        r4, r5, r6, r7 = rows[slots[i + 4]], rows[slots[i + 5]], rows[slots[i + 6]], rows[slots[i + 7]]
        a0, a1, a2, a3 = scaled[i], scaled[i + 1], scaled[i + 2], scaled[i + 3]
        a4, a5, a6, a7 = scaled[i + 4], scaled[i + 5], scaled[i + 6], scaled[i + 7]
        for j in range(len(f)):
            first = a0 * r0[j] + a1 * r1[j] + a2 * r2[j] + a3 * r3[j]
            f[j] += first + a4 * r4[j] + a5 * r5[j] + a6 * r6[j] + a7 * r7[j]
    for i in range(count - count % 8, count):
        r0, a0 = rows[slots[i]], scaled[i]
        for j in range(len(f)):
            f[j] += a0 * r0[j]


@njit(cache=True, nogil=True)
def fetch(store: tuple, wanted: np.ndarray) -> None:
    """Bring the wanted rows into the cache, in place of those unused for longest."""
    rows, slot, owner, last_used, points, columns, sigma, offset = store
    if len(points) == 0:
        return
    absent = wanted[slot[wanted] < 0]
    now = last_used.max() + 1
    for i in wanted:
        if slot[i] >= 0:
            last_used[slot[i]] = now
    targets = np.empty(len(absent), np.int64)
    for k, i in enumerate(absent):
        target = last_used.argmin()
        if owner[target] >= 0:
            slot[owner[target]] = -1
        slot[i], owner[target], last_used[target], targets[k] = target, i, now, target
    fill_rbf(points[absent], columns, sigma, offset, rows, targets)


@dataclass(frozen=True)
class KernelRows:
    """Row i of the matrix is `rows[slot[i]]`, or has yet to be computed from `points` if slot[i] < 0.

    It is also a space for `newton.solve`, in which a function's coordinates are its kernel coefficients.
    """

    rows: np.ndarray
    slot: np.ndarray
    owner: np.ndarray
    last_used: np.ndarray
    points: np.ndarray
    columns: np.ndarray
    sigma: float
    offset: float
    diagonal: np.ndarray
    n_jobs: int | None = 1
    workspace: int = WORKSPACE

    @classmethod
    def from_matrix(cls, matrix: np.ndarray) -> "KernelRows":
        none, unused = np.empty((0, 0), matrix.dtype), np.empty(0, np.int64)
        diagonal = np.maximum(matrix.diagonal().astype(float), 1e-100)
        matrix = np.require(matrix, requirements=["C", "W"])
        return cls(matrix, np.arange(len(matrix)), unused, unused, none, none, 0.0, 0.0, diagonal)

    @classmethod
    def stored(cls, points: np.ndarray, sigma: float, offset: float, dtype: Any, n_jobs: int | None) -> "KernelRows":
        n = len(points)
        points = (points - points.mean(axis=0)).astype(dtype, order="C")
        columns, matrix, index = as_columns(points, dtype), np.empty((n, n), dtype), np.arange(n)

        def fill(part: slice) -> None:
            fill_rbf(points[part], columns, sigma, offset, matrix, index[part])

        list(in_threads(fill, blocks(n, 2 * KERNEL_TASK_CELLS // n), n_jobs))
        return cls.from_matrix(matrix)

    @classmethod
    def cached(
        cls, points: np.ndarray, sigma: float, offset: float, dtype: Any, capacity: int, n_jobs: int | None
    ) -> "KernelRows":
        n = len(points)
        points = (points - points.mean(axis=0)).astype(dtype, order="C")
        return cls(
            np.empty((capacity, n), dtype),
            np.full(n, -1),
            np.full(capacity, -1),
            np.zeros(capacity, np.int64),
            points,
            as_columns(points, dtype),
            sigma,
            offset,
            np.full(n, 1 + offset),
            n_jobs,
        )

    @property
    def store(self) -> tuple:
        """The fields that compiled code takes."""
        where = (self.rows, self.slot, self.owner, self.last_used)
        return (*where, self.points, self.columns, self.sigma, self.offset)

    def values(self, coef: np.ndarray) -> np.ndarray:
        f = np.zeros(len(coef))
        used = np.flatnonzero(coef)
        present, absent = used[self.slot[used] >= 0], used[self.slot[used] < 0]
        add_rows(self.rows, self.slot[present], coef[present], f)
        if len(absent):
            rest = Expansion.from_points(
                GaussianKernel(self.sigma), self.points[absent], coef[absent, None], self.offset
            )
            f += rest(self.points, self.n_jobs, self.rows.dtype)[:, 0]
        return f

    def combine(self, weights: np.ndarray) -> np.ndarray:
        return weights

    def inner(self, first: np.ndarray, second: np.ndarray, second_values: np.ndarray | None = None) -> float:
        return float(first @ (self.values(second) if second_values is None else second_values))

    def block(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        if len(self.points):
            return rbf(self.points[first], as_columns(self.points[second]), self.sigma, self.offset)
        return self.rows[np.ix_(first, second)].astype(float, copy=False)

    def newton_step(self, curvature: np.ndarray, residual: np.ndarray) -> np.ndarray:
        """Solve (I + diag(curvature) K) step = residual; only points with curvature form a system."""
        curved = np.flatnonzero(curvature > 1e-14)
        step = residual.copy()
        if len(curved):
            step[curved] = 0
            # Rounding can leave the matrix slightly indefinite, hence the small ridge, and LU below.
            added = 1 / curvature[curved] + 8 * np.finfo(self.rows.dtype).eps * self.diagonal[curved]
            target = residual[curved] / curvature[curved] - self.values(step)[curved]
            if len(curved) ** 2 > min(self.workspace, _DIRECT_POINTS**2):
                step[curved] = self._iterate(curved, added, target)
            else:
                system = self.block(curved, curved)
                system.flat[:: len(curved) + 1] += added
                step[curved] = lu_solve(lu_factor(system.T, True, False), target, check_finite=False)
        return step

    def _iterate(self, among: np.ndarray, added: np.ndarray, target: np.ndarray) -> np.ndarray:
        """Solve (K + diag(added)) x = target on some points, preconditioned by a low-rank K."""
        n, root = len(among), 1 / np.sqrt(added)
        rank = max(8, min(300, n // 8, self.workspace // n))
        chosen, whiten = choose_landmarks(lambda some: self.block(among[some], among[some]), root, rank, 1e-5)
        factor = (whiten.T @ self.block(among[chosen], among)) * root
        rest = 1 + np.maximum(self.diagonal[among] / added - np.einsum("ij,ij->j", factor, factor), 0)
        factor /= np.sqrt(rest)
        core = cho_factor(factor @ factor.T + np.eye(len(factor)), check_finite=False)

        def multiply(x: np.ndarray) -> np.ndarray:
            coef = np.zeros(len(self.slot))
            coef[among] = root * x
            return x + root * self.values(coef)[among]

        def precondition(x: np.ndarray) -> np.ndarray:
            x = x / np.sqrt(rest)
            return (x - cho_solve(core, factor @ x, check_finite=False) @ factor) / np.sqrt(rest)

        system, inverse = (LinearOperator((n, n), apply, dtype=float) for apply in (multiply, precondition))
        return root * cg(system, root * target, rtol=1e-4, maxiter=500, M=inverse)[0]
