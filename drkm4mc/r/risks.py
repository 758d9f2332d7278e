"""The cv risks as R computes them, defects included.

D1 to D7, here and in the other modules, are the defects as docs/from-r.md lists them. The two criteria at the
end let the estimators tune as the authors' scripts did.
"""

import numpy as np

from drkm4mc.missing.weighting.sample import WeightedSample


def misplaced_hinge(y: np.ndarray, f: np.ndarray) -> np.ndarray:
    """D1: max(0, y(1 - f)) in place of max(0, 1 - yf)."""
    return np.maximum(0, y * (1 - f))


def two_sided_hinge(mu: np.ndarray, nu: np.ndarray, f: np.ndarray) -> np.ndarray:
    """The hinge loss of points that count `mu` as class 1 and `nu` as class -1, both of shape (n_points,)."""
    return mu @ np.maximum(0, 1 - f) + nu @ np.maximum(0, 1 + f)


def base_copy_weights(weight: np.ndarray, y: np.ndarray, complete: np.ndarray, B: int) -> tuple[np.ndarray, np.ndarray]:
    """D2: what the base family counts for each copy as class 1 and as class -1, given its right weight.

    Every array has shape (n_copies,). `complete` says whether the copy is of a complete row.
    """
    correction = np.where(complete, -weight, 0)
    mu = correction * (y < 0) + (1 - complete * (y > 0)) / B
    nu = correction * (y > 0) + 1 / B
    return mu, nu


def complete_case_criterion(sample: WeightedSample, values: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """R's risk for CC and WCC, shape (n_candidates,), from values of shape (n_points, n_candidates, 1)."""
    weight = sample.weights(0) if sample.method.uses_propensity else np.ones(len(sample.y))
    return weight @ misplaced_hinge(2.0 * sample.y[:, None] - 1, values[..., 0]) / max(1, len(weight))


def doubly_robust_criterion(sample: WeightedSample, values: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """R's risk for DR in the base family, up to a factor that all candidates share. Shapes are as above."""
    weight = sample.weights(0)
    y = 2 * sample.y - 1
    mu = weight * (y > 0)
    nu = weight * (y < 0)
    copy = sample.imputed
    if copy.any():
        B = np.bincount(sample.subject[copy]).max()
        mu[copy], nu[copy] = base_copy_weights(weight[copy], y[copy], sample.anchor[copy] == 0, B)
    return two_sided_hinge(mu, nu, values[..., 0]) / len(sample.propensity)
