"""A kernel that has been learnt from some rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from drkm4mc.learners.default.kernel.ard import ArdWeights, Examples, learn_weights
from drkm4mc.learners.default.kernel.basis import Basis, LearntFunction, Prior, make_basis
from drkm4mc.learners.default.kernel.feature_matrix import FeatureMatrix
from drkm4mc.learners.default.kernel.solver import SOLVER_TOL, Solver
from drkm4mc.learners.default.problem import LearningProblem
from drkm4mc.outcomes.outcome import Outcome

FOLD_CENTRES = 128  # a fold's kernel has at most this many, since it only has to be judged and not kept


@dataclass(frozen=True)
class LearntKernel:
    """Learnt weights, and a basis that stands for their kernel.

    Attributes
    ----------
    loo_error : ndarray of shape (n_clusters,)
        How hard each cluster's outcomes were to predict.
    """

    outcome: Outcome
    weights: ArdWeights
    loo_error: np.ndarray
    basis: Basis
    prior: Prior

    @classmethod
    def learn(cls, problem: LearningProblem, rows: Examples, rng: np.random.Generator) -> Self:
        """A fold's kernel."""
        learnt = learn_weights(problem.terms, rows, rng)
        loo_error = np.zeros(problem.n_clusters)
        np.maximum.at(loo_error, rows.cluster, learnt.loo_error)
        n_centres = min(problem.n_centres(len(rows.y)), FOLD_CENTRES)
        basis, prior = make_basis(problem.terms, learnt.weights, rows, learnt.loo_error, n_centres, rng)
        return cls(rows.outcome, learnt.weights, loo_error, basis, prior)

    @classmethod
    def pool(
        cls,
        problem: LearningProblem,
        kernels: Sequence["LearntKernel"],
        rows: Examples,
        share: float,
        rng: np.random.Generator,
    ) -> Self:
        """The final kernel: the geometric mean of the folds' weights, with centres drawn near the `rows`.

        It has more centres than a fold's as far as its `share` of the stack makes them worth their time.
        """
        weights = ArdWeights.geometric_mean([kernel.weights for kernel in kernels])
        loo_error = np.max([kernel.loo_error for kernel in kernels], axis=0)
        most = problem.n_centres(max(len(rows.y), round(problem.n_rows)))
        n_centres = problem.plan.n_components or round(np.interp(share, [0, 0.5], [min(most, FOLD_CENTRES), most]))
        basis, prior = make_basis(problem.terms, weights, rows, loo_error[rows.cluster], n_centres, rng)
        return cls(rows.outcome, weights, loo_error, basis, prior)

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
        return self.prior.of_constant(self.outcome.loss.baseline(rows.y, rows.weight))

    def function(self, coordinates: np.ndarray) -> LearntFunction:
        return LearntFunction(self.basis.in_double_precision(), self.prior.to_coefficients(coordinates).astype(float))

    def values(self, inputs: np.ndarray, solutions: Sequence[np.ndarray]) -> np.ndarray:
        """Shape (n_solutions, n_points, n_functions)."""
        values = LearntFunction(self.basis, self.prior.to_coefficients(np.hstack(solutions)))(inputs)
        return values.reshape(len(inputs), len(solutions), solutions[0].shape[1]).swapaxes(0, 1)
