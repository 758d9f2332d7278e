"""The cv risks as R computes them, defects included.

The two criteria at the end let the estimators tune as the authors' scripts did.
"""

import numpy as np

from drkm4mc.missing.sample import WeightedSample


def misplaced_hinge(y: np.ndarray, f: np.ndarray) -> np.ndarray:
    """D1: max(0, y(1 - f)) in place of max(0, 1 - yf)."""
    return np.maximum(0, y * (1 - f))


def two_sided_hinge(mu: np.ndarray, nu: np.ndarray, f: np.ndarray) -> np.ndarray:
    return mu @ np.maximum(0, 1 - f) + nu @ np.maximum(0, 1 + f)


def base_copy_weights(weight: np.ndarray, y: np.ndarray, complete: np.ndarray, B: int) -> tuple[np.ndarray, np.ndarray]:
    """D2: what the base family counts for each copy as class 1 and as class -1, given its right weight."""
    lost = np.where(complete, -weight, 0)
    return lost * (y < 0) + (1 - complete * (y > 0)) / B, lost * (y > 0) + 1 / B


def complete_case_criterion(sample: WeightedSample, values: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """R's risk for CC and WCC."""
    weight = sample.weights(0) if sample.method.uses_propensity else np.ones(len(sample.y))
    return weight @ misplaced_hinge(2.0 * sample.y[:, None] - 1, values[..., 0]) / max(1, len(weight))


def doubly_robust_criterion(sample: WeightedSample, values: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """R's risk for DR in the base family, up to a factor that all candidates share."""
    weight, y, copy = sample.weights(0), 2 * sample.y - 1, sample.imputed
    mu, nu = weight * (y > 0), weight * (y < 0)
    if copy.any():
        B = np.bincount(sample.subject[copy]).max()
        mu[copy], nu[copy] = base_copy_weights(weight[copy], y[copy], sample.anchor[copy] == 0, B)
    return two_sided_hinge(mu, nu, values[..., 0]) / len(sample.propensity)
