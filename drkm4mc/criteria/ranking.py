"""The area under the ROC curve, under signed weights."""

import numpy as np


class Ranking:
    """Some points in order of their scores, sorted once for any number of weightings."""

    def __init__(self, scores: np.ndarray, is_positive: np.ndarray) -> None:
        self.thresholds, self.rank = np.unique(scores, return_inverse=True)
        self.is_positive = is_positive

    def tallies(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The weight of the positive points, and of the negative ones, at each of the rising `thresholds`."""
        positives = np.bincount(self.rank, weights * self.is_positive)
        return positives, np.bincount(self.rank, weights * ~self.is_positive)

    def auc(self, weights: np.ndarray) -> float | None:
        """The weighted share of pairs in which the positive point is ahead, ties counting half. None without a pair."""
        positives, negatives = self.tallies(weights)
        if not min(positives.sum(), negatives.sum()) > 1e-9 * np.abs(weights).sum():
            return None
        negatives_behind = np.cumsum(negatives) - negatives / 2
        return float(positives @ negatives_behind / positives.sum() / negatives.sum())
