"""The basis at some points, with the products that the solver needs of it."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from drkm4mc.learners.default.kernel.basis import BASIS_BLOCKS_PER_TASK, Basis, Prior
from drkm4mc.parallel import batches_of_blocks, in_threads

HESSIAN_POINTS = (2000, 30_000)  # a thirtieth of the points, within these: its cost against more steps


class FeatureMatrix:
    """The features of some points: stored if `memory` allows, and otherwise computed again in each pass."""

    def __init__(self, basis: Basis, prior: Prior, inputs: np.ndarray, memory: float, n_jobs: int | None = 1) -> None:
        self.basis = basis
        self.prior = prior
        self.inputs = inputs
        self.n_jobs = n_jobs
        self.stored = None
        self._last_hessian: tuple[np.ndarray, np.ndarray] | None = None
        if 4 * len(inputs) * len(basis) <= memory:
            stored = np.empty((len(inputs), len(basis)), np.float32)
            self._over_blocks(lambda part: np.copyto(stored[part], basis(inputs[part])))
            self.stored = stored
        self.n_sampled = int(np.clip(len(inputs) // 30, *HESSIAN_POINTS))

    def values(self, coordinates: np.ndarray) -> np.ndarray:
        """f at each point, shape (n_points, n_functions)."""
        coef = self.prior.to_coefficients(coordinates)
        if self.stored is not None:
            return (self.stored @ coef).astype(float)
        return np.concatenate(self._over_blocks(lambda part: self.basis.combine(self.inputs[part], coef)), dtype=float)

    def gradient(self, residuals: np.ndarray) -> np.ndarray:
        """The points' features times their residuals, summed: shape (n_coordinates, n_functions)."""
        residuals = residuals.astype(np.float32)
        if self.stored is not None:
            sums = residuals.T @ self.stored
        else:
            parts = self._over_blocks(lambda part: residuals[part].T @ self.basis(self.inputs[part]))
            sums = np.sum(parts, axis=0, dtype=float).astype(np.float32)
        return self.prior.whitened(sums).T.astype(float)

    def _whitened(self, points: np.ndarray | slice) -> np.ndarray:
        return self.prior.whitened(self.basis(self.inputs[points]) if self.stored is None else self.stored[points])

    @cached_property
    def _evenly_spaced(self) -> tuple[slice, np.ndarray]:
        points = slice(None, None, -(-len(self.inputs) // self.n_sampled))
        return points, self._whitened(points)

    def rough_hessian(self, curvature: np.ndarray) -> np.ndarray:
        """An estimate of Σ curvature·φφᵀ from evenly spaced points, whose features are found only once."""
        points, features = self._evenly_spaced
        weight = curvature[points] * len(curvature) / len(features)
        if self._last_hessian is None or not np.array_equal(weight, self._last_hessian[0]):
            self._last_hessian = weight, _gram(features, weight)  # under a quadratic loss it serves every λ
        return self._last_hessian[1].copy()

    def hessian(self, curvature: np.ndarray) -> np.ndarray:
        """The same from points chosen in proportion to their curvature, of which a few may hold nearly all."""
        cumulative = np.cumsum(curvature)
        stride = cumulative[-1] / self.n_sampled
        chosen = np.searchsorted(cumulative, stride * np.arange(0.5, self.n_sampled))
        points, times = np.unique(chosen, return_counts=True)
        return _gram(self._whitened(points), stride * times)

    def _over_blocks(self, work: Callable[[slice], np.ndarray | None]) -> list:
        tasks = batches_of_blocks(len(self.inputs), self.basis.block_rows, BASIS_BLOCKS_PER_TASK)
        done = in_threads(lambda task: [work(part) for part in task], tasks, self.n_jobs)
        return [result for results in done for result in results]


def _gram(features: np.ndarray, weight: np.ndarray) -> np.ndarray:
    rooted = features * np.sqrt(weight).astype(np.float32)[:, None]
    return (rooted.T @ rooted).astype(float)
