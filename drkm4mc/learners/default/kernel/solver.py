"""Penalised logistic regression on a basis, for two classes or more, under signed weights.

It minimises ½·ridge·‖f‖² + Σ weight · -log P(y | f), by conjugate gradients with a Hessian from some of the points.
The classes share one at first. A solve that is slow, as when they are nearly separable, gets one for each.

A negative weight keeps its sign, where the paper's machine moves it to the opposite label. The corrections then
cancel exactly, and the probabilities stay right. Such a point would gain without end from being misclassified, so
its pull fades once its label is much less likely than under a fit without corrections.
"""

import warnings
from collections.abc import Callable
from copy import copy
from functools import cached_property

import numpy as np
from scipy.linalg import cho_solve
from sklearn.exceptions import ConvergenceWarning

from drkm4mc.compiling import compiled
from drkm4mc.learners.default.kernel.basis import BASIS_BLOCKS_PER_TASK, INTERCEPT_SPREAD, Basis, Prior
from drkm4mc.learners.numerics.factorising import lower_factor
from drkm4mc.outcomes.one_vs_rest import class_probabilities, count_functions
from drkm4mc.parallel import blocks, in_threads

FADING_SHARE = 0.2  # of its label's trusted chance, below which a negative weight fades: bias against running away
HESSIAN_POINTS = (2000, 30_000)  # a thirtieth of the points, within these: its cost against more steps
HESSIAN_RENEWALS = (
    12,
    30,
    60,
    120,
)  # the steps at which a slow solve gets a Hessian for each function: cost against steps
LOGISTIC_TOL_PER_ROW = 4e-6  # the same for a large table, where each step is a slow pass
ROUNDING_TOLS = 20  # tolerances that may be left where the gradient is mostly rounding, as with many equal rows
LOGISTIC_LINE_SHARE = 0.15  # of the first slope, at which a line search stops: its passes against more steps
_MAX_STEPS = 200
_MAX_LINE_STEPS = 30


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
        return _gram(features, curvature[points] * len(curvature) / len(features))

    def hessian(self, curvature: np.ndarray) -> np.ndarray:
        """The same from points chosen in proportion to their curvature, of which a few may hold nearly all."""
        cumulative = np.cumsum(curvature)
        stride = cumulative[-1] / self.n_sampled
        chosen = np.searchsorted(cumulative, stride * np.arange(0.5, self.n_sampled))
        points, times = np.unique(chosen, return_counts=True)
        return _gram(self._whitened(points), stride * times)

    def _over_blocks(self, work: Callable[[slice], np.ndarray | None]) -> list:
        parts = blocks(len(self.inputs), self.basis.block_rows)
        tasks = [parts[task] for task in blocks(len(parts), BASIS_BLOCKS_PER_TASK)]
        done = in_threads(lambda task: [work(part) for part in task], tasks, self.n_jobs)
        return [result for results in done for result in results]


def _gram(features: np.ndarray, weight: np.ndarray) -> np.ndarray:
    rooted = features * np.sqrt(weight).astype(np.float32)[:, None]
    return (rooted.T @ rooted).astype(float)


def _factor(hessian: np.ndarray, ridge: float) -> np.ndarray:
    hessian.flat[:: len(hessian) + 1] += ridge + 1e-6 * hessian.diagonal().max()  # the latter for rounding
    return lower_factor(hessian)


def _newton_step(factors: list[np.ndarray], gradient: np.ndarray) -> np.ndarray:
    """`factors` has one Cholesky factor for all the functions, or one for each."""
    parts = zip(factors, np.hsplit(gradient, len(factors)), strict=True)
    step = np.hstack([cho_solve((factor, True), -part, check_finite=False) for factor, part in parts])
    if len(factors) > 1:
        step -= step.mean(axis=1, keepdims=True)  # a move of all the classes together changes no probability
    return step


@compiled(nogil=True, error_model="numpy")
def _residuals(values: np.ndarray, y: np.ndarray, weight: np.ndarray, fading: np.ndarray) -> np.ndarray:
    """The loss's derivative in `values`, shape (n_points, n_functions). It fades where P(y) is below `fading`."""
    n_points, n_functions = values.shape
    residuals = np.empty((n_points, n_functions))
    for point in range(n_points):
        if n_functions == 1:
            probability = 1 / (1 + np.exp(-values[point, 0]))
            likelihood = probability if y[point] else 1 - probability
            residuals[point, 0] = probability - y[point]
        else:
            largest = values[point].max()
            total = 0.0
            for label in range(n_functions):
                residuals[point, label] = np.exp(values[point, label] - largest)
                total += residuals[point, label]
            for label in range(n_functions):
                residuals[point, label] /= total
            likelihood = residuals[point, y[point]]
            residuals[point, y[point]] -= 1
        pull = weight[point] * likelihood / fading[point] if likelihood < fading[point] else weight[point]
        for label in range(n_functions):
            residuals[point, label] *= pull
    return residuals


class Solver:
    """Solves a series of problems on one design, each from the solution before.

    It stops when Newton's method expects to gain less than half of `tol`, or a little more that is only the rounding
    of single precision. It warns if it runs out of steps first.
    """

    def __init__(self, design: FeatureMatrix, y: np.ndarray, coordinates: np.ndarray, tol: float) -> None:
        self.tol = tol
        self.design = design
        self.y = y
        self.coordinates = coordinates
        self.values = design.values(coordinates)
        self.trusted_likelihood = np.zeros(len(y))

    @staticmethod
    def base_rates(prior: Prior, y: np.ndarray, weight: np.ndarray, n_classes: int) -> np.ndarray:
        """The coordinates of the function that gives every point the classes' shares."""
        log_shares = np.log(np.bincount(y, weight, n_classes) + 0.5)
        coordinates = np.zeros((prior.size, count_functions(n_classes)))
        coordinates[-1] = np.diff(log_shares) if n_classes == 2 else log_shares - log_shares.mean()
        return coordinates / INTERCEPT_SPREAD

    def branch(self) -> "Solver":
        """A solver that goes on from here, and whose negative weights may not pull far from the present solution."""
        other = copy(self)
        other.trusted_likelihood = class_probabilities(self.values)[np.arange(len(self.y)), self.y]
        return other

    def preconditioner(self, weight: np.ndarray, ridge: float) -> np.ndarray:
        """The Cholesky factor of a rough Hessian at the present solution, which all the classes share."""
        probabilities = class_probabilities(self.values)
        variance = (probabilities * (1 - probabilities)).sum(axis=1) / max(2, self.values.shape[1] - 1)
        return _factor(self.design.rough_hessian(variance * np.maximum(weight, 0)), ridge)

    def _sharper_preconditioners(self, weight: np.ndarray, ridge: float) -> list[np.ndarray]:
        """A factor for each function, from the points where its class is in doubt."""
        probabilities = class_probabilities(self.values)[:, -self.values.shape[1] :]
        curvatures = probabilities.T * (1 - probabilities.T) * np.maximum(weight, 0)
        return [_factor(self.design.hessian(curvature), ridge) for curvature in curvatures]

    def solve(self, weight: np.ndarray, ridge: float, factor: np.ndarray | None = None) -> np.ndarray:
        """The solution's coordinates, shape (n_coordinates, n_functions). `factor` is from `preconditioner`."""
        factors = [self.preconditioner(weight, ridge) if factor is None else factor]
        fading = np.where(weight < 0, FADING_SHARE * self.trusted_likelihood, 0.0)
        tol = max(self.tol, LOGISTIC_TOL_PER_ROW * weight.sum())

        residuals = _residuals(self.values, self.y, weight, fading)
        direction = previous_gradient = np.zeros_like(self.coordinates)
        previous_decrement = np.inf
        for step in range(_MAX_STEPS):
            if step in HESSIAN_RENEWALS:
                factors = self._sharper_preconditioners(weight, ridge)
                previous_decrement = np.inf
            gradient = self.design.gradient(residuals) + ridge * self.coordinates
            newton_step = _newton_step(factors, gradient)
            decrement = -np.vdot(gradient, newton_step)
            if decrement < tol:
                return self.coordinates
            momentum = np.vdot(newton_step, previous_gradient - gradient) / previous_decrement  # Polak and Ribière's
            direction = newton_step + max(0.0, momentum) * direction
            if np.vdot(gradient, direction) >= 0:
                direction = newton_step
            change = self.design.values(direction)
            slope = np.vdot(residuals, change) + ridge * np.vdot(self.coordinates, direction)
            is_rounding = slope > np.vdot(gradient, direction) / 2  # in exact arithmetic the two slopes are equal
            if is_rounding and decrement < ROUNDING_TOLS * tol:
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
        for _ in range(_MAX_LINE_STEPS):
            values = self.values + length * change
            coordinates = self.coordinates + length * direction
            residuals = _residuals(values, self.y, weight, fading)
            slope = np.vdot(residuals, change) + ridge * np.vdot(coordinates, direction)
            if abs(slope) < -LOGISTIC_LINE_SHARE * first_slope:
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
