"""The basis at some points, with the products that the solver needs of it."""

from collections.abc import Callable

import numpy as np

from drkm4mc.learners.default.kernel.basis import Basis, Prior
from drkm4mc.parallel import batches_of_blocks, in_threads


class FeatureMatrix:
    """The features of some points: stored if `memory` allows, and otherwise computed again in each pass."""

    def __init__(self, basis: Basis, prior: Prior, inputs: np.ndarray, memory: float, n_jobs: int | None = 1) -> None:
        self.basis = basis
        self.prior = prior
        self.inputs = inputs
        self.n_jobs = n_jobs
        self.stored = None
        if 4 * len(inputs) * len(basis) <= memory:
            stored = np.empty((len(inputs), len(basis)), np.float32)
            self._over_blocks(lambda part: np.copyto(stored[part], basis(inputs[part])))
            self.stored = stored
        self.n_sampled = 4 * prior.size + len(inputs) // 30  # a Hessian from these costs about as much as a few steps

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

    def hessian(self, curvature: np.ndarray) -> np.ndarray:
        """An estimate of Σ curvature·φφᵀ from points chosen in proportion to their curvature."""
        cumulative = np.cumsum(curvature + 1e-300)
        stride = cumulative[-1] / self.n_sampled
        chosen = np.searchsorted(cumulative, stride * np.arange(0.5, self.n_sampled))
        points, times = np.unique(chosen, return_counts=True)
        features = self.basis(self.inputs[points]) if self.stored is None else self.stored[points]
        rooted = self.prior.whitened(features) * np.sqrt(stride * times).astype(np.float32)[:, None]
        return rooted.T @ rooted

    def _over_blocks(self, work: Callable[[slice], np.ndarray | None]) -> list:
        tasks = batches_of_blocks(
            len(self.inputs), self.basis.block_rows, self.basis.task_rows // self.basis.block_rows
        )
        done = in_threads(lambda task: [work(part) for part in task], tasks, self.n_jobs)
        return [result for results in done for result in results]
