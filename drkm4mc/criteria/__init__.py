"""What cross-validation minimises.

A criterion takes the held-out sample, decision values by point, candidate and function, and the points'
signed shares. It returns one number for each candidate, or several rows of them: then each candidate
is judged by the row that is least for it over all folds.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from drkm4mc.missing.patterns import Subjects
from drkm4mc.missing.sample import WeightedSample
from drkm4mc.options import check_choice
from drkm4mc.tables.classes import margins, winners

Criterion = Callable[[WeightedSample, np.ndarray, np.ndarray], np.ndarray]


def brier(sample: WeightedSample | Subjects, values: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The Brier score of the probability 1/(1 + exp(-a·f)), for a = 3, 6 and 12.

    It is bounded, and steadier than the error rate. Several slopes are tried because a low floor shrinks
    f without moving the boundary.
    """
    t, scores = np.tanh(1.5 * margins(values, sample.y)), []
    for _ in range(3):
        scores.append(shares.astype(t.dtype) @ (1 - t) ** 2 / 4)
        t = 2 * t / (1 + t * t)  # tanh of twice the argument
    return np.array(scores)


def error_rate(sample: WeightedSample, values: np.ndarray, shares: np.ndarray) -> np.ndarray:
    return shares @ (winners(values) != sample.y[:, None])


def hinge(sample: WeightedSample, values: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The paper's convex risk, in which a negative weight counts for the opposite label."""
    return np.abs(shares) @ np.maximum(0, 1 - np.sign(shares)[:, None] * margins(values, sample.y))


CRITERIA: dict[str, Criterion] = {"brier": brier, "error": error_rate, "hinge": hinge}


def make_criterion(criterion: Any) -> Criterion:
    if callable(criterion):
        return criterion
    check_choice("criterion", criterion, CRITERIA, "a function of (sample, values, shares)")
    return CRITERIA[criterion]
