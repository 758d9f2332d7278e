"""Explicit features in place of a kernel matrix: the columns themselves, or Nyström features."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import numpy as np
from scipy.linalg import lapack

from drkm4mc.learners.paper.machine.arithmetic import as_columns, fill_rbf
from drkm4mc.learners.paper.machine.kernels import Expansion, Kernel
from drkm4mc.learners.paper.machine.landmarks import choose_landmarks
from drkm4mc.parallel import batches_of_blocks, in_threads

LANDMARK_TOL = 1e-7  # a landmark that the others span this closely is dropped: fewer features against accuracy
SPARSE_WEIGHT_SHARE = 0.25  # with no more non-zero weights than this, gathering their rows beats reading all
FEATURE_BLOCK_ROWS = 2048  # the processor's cache against Python's overhead
FEATURE_BLOCKS_PER_TASK = 8

_Result = TypeVar("_Result")


def _solve_positive(matrix: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Solve by Cholesky, or by least squares if rounding has left the matrix indefinite."""
    _, solution, failed = lapack.dposv(matrix, target)
    return np.linalg.lstsq(matrix, target)[0] if failed else solution


class Features:
    """The features of a set of points, stored or recomputed block by block: a space for `newton.solve`.

    Blocks hold raw kernel values, and `whiten` maps coordinates to their coefficients. Applying it to
    the sums rather than to each block saves two thirds of the arithmetic.

    Parameters
    ----------
    points : ndarray of shape (n_points, n_columns)
    weight : ndarray of shape (n_points,)
        Heavier points are likelier to be landmarks.
    kernel : Kernel
    intercept : bool
        Whether to append a constant feature.
    rank : int
        The most landmarks. The linear kernel has none.
    keep : bool
        Whether to store the raw features.
    n_jobs : int or None, default=1
    label : str, optional
        The title of a progress bar.

    Attributes
    ----------
    landmarks : ndarray of shape (n_landmarks, n_columns)
    n_varying : int
        The number of features before the constant.
    n_features : int
    whiten : ndarray of shape (n_features, n_features)
    stored : ndarray of shape (n_points, n_features), or None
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
        self.points = points
        self.kernel = kernel
        self.n_jobs = n_jobs
        self.label = label

        if kernel.is_linear:
            self.landmarks = points[:0].copy()
            whiten = np.eye(points.shape[1])
        else:
            chosen, whiten = choose_landmarks(lambda some: kernel.gram(points[some]), weight, rank, LANDMARK_TOL)
            self.landmarks = points[chosen]
        self._landmark_columns = as_columns(self.landmarks)
        self.n_varying = len(whiten)
        self.n_features = self.n_varying + intercept
        self.whiten = np.eye(self.n_features)
        self.whiten[: self.n_varying, : self.n_varying] = whiten
        self.stored = self._compute_all() if keep else None

    def values(self, coef: np.ndarray) -> np.ndarray:
        """A function's values, shape (n_points,), from its coordinates, shape (n_features,)."""
        raw_coef = self.whiten @ coef
        f = np.empty(len(self.points))
        self._for_each_block(len(f), lambda part: np.dot(self._block(part), raw_coef, out=f[part]))
        return f

    def combine(self, weights: np.ndarray) -> np.ndarray:
        """The sum of the points' features times `weights`, shape (n_features,)."""
        if np.count_nonzero(weights) > SPARSE_WEIGHT_SHARE * len(weights):
            raw_sum = self._sum_over_blocks(len(weights), lambda part: weights[part] @ self._block(part))
        else:
            used = np.flatnonzero(weights)
            raw_sum = self._sum_over_blocks(len(used), lambda part: weights[used[part]] @ self._block(used[part]))
        return raw_sum @ self.whiten

    def inner(self, first: np.ndarray, second: np.ndarray, second_values: np.ndarray | None = None) -> float:
        """The inner product of two functions: the plain one, because the features are whitened."""
        return float(first @ second)

    def moments(self, weight: np.ndarray, targets: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The weighted moments of the features φ, in one pass.

        Parameters
        ----------
        weight : ndarray of shape (n_points,)
        targets : ndarray of shape (n_targets, n_points), optional

        Returns
        -------
        second_moment : ndarray of shape (n_features, n_features)
            Σ weight·φφᵀ.
        cross_moment : ndarray of shape (n_features, n_targets)
            Σ weight·target·φ.
        """
        used = np.flatnonzero(weight)

        def stacked_moments(part: slice) -> np.ndarray:
            index = used[part]
            root_weight = np.sqrt(weight[index])
            block = self._block(index)  # a copy, because the index is an array
            block *= root_weight[:, None]
            second_moment = block.T @ block
            if targets is None:
                return second_moment
            return np.vstack([second_moment, (targets[:, index] * root_weight) @ block])

        label = None if targets is None else self.label
        sums = self._sum_over_blocks(len(used), stacked_moments, label) @ self.whiten
        return self.whiten.T @ sums[: self.n_features], sums[self.n_features :].T

    def newton_step(self, curvature: np.ndarray, residual: np.ndarray) -> np.ndarray:
        """Solve (I + Σ curvature·φφᵀ) step = residual, shape (n_features,)."""
        hessian, _ = self.moments(curvature)
        hessian.flat[:: len(hessian) + 1] += 1
        return _solve_positive(hessian, residual)

    def expansion(self, coef: np.ndarray) -> Expansion:
        """The functions with these coordinates, shape (n_features, n_functions)."""
        raw_coef = self.whiten @ coef
        intercept = raw_coef[self.n_varying :].sum(axis=0)  # zeros if there is no constant feature
        return Expansion(self.kernel, self.landmarks, raw_coef[: self.n_varying], intercept)

    def _compute(self, index: slice | np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        """The raw features of some points, shape (n_indexed, n_features)."""
        points = np.require(self.points[index], float, ["C", "W"])
        if out is None:
            out = np.empty((len(points), self.n_features))
        if self.kernel.is_linear:
            out[:, : self.n_varying] = points
        else:
            fill_rbf(points, self._landmark_columns, self.kernel.sigma, 0.0, out, np.arange(len(points)))
        out[:, self.n_varying :] = 1
        return out

    def _compute_all(self) -> np.ndarray:
        out = np.empty((len(self.points), self.n_features))
        self._for_each_block(len(out), lambda part: self._compute(part, out[part]))
        return out

    def _block(self, index: slice | np.ndarray) -> np.ndarray:
        return self._compute(index) if self.stored is None else self.stored[index]

    def _run_tasks(
        self, length: int, run: Callable[[list[slice]], _Result], label: str | None = None
    ) -> Iterator[_Result]:
        """Cut range(length) into blocks, and give each thread a few of them at a time."""
        return in_threads(
            run, batches_of_blocks(length, FEATURE_BLOCK_ROWS, FEATURE_BLOCKS_PER_TASK), self.n_jobs, label
        )

    def _for_each_block(self, length: int, fill: Callable[[slice], np.ndarray]) -> None:
        """Call `fill`, which writes its result in place, on each block of range(length)."""
        if length <= FEATURE_BLOCK_ROWS:
            fill(slice(0, length))
        else:
            list(self._run_tasks(length, lambda parts: [fill(part) for part in parts]))

    def _sum_over_blocks(
        self, length: int, term: Callable[[slice], np.ndarray], label: str | None = None
    ) -> np.ndarray:
        """The sum of `term` over blocks of range(length), always added in the same order."""
        if length <= FEATURE_BLOCK_ROWS:
            return term(slice(0, length))
        subtotals = self._run_tasks(length, lambda parts: sum(map(term, parts)), label)
        return np.asarray(sum(subtotals))


def least_squares_path(features: Features, labels: np.ndarray, weight: np.ndarray, lams: Sequence[float]) -> np.ndarray:
    """The quadratic loss's coordinates for each λ, from a single pass over the points.

    Parameters
    ----------
    labels : ndarray of shape (n_labelings, n_points)
    weight : ndarray of shape (n_points,)

    Returns
    -------
    ndarray of shape (n_lams, n_labelings, n_features)
    """
    second_moment, cross_moment = features.moments(weight, labels)
    identity = np.eye(len(second_moment))
    return np.stack([_solve_positive(second_moment + lam * identity, cross_moment).T for lam in lams])
