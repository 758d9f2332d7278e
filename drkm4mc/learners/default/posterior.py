"""How far the final function may be from the truth: draws from the kernel's posterior, scaled to the whole stack."""

import numpy as np

from drkm4mc.learners.default.as_given import AsGivenSearch, Components
from drkm4mc.learners.default.problem import LearningProblem

ROUGHNESS = 0.5  # a truth that needs trees is harder to learn than the kernel's prior has it, and a line is easier


def coefficient_draws(problem: LearningProblem, components: Components, found: AsGivenSearch) -> np.ndarray:
    """Departures from the function's coefficients, in single precision. Shape (n_draws, n_features, n_functions)."""
    assert components.posterior_draws is not None
    losses, weights = [], []
    for rows, fold in zip(found.rows, found.folds, strict=True):
        held = problem.usable(rows.held)
        losses.append(problem.outcome.loss.derivatives(found.stack(fold.values(problem, held.X)), held.y).loss)
        weights.append(held.weight)
    dispersion = problem.outcome.loss.dispersion(np.average(np.concatenate(losses), weights=np.concatenate(weights)))
    draws = [components.kernel.prior.to_coefficients(draw) for draw in components.posterior_draws]
    roughness = 1 + ROUGHNESS * (found.shares.trees - found.shares.line)
    return (roughness * np.sqrt(dispersion) * np.array(draws)).astype(np.float32)
