"""A kernel that has been learnt from some rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from drkm4mc.learners.default.kernel.ard import ArdWeights, Examples, Learnt, LogWeights, learn_weights
from drkm4mc.learners.default.kernel.basis import Basis, LearntFunction, Prior, make_basis
from drkm4mc.learners.default.kernel.feature_matrix import FeatureMatrix
from drkm4mc.learners.default.kernel.solver import Solver
from drkm4mc.learners.default.problem import LearningProblem
from drkm4mc.outcomes.outcome import Outcome
from drkm4mc.outcomes.recalibration import Recalibration

FOLD_CENTRES = 200  # at most, in a fold, which only has to rank candidates: time
SOLVER_TOL = 0.05  # twice the log likelihood that may be left to gain, far below its sampling noise


@dataclass(frozen=True)
class LearntKernel:
    """Learnt weights, and a basis that stands for their kernel.

    Attributes
    ----------
    plain_share : float
        How far the weights are moved towards those of the plain kernel.
    loo_error : ndarray of shape (n_clusters,)
        How hard each cluster's outcomes were to predict.
    """

    outcome: Outcome
    learnt: Learnt
    plain_share: float
    loo_error: np.ndarray
    basis: Basis
    prior: Prior

    @classmethod
    def learn(
        cls, problem: LearningProblem, rows: Examples, rng: np.random.Generator, plain_share: float = 0.0
    ) -> Self:
        return cls.of(problem, rows, learn_weights(problem.terms, rows, rng), plain_share, rng)

    @classmethod
    def of(
        cls, problem: LearningProblem, rows: Examples, learnt: Learnt, plain_share: float, rng: np.random.Generator
    ) -> Self:
        """A fold's kernel, from the weights that were `learnt` on these rows."""
        loo_error = np.zeros(problem.n_clusters)
        np.maximum.at(loo_error, rows.cluster, learnt.loo_error)
        n_centres = min(problem.n_centres(len(rows.y)), FOLD_CENTRES)
        weights = learnt.weights.towards(learnt.plain, plain_share)
        basis, prior = make_basis(problem.terms, weights, rows, learnt.loo_error, n_centres, rng)
        return cls(rows.outcome, learnt, plain_share, loo_error, basis, prior)

    @classmethod
    def pool(
        cls, problem: LearningProblem, kernels: Sequence["LearntKernel"], rows: Examples, rng: np.random.Generator
    ) -> Self:
        """The final kernel: the mean of the folds' log weights, refined on `rows`, with centres drawn near them."""
        learnt = learn_weights(problem.terms, rows, rng, LogWeights.mean([kernel.learnt.logs for kernel in kernels]))
        plain_share = kernels[0].plain_share
        loo_error = np.max([kernel.loo_error for kernel in kernels], axis=0)
        n_centres = problem.n_centres(max(len(rows.y), round(problem.n_rows)))
        weights = learnt.weights.towards(learnt.plain, plain_share)
        basis, prior = make_basis(problem.terms, weights, rows, loo_error[rows.cluster], n_centres, rng)
        return cls(rows.outcome, learnt, plain_share, loo_error, basis, prior)

    @property
    def weights(self) -> ArdWeights:
        return self.learnt.weights.towards(self.learnt.plain, self.plain_share)

    def solver(
        self,
        inputs: np.ndarray,
        y: np.ndarray,
        start: np.ndarray,
        memory: float,
        n_jobs: int | None = 1,
        tol: float = SOLVER_TOL,
    ) -> Solver:
        return Solver(FeatureMatrix(self.basis, self.prior, inputs, memory, n_jobs), self.outcome, y, start, tol)

    def baseline(self, rows: Examples) -> np.ndarray:
        """The coordinates of the best constant function."""
        return self.prior.of_constant(self.outcome.baseline(rows.y, rows.weight))

    def function(self, coordinates: np.ndarray, recalibration: Recalibration) -> LearntFunction:
        coef = self.prior.to_coefficients(coordinates).astype(float)
        return LearntFunction(self.basis.in_double_precision(), recalibration.of_coefficients(coef))

    def values(self, inputs: np.ndarray, solutions: Sequence[np.ndarray]) -> np.ndarray:
        """Shape (n_points, n_solutions, n_functions)."""
        values = LearntFunction(self.basis, self.prior.to_coefficients(np.hstack(solutions)))(inputs)
        return values.reshape(len(inputs), len(solutions), solutions[0].shape[1])
