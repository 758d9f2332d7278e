"""The weighted sample: all that a learner needs to know of a table with gaps."""

from dataclasses import dataclass

import numpy as np

from drkm4mc.missing.weighting.corrections import CorrectionWeights
from drkm4mc.missing.weighting.methods import Method


@dataclass(frozen=True)
class WeightedSample:
    """Complete points, each from one subject, whose signed weights are known for any propensity floor.

    A subject's *anchors* are its observed point or, if it has gaps, its imputed copies. Its other points are
    *correction* copies: they have negative weights, and the anchors gain what they lose.

    Attributes
    ----------
    method : Method
    X : ndarray of shape (n_points, n_columns)
    y : ndarray of shape (n_points,)
        Each point's encoded outcome.
    subject : ndarray of shape (n_points,)
        The row that each point came from.
    imputed : ndarray of bool, shape (n_points,)
        Whether any of the point's values were drawn.
    anchor : ndarray of shape (n_points,)
        The point's share of its subject's anchors, and 0 for a correction copy.
    corrections : CorrectionWeights of shape (n_correction_copies,)
        Minus the weights of the correction copies, in their order.
    propensity : ndarray of shape (n_subjects,)
        The chance of being complete, or NaN where it cannot be known.
    subject_weight : ndarray of shape (n_subjects,)
    """

    method: Method
    X: np.ndarray
    y: np.ndarray
    subject: np.ndarray
    imputed: np.ndarray
    anchor: np.ndarray
    corrections: CorrectionWeights
    propensity: np.ndarray
    subject_weight: np.ndarray

    def weights(self, floor: float) -> np.ndarray:
        """Signed weights before `subject_weight`, shape (n_points,). A subject's doubly robust weights sum to 1."""
        if not self.method.uses_propensity:
            complete_weight = self.row_weight.sum() or 1
            return np.full(len(self.y), self.subject_weight.sum() / complete_weight)
        if not self.method.uses_imputer:
            return 1 / np.maximum(self.propensity[self.subject], floor)
        is_correction = self.anchor == 0
        lost_by_copy = self.corrections.at(floor)
        gained_by_subject = np.bincount(self.subject[is_correction], lost_by_copy, len(self.propensity))
        weights = self.anchor * (1 + gained_by_subject[self.subject])
        weights[is_correction] = -lost_by_copy
        return weights

    @property
    def row_weight(self) -> np.ndarray:
        """The weight of each point's subject, shape (n_points,)."""
        return self.subject_weight[self.subject]

    def damping(self, imputed_share: float) -> np.ndarray:
        """Factors for a share of the imputed points' weights, which sum to about 0 under a right propensity model.

        At 1 the weights stay DR's, and at 0 they become WCC's.
        """
        return np.where(self.imputed, imputed_share, 1)

    def floored_propensity(self, floor: float) -> np.ndarray:
        """Propensities after the floor, shape (n_subjects,): for a complete row, one over its point's weight."""
        floored = np.maximum(self.propensity, floor)
        if self.method.uses_imputer:
            observed = ~self.imputed
            floored[self.subject[observed]] = 1 / self.weights(floor)[observed]
        return floored

    def shares(self, floor: float) -> np.ndarray:
        """Signed weights that turn losses at the points into an estimate of the mean loss, shape (n_points,)."""
        return self.weights(floor) * self.row_weight / self.subject_weight.sum()
