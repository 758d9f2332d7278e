"""The built-in criteria."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import log_softmax

from drkm4mc.criteria.ranking import Ranking
from drkm4mc.missing.subjects import Subjects
from drkm4mc.missing.weighting.sample import WeightedSample
from drkm4mc.options import CriterionName, check_choice
from drkm4mc.outcomes.one_vs_rest import indicators, margins, signs, winners

LEAST_SLOPE = 3.0  # the log odds that a decision value of 1 stands for, at the least
BRIER_SLOPES = 3  # the criterion tries slopes 3, 6, 12, ...: each costs a pass over the held-out values
SIGNED_LEAST_PROBABILITY = 1e-4  # the log loss criterion is clipped here, or negative weights would run away with it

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
    agreement = np.tanh(LEAST_SLOPE / 2 * margins(values, sample.y))  # twice the true class's probability, less 1
    scores = []
    for _ in range(BRIER_SLOPES):
        scores.append(shares.astype(agreement.dtype) @ (1 - agreement) ** 2 / 4)
        agreement = 2 * agreement / (1 + agreement * agreement)  # tanh of twice the argument
    return np.array(scores)


def error_rate(sample: HeldOut, values: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The signed-weighted share of points that are misclassified.

    The arguments are as in `brier`, and the result has the shape (n_candidates,).
    """
    return shares @ (winners(values) != sample.y[:, None])


def hinge(sample: HeldOut, values: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The paper's convex risk, in which a negative weight counts for the opposite label.

    The arguments are as in `brier`, and the result has the shape (n_candidates,).
    """
    flipped_margins = np.sign(shares)[:, None] * margins(values, sample.y)
    return np.abs(shares) @ np.maximum(0, 1 - flipped_margins)


def log_loss(sample: HeldOut, values: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The log loss of the probabilities of `brier`. They are clipped, so that a negative weight cannot run away.

    The arguments are as in `brier`, and the result has the shape (3, n_candidates).
    """
    is_true_class = indicators(sample.y, max(2, values.shape[2]))[:, None]
    if values.shape[2] == 1:
        values = np.concatenate([np.zeros_like(values), values], axis=2)
    scores = []
    for slope in LEAST_SLOPE * 2 ** np.arange(BRIER_SLOPES):
        true_class = np.where(is_true_class, log_softmax(slope * values, axis=2), 0).sum(axis=2)
        scores.append(-shares @ np.maximum(true_class, np.log(SIGNED_LEAST_PROBABILITY)))
    return np.array(scores)


def roc_auc(sample: HeldOut, values: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """One minus the area under the ROC curve; with more classes, the mean of each against the rest.

    The arguments are as in `brier`, and the result has the shape (n_candidates,).
    """
    is_positive = signs(sample.y, max(2, values.shape[2])) > 0
    areas = np.full(values.shape[1:], 0.5)
    for candidate, function in np.ndindex(areas.shape):
        area = Ranking(values[:, candidate, function], is_positive[function]).auc(shares)
        if area is not None:
            areas[candidate, function] = area
    return 1 - areas.mean(axis=1)


CRITERIA: dict[str, Criterion] = {
    "brier": brier,
    "error": error_rate,
    "hinge": hinge,
    "log_loss": log_loss,
    "roc_auc": roc_auc,
}


def for_log_odds(criterion: Criterion) -> Criterion:
    """The same criterion, for values that are log odds already."""
    return lambda sample, log_odds, shares: criterion(sample, log_odds / LEAST_SLOPE, shares)


def make_criterion(criterion: CriterionName | Criterion) -> Criterion:
    if callable(criterion):
        return criterion
    check_choice("criterion", criterion, CRITERIA, "a function of (sample, values, shares)")
    return CRITERIA[criterion]
