"""Stacked generalisation (Wolpert, 1992; Breiman, 1996), with a normal prior that does the shrinking.

From the out-of-fold values f₁, f₂, ... of some components, it finds the weights a ≥ 0 and the offset b that minimise

    Σᵢ wᵢ · score(yᵢ, Σₖ aₖ fₖ(xᵢ) + b)  +  STIFFNESS · (‖a − prior‖² + ‖b‖²)

The weights need not sum to 1, so this also recalibrates. The point weights w may be signed.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import minimize

from drkm4mc.criteria.scores import Criterion, HeldOut
from drkm4mc.learners.tuning.grid import Grid
from drkm4mc.learners.tuning.search import Fold, Search, pooled_scores
from drkm4mc.outcomes.outcome import Outcome

STIFFNESS = 8.0  # the prior's standard deviation is 1/√(2 · this). Less follows the folds' noise, and more keeps a bias
PARAMETER_LIMIT = 4.0  # no weight or offset is larger in size, since negative point weights leave a loss unbounded


class Stack(NamedTuple):
    """`weights` has the shape (n_components,), and `offset` (n_functions,)."""

    weights: np.ndarray
    offset: np.ndarray

    def __call__(self, components: np.ndarray) -> np.ndarray:
        """From the shape (n_components, n_points, n_functions) to (n_points, n_functions)."""
        return np.tensordot(self.weights, components, 1) + self.offset

    @property
    def shares(self) -> np.ndarray:
        return self.weights / (self.weights.sum() or 1)

    def partly_recalibrating(self, share: float) -> Self:
        """The same mixture, with this share of its departure from a slope of 1 and an offset of 0."""
        slope = 1 + share * (self.weights.sum() - 1)
        return type(self)(slope * self.shares, share * self.offset)


def fit_stack(outcome: Outcome, components: np.ndarray, y: np.ndarray, counts: np.ndarray, prior: np.ndarray) -> Stack:
    """`components` has the shape (n_components, n_points, n_functions). `counts` sum to the effective sample size."""
    n_components, _, n_functions = components.shape
    at_prior = np.tensordot(prior, components, 1)
    # Centred so, a change of weight leaves the mean prediction nearly as it was. That matters for a rare outcome.
    information = np.abs(counts) * outcome.loss.curvature(at_prior, y).sum(axis=1) + 1e-300
    pivots = np.average(components, axis=1, weights=information)
    centred = (components - pivots[:, None]).reshape(n_components, -1)
    dispersion = outcome.loss.dispersion(
        np.average(outcome.loss.score(at_prior, y)[0], weights=np.abs(counts) + 1e-300)
    )
    scale = np.abs(counts).sum() + STIFFNESS

    def objective(departure: np.ndarray) -> tuple[float, np.ndarray]:
        values = at_prior + (departure[:n_components] @ centred).reshape(at_prior.shape) + departure[n_components:]
        scores, by_value = outcome.loss.score(values, y)
        by_value = by_value * counts[:, None] / dispersion
        total = counts @ scores / dispersion + STIFFNESS * departure @ departure
        gradient = np.append(centred @ by_value.ravel(), by_value.sum(axis=0)) + 2 * STIFFNESS * departure
        return total / scale, gradient / scale

    bounds = [(-weight, PARAMETER_LIMIT - weight) for weight in prior]
    bounds += [(-PARAMETER_LIMIT, PARAMETER_LIMIT)] * n_functions
    start = np.zeros(n_components + n_functions)
    found = minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"gtol": 1e-4})
    change, shift = np.split(found.x, [n_components])
    return Stack(prior + change, shift - change @ pivots)


class Trial(NamedTuple):
    """One fold's held-out points and their signed weights.

    `components` has the shape (n_candidates, n_components, n_points, n_functions).
    """

    held: HeldOut
    weights: np.ndarray
    components: np.ndarray


def pooled(trials: Sequence[Trial], n_rows: float) -> tuple[np.ndarray, np.ndarray]:
    """The outcomes of all the folds' points, and their weights, scaled to sum to `n_rows`."""
    weights = np.concatenate([trial.weights for trial in trials])
    return np.concatenate([trial.held.y for trial in trials]), n_rows * weights / max(weights.sum(), 1e-300)


class StackedSearch(NamedTuple):
    """A grid's scores, and the winner's stack."""

    search: Search
    stack: Stack


def search_stacks(
    trials: Sequence[Trial], grid: Grid, prior: np.ndarray, outcome: Outcome, criterion: Criterion
) -> StackedSearch:
    """Stack each candidate's components, and choose among the candidates by the stacks' out-of-fold scores."""
    trials = [trial for trial in trials if len(trial.weights)]
    y, counts = pooled(trials, grid.rows)
    by_candidate = np.concatenate([trial.components for trial in trials], axis=2)
    stacks = [fit_stack(outcome, components, y, counts, prior) for components in by_candidate]

    folds = [Fold.of(trial.held, trial.weights) for trial in trials]
    scores = []
    for fold, trial in zip(folds, trials, strict=True):
        values = [stack(components) for stack, components in zip(stacks, trial.components, strict=True)]
        scores.append(fold.scores(np.stack(values, axis=1), outcome, criterion))
    _, pooled_criterion = pooled_scores(folds, scores)
    search = Search.of(grid, folds, scores, outcome.loss.penalty_unit(pooled_criterion.min()))
    return StackedSearch(search, stacks[search.place])
