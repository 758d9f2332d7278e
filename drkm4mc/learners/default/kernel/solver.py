"""Penalised maximum likelihood on a basis, under signed weights.

It minimises ½·ridge·‖f − centre‖² + Σ weight · -log P(y | f), by conjugate gradients. Each function is
preconditioned by its own Hessian, from some of the points. The Hessians serve later solves too, until one is slow.

A negative weight keeps its sign, where the paper's machine moves it to the opposite label. The corrections then
cancel exactly, and the probabilities stay right. Such a point would gain without end from being mispredicted, so
its pull fades once its outcome is much less likely than under a fit without corrections.
"""

import warnings

import numpy as np
from scipy.linalg import cho_solve, solve_triangular
from sklearn.exceptions import ConvergenceWarning

from drkm4mc.learners.default.kernel.feature_matrix import FeatureMatrix
from drkm4mc.learners.numerics.factorising import lower_factor
from drkm4mc.outcomes.outcome import Outcome

SOLVER_TOL = 0.05  # twice the log likelihood that may be left to gain, far below its sampling noise
FADING_SHARE = 0.2  # a negative weight fades once its point's likelihood is below this share of the trusted one
HESSIAN_STEPS = 5  # the Hessians are found anew after each so many steps of a solve. Fewer cost more than they save
TOL_PER_ROW = 2e-5  # a large table's tolerance is this much for each row, since each step is a slow pass
LINE_SEARCH_SHARE = 0.15  # a line search stops once the slope is this share of what it was (Wolfe's condition)
_MAX_STEPS = 200


def _factor(hessian: np.ndarray, ridge: float) -> np.ndarray:
    """The Cholesky factor of the penalised Hessian, with a little more on the diagonal for rounding."""
    penalised = hessian.astype(float)
    penalised.flat[:: len(hessian) + 1] += ridge + 1e-6 * hessian.diagonal().max()
    return lower_factor(penalised).astype(np.float32)


class Solver:
    """Solves a series of problems on one set of points, each from the solution before.

    It stops when Newton's method expects to gain less than half of `tol`, or when the gradient is mostly the
    rounding of single precision. It warns if it runs out of steps first.
    """

    def __init__(
        self, features: FeatureMatrix, outcome: Outcome, y: np.ndarray, coordinates: np.ndarray, tol: float = SOLVER_TOL
    ) -> None:
        self.tol = tol
        self.features = features
        self.outcome = outcome
        self.y = y
        self.coordinates = coordinates
        self.values = features.values(coordinates)
        self.trusted_likelihood = np.zeros(len(y))
        self.centre = np.zeros_like(coordinates)
        self.hessians: list[np.ndarray] = []

    def trust_this_solution(self) -> None:
        """From now on the ridge shrinks towards it, and negative weights may not pull far from it."""
        self.centre = self.coordinates
        self.trusted_likelihood = self.outcome.loss.likelihood(self.values, self.y)

    def _preconditioners(self, weight: np.ndarray, ridge: float, renew: bool) -> list[np.ndarray]:
        """A Cholesky factor for each function."""
        if renew:
            curvatures = self.outcome.loss.curvature(self.values, self.y).T * np.maximum(weight, 0)
            self.hessians.clear()  # so that two sets are never held at once
            self.hessians = list(map(self.features.hessian, curvatures))
        return [_factor(hessian, ridge) for hessian in self.hessians]

    def solve(self, weight: np.ndarray, ridge: float) -> np.ndarray:
        """The solution's coordinates, shape (n_coordinates, n_functions)."""
        fading = np.where(weight < 0, FADING_SHARE * self.trusted_likelihood, 0.0)
        tol = max(self.tol, TOL_PER_ROW * weight.sum())

        residuals = self.outcome.loss.gradient(self.values, self.y, weight, fading)
        factors: list[np.ndarray] = []
        direction = previous_gradient = np.zeros_like(self.coordinates)
        previous_decrement = np.inf
        for step in range(_MAX_STEPS):
            if step % HESSIAN_STEPS == 0:
                factors.clear()
                factors = self._preconditioners(weight, ridge, renew=step > 0 or not self.hessians)
                previous_decrement = np.inf
            gradient = self.features.gradient(residuals) + ridge * (self.coordinates - self.centre)
            newton_step = self._newton_step(factors, gradient)
            decrement = -np.vdot(gradient, newton_step)
            if decrement < tol:
                return self.coordinates
            momentum = np.vdot(newton_step, previous_gradient - gradient) / previous_decrement  # Polak and Ribière's
            direction = newton_step + max(0.0, momentum) * direction
            if np.vdot(gradient, direction) >= 0:
                direction = newton_step
            change = self.features.values(direction)
            slope = np.vdot(residuals, change) + ridge * np.vdot(self.coordinates - self.centre, direction)
            is_rounding = slope > np.vdot(gradient, direction) / 2  # in exact arithmetic the two slopes are equal
            if is_rounding:
                return self.coordinates
            residuals = self._descend(direction, change, np.vdot(gradient, direction), weight, fading, ridge)
            previous_gradient, previous_decrement = gradient, decrement
        warnings.warn(
            f"The solver stopped after {_MAX_STEPS} steps, with about {decrement / 2:.2g} of the log likelihood left "
            "to gain. The probabilities may be off. Raise lam, or merge rare classes.",
            ConvergenceWarning,
            stacklevel=2,
        )
        return self.coordinates

    def posterior_draws(self, ridge: float, n_draws: int, rng: np.random.Generator) -> np.ndarray:
        """Departures from the solution under Laplace's approximation, shape (n_draws, n_coordinates, n_functions).

        The ridge is a normal prior, so they hold the bias of shrinkage too, on average over the points (Nychka, 1988).
        """
        draws = []
        for hessian in self.hessians:
            noise = rng.standard_normal((len(hessian), n_draws), np.float32)
            draws.append(solve_triangular(_factor(hessian, ridge), noise, trans="T", lower=True, check_finite=False))
        return np.transpose(draws, (2, 1, 0))

    def _newton_step(self, factors: list[np.ndarray], gradient: np.ndarray) -> np.ndarray:
        parts = zip(factors, gradient.T.astype(np.float32), strict=True)
        step = np.column_stack([cho_solve((factor, True), -part, check_finite=False) for factor, part in parts]).astype(
            float
        )
        if len(factors) > self.outcome.loss.n_free_functions:
            step -= step.mean(axis=1, keepdims=True)
        return step

    def _descend(
        self,
        direction: np.ndarray,
        change: np.ndarray,
        first_slope: float,
        weight: np.ndarray,
        fading: np.ndarray,
        ridge: float,
    ) -> np.ndarray:
        """Move along `direction`, which moves f by `change`, until the slope has nearly vanished.

        Returns the residuals there.
        """
        short, short_slope = 0.0, first_slope
        far, far_slope = np.inf, 0.0
        length = 1.0
        for _ in range(_MAX_STEPS):
            values = self.values + length * change
            coordinates = self.coordinates + length * direction
            residuals = self.outcome.loss.gradient(values, self.y, weight, fading)
            slope = np.vdot(residuals, change) + ridge * np.vdot(coordinates - self.centre, direction)
            if abs(slope) < -LINE_SEARCH_SHARE * first_slope:
                break
            if slope < 0:
                short, short_slope = length, slope
            else:
                far, far_slope = length, slope
            if far == np.inf:
                length *= min(4.0, first_slope / min(first_slope - slope, 1e-9 * first_slope))
            else:
                length = short + (far - short) * np.clip(short_slope / (short_slope - far_slope), 0.1, 0.9)
        self.values, self.coordinates = values, coordinates
        return residuals
