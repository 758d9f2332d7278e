"""The built-in criteria."""

from collections.abc import Callable
from typing import Any

import numpy as np

from drkm4mc.constants import BRIER_SLOPES
from drkm4mc.missing.patterns import Subjects
from drkm4mc.missing.sample import WeightedSample
from drkm4mc.options import CriterionName, check_choice
from drkm4mc.tables.classes import margins, winners

HeldOut = WeightedSample | Subjects  # a weighted sample of complete points, or rows as they stand
Criterion = Callable[[Any, np.ndarray, np.ndarray], np.ndarray]


def brier(sample: HeldOut, values: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The Brier score of the probability 1/(1 + exp(-a·f)), for a = 3, 6 and 12.

    It is bounded, and steadier than the error rate. Several slopes are tried because a low floor shrinks
    f without moving the boundary.

    Parameters
    ----------
    sample : WeightedSample
        The held-out points. `sample.y` numbers their classes from 0.
    values : ndarray of shape (n_points, n_candidates, n_functions)
    shares : ndarray of shape (n_points,)
        Signed weights.

    Returns
    -------
    ndarray of shape (3, n_candidates)
    """
    agreement = np.tanh(1.5 * margins(values, sample.y))  # twice the true class's probability, less 1
    scores = []
    for _ in range(BRIER_SLOPES):
        scores.append(shares.astype(agreement.dtype) @ (1 - agreement) ** 2 / 4)
        agreement = 2 * agreement / (1 + agreement * agreement)  # tanh of twice the argument
    return np.array(scores)


def error_rate(sample: HeldOut, values: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The signed-weighted share of points that are misclassified.

    Parameters
    ----------
    sample, values, shares
        As in `brier`.

    Returns
    -------
    ndarray of shape (n_candidates,)
    """
    return shares @ (winners(values) != sample.y[:, None])


def hinge(sample: HeldOut, values: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The paper's convex risk, in which a negative weight counts for the opposite label.

    Parameters
    ----------
    sample, values, shares
        As in `brier`.

    Returns
    -------
    ndarray of shape (n_candidates,)
    """
    flipped_margins = np.sign(shares)[:, None] * margins(values, sample.y)
    return np.abs(shares) @ np.maximum(0, 1 - flipped_margins)


CRITERIA: dict[str, Criterion] = {"brier": brier, "error": error_rate, "hinge": hinge}


def make_criterion(criterion: CriterionName | Criterion) -> Criterion:
    if callable(criterion):
        return criterion
    check_choice("criterion", criterion, CRITERIA, "a function of (sample, values, shares)")
    return CRITERIA[criterion]
