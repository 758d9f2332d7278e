"""Explicit features in place of a kernel matrix: the columns themselves, or Nyström features."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.linalg import lapack

from drkm4mc.machine.arithmetic import as_columns, fill_rbf
from drkm4mc.machine.kernels import Expansion, Kernel
from drkm4mc.machine.landmarks import choose_landmarks
from drkm4mc.parallel import blocks, in_threads

BLOCK_ROWS = 2048
TASK_ROWS = 8 * BLOCK_ROWS


def _solve_positive(matrix: np.ndarray, target: np.ndarray) -> np.ndarray:
    _, solution, failed = lapack.dposv(matrix, target)
    return np.linalg.lstsq(matrix, target)[0] if failed else solution


class Features:
    """The features of a set of points, stored or recomputed block by block: a space for `newton.solve`.

    Blocks hold raw kernel values, and `whiten` maps coordinates to their coefficients. Applying it to
    the sums rather than to each block saves two thirds of the arithmetic.
    """

    def __init__(
        self,
        points: np.ndarray,
        weight: np.ndarray,
        kernel: Kernel,
        intercept: bool,
        rank: int,
        keep: bool,
        n_jobs: int | None = 1,
        label: str | None = None,
    ) -> None:
        self.points, self.kernel = points, kernel
        self.intercept, self.n_jobs, self.label = intercept, n_jobs, label
        if kernel.is_linear:
            self.landmarks, self.width = points[:0].copy(), points.shape[1]
            self.whiten = np.eye(self.width + intercept)
        else:
            chosen, whiten = choose_landmarks(lambda some: kernel.gram(points[some]), weight, rank, 1e-7)
            self.landmarks, self.width = points[chosen], len(chosen)
            self.whiten = np.eye(self.width + intercept)
            self.whiten[: self.width, : self.width] = whiten
        self.columns = as_columns(self.landmarks)
        self.kept: np.ndarray | None = None
        if keep:
            kept = np.empty((len(points), len(self.whiten)))
            self._total(len(points), lambda part: self._compute(part, kept[part]).size)
            self.kept = kept

    def _compute(self, index: slice | np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        points = np.require(self.points[index], float, ["C", "W"])
        out = np.empty((len(points), len(self.whiten))) if out is None else out
        if self.kernel.is_linear:
            out[:, : self.width] = points
        else:
            fill_rbf(points, self.columns, self.kernel.sigma, 0.0, out, np.arange(len(points)))
        out[:, self.width :] = 1
        return out

    def _block(self, index: slice | np.ndarray) -> np.ndarray:
        return self._compute(index) if self.kept is None else self.kept[index]

    def _total(self, length: int, term: Callable[[slice], Any], label: str | None = None) -> Any:
        """The sum of `term` over blocks of range(length), always added in the same order."""
        if length <= BLOCK_ROWS:
            return term(slice(0, length))
        parts = blocks(length, BLOCK_ROWS)
        tasks = [parts[task] for task in blocks(len(parts), TASK_ROWS // BLOCK_ROWS)]
        return sum(in_threads(lambda task: sum(map(term, task)), tasks, self.n_jobs, label))

    def values(self, coef: np.ndarray) -> np.ndarray:
        raw, f = self.whiten @ coef, np.empty(len(self.points))
        self._total(len(f), lambda part: np.dot(self._block(part), raw, out=f[part]).size)
        return f

    def combine(self, weights: np.ndarray) -> np.ndarray:
        if 4 * np.count_nonzero(weights) > len(weights):
            return self._total(len(weights), lambda part: weights[part] @ self._block(part)) @ self.whiten
        used = np.flatnonzero(weights)
        return self._total(len(used), lambda part: weights[used[part]] @ self._block(used[part])) @ self.whiten

    def inner(self, first: np.ndarray, second: np.ndarray, second_values: np.ndarray | None = None) -> float:
        return float(first @ second)

    def moments(self, weight: np.ndarray, targets: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Σ weight·φφᵀ and, for each row of `targets`, Σ weight·target·φ, in one pass."""
        used, size = np.flatnonzero(weight), len(self.whiten)

        def term(part: slice) -> np.ndarray:
            index = used[part]
            root, block = np.sqrt(weight[index]), self._block(index)
            block *= root[:, None]
            square = block.T @ block
            return square if targets is None else np.vstack([square, (targets[:, index] * root) @ block])

        sums = self._total(len(used), term, None if targets is None else self.label) @ self.whiten
        return self.whiten.T @ sums[:size], sums[size:].T

    def newton_step(self, curvature: np.ndarray, residual: np.ndarray) -> np.ndarray:
        hessian, _ = self.moments(curvature)
        hessian.flat[:: len(hessian) + 1] += 1
        return _solve_positive(hessian, residual)

    def expansion(self, coef: np.ndarray) -> Expansion:
        raw = self.whiten @ coef
        return Expansion(self.kernel, self.landmarks, raw[: self.width], raw[self.width :].sum(axis=0))


def least_squares_path(features: Features, labels: np.ndarray, weight: np.ndarray, lams: Sequence[float]) -> np.ndarray:
    """The quadratic loss's coordinates by λ and row of `labels`, from a single pass over the points."""
    square, targets = features.moments(weight, labels)
    identity = np.eye(len(square))
    return np.stack([_solve_positive(square + lam * identity, targets).T for lam in lams])
