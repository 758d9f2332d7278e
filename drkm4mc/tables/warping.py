"""Making columns robust to outliers and skew, by a rising piecewise-linear map for each."""

from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np
from scipy.special import ndtr, ndtri

from drkm4mc.compiling import compiled
from drkm4mc.tables.handful import trimmed_rows

WARP_KNOTS = 26  # of each column's map: its detail against time, and against what a saved model shows
WARP_RANK_SHARE = 0.6  # of normal scores, the rest being z-scores: robustness against keeping real distances
WARP_BENDS = (10.0, 0.5, 0.15, 0.05, 0.015)  # the smooth curve's scales, over the column's range: fit against time
WARP_BEND_COST = 0.01  # what a bend must gain, in squared scores: keeping real distances against skew
WARP_CLIP = 3.0  # the z-scores level off towards this: an outlier's pull against a real tail's
WARP_TAIL = 0.4  # how far the map goes on beyond the extremes that a normal column would have, as a share of those
WARP_ROWS = 4000  # sorted values on which a map is fitted: time against its extreme quantiles


@compiled(nogil=True, error_model="numpy")
def _interpolate(X: np.ndarray, knots: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """`np.interp` for each column of X, with that column's row of `knots` and `heights`. NaN stays NaN."""
    n_rows, n_columns = X.shape
    n_knots = knots.shape[1]
    out = np.empty((n_rows, n_columns))
    for row in range(n_rows):
        for column in range(n_columns):
            x = X[row, column]
            passed = 0
            for knot in range(n_knots):
                passed += knots[column, knot] <= x
            if np.isnan(x):
                out[row, column] = np.nan
            elif passed == 0:
                out[row, column] = heights[column, 0]
            elif passed == n_knots:
                out[row, column] = heights[column, n_knots - 1]
            else:
                left = knots[column, passed - 1]
                progress = (x - left) / (knots[column, passed] - left)
                low = heights[column, passed - 1]
                out[row, column] = low + progress * (heights[column, passed] - low)
    return out


@dataclass(frozen=True)
class Warping:
    """Each column's map to a score near its normal score. A value beyond the last knot counts as that knot.

    A column of two values is only centred, and they lie 2 apart. A constant column becomes 0.

    Attributes
    ----------
    knots, scores : ndarray of shape (n_columns, n_knots)
        The first and last knots extend the map a little beyond the training values.
    """

    knots: np.ndarray
    scores: np.ndarray

    def __post_init__(self) -> None:
        if self.knots.ndim != 2 or self.knots.shape != self.scores.shape or self.knots.shape[1] < 3:
            raise ValueError("The knots and their scores do not fit together.")

    @classmethod
    def fit(cls, X: np.ndarray) -> Self:
        """Learn from the observed values of X, shape (n_rows, n_columns)."""
        low = np.fmin.reduce(X, axis=0, initial=np.inf)
        high = np.fmax.reduce(X, axis=0, initial=-np.inf)
        two_valued = has_two_values(X)
        knots = np.empty((X.shape[1], WARP_KNOTS + 2))
        scores = np.empty_like(knots)
        knots[two_valued], scores[two_valued] = _centre_two_values(X[:, two_valued], low[two_valued], high[two_valued])
        if not two_valued.all():
            knots[~two_valued], scores[~two_valued] = _robust_scores(_thinned(X[:, ~two_valued]))
        return cls(knots, scores)

    @property
    def is_graded(self) -> np.ndarray:
        """Whether each column had more than two values, shape (n_columns,). Only then does its map have tails."""
        return (self.knots[:, 0] < self.knots[:, 1]) | (self.knots[:, -2] < self.knots[:, -1])

    def reaching(self, columns: np.ndarray, least: np.ndarray, most: np.ndarray) -> Self:
        """With the tails of some `columns`, where they have one, ending at these values."""
        knots = self.knots.copy()
        first, low, high, last = knots[columns][:, [0, 1, -2, -1]].T
        knots[columns, 0] = np.where((first < low) & (least < low), least, first)
        knots[columns, -1] = np.where((last > high) & (most > high), most, last)
        return type(self)(knots, self.scores)

    def __call__(self, X: np.ndarray) -> np.ndarray:
        """The scores of X, shape (n_rows, n_columns). Gaps stay NaN."""
        return _interpolate(self._checked(X), self.knots, self.scores)

    def undo(self, Z: np.ndarray) -> np.ndarray:
        """Scores as values within the training range, shape (n_rows, n_columns)."""
        return _interpolate(self._checked(Z), self.scores[:, 1:-1].copy(), self.knots[:, 1:-1].copy())

    def _checked(self, X: np.ndarray) -> np.ndarray:
        if X.shape[1] != len(self.knots):  # compiled code would read past the end
            raise ValueError(f"The warping has {len(self.knots)} columns, not {X.shape[1]}.")
        return np.require(X, float, ["C", "W"])


def has_two_values(X: np.ndarray) -> np.ndarray:
    """Or fewer. Shape (n_columns,)."""
    low = np.fmin.reduce(X, axis=0, initial=np.inf)
    high = np.fmax.reduce(X, axis=0, initial=-np.inf)
    return ((low == X) | (high == X) | np.isnan(X)).all(axis=0)


def _centre_two_values(X: np.ndarray, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    n_observed = (~np.isnan(X)).sum(axis=0)
    high_share = (high == X).sum(axis=0) / np.maximum(n_observed, 1)
    low = np.where(n_observed, low, 0.0)
    high = np.where(n_observed, high, 0.0)
    progress = np.concatenate([[0], np.linspace(0, 1, WARP_KNOTS), [1]])
    knots = np.outer(low, 1 - progress) + np.outer(high, progress)
    scores = 2 * (progress - high_share[:, None]) * (high > low)[:, None]
    return np.maximum.accumulate(knots, axis=1), scores


def _thinned(X: np.ndarray) -> np.ndarray:
    """Each column's observed values in order, at most `WARP_ROWS` of them evenly spaced, then NaN."""
    ordered = np.sort(X, axis=0)
    if len(X) <= WARP_ROWS:
        return ordered
    n_observed = (~np.isnan(X)).sum(axis=0)
    stride = np.maximum((n_observed - 1) / (WARP_ROWS - 1), 1)
    return np.take_along_axis(ordered, np.rint(np.outer(np.arange(WARP_ROWS), stride)).astype(int), axis=0)


def _robust_scores(ordered: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Knots and standardised scores of sorted columns, each of shape (n_columns, WARP_KNOTS + 2)."""
    n_observed = (~np.isnan(ordered)).sum(axis=0)
    knots = _choose_knots(ordered, n_observed)
    mid_ranks = np.array([(ordered < knot).sum(axis=0) + (ordered <= knot).sum(axis=0) for knot in knots]) / 2
    normal_scores = ndtri(mid_ranks / n_observed)
    scores = WARP_RANK_SHARE * normal_scores + (1 - WARP_RANK_SHARE) * _smooth_scores(knots, normal_scores)

    knots, scores = extend_tails(knots, n_observed), extend_tails(scores, n_observed)
    warped = _interpolate(np.ascontiguousarray(ordered), knots, scores)
    spread = np.nanstd(warped, axis=0)
    return knots, (scores - np.nanmean(warped, axis=0)[:, None]) / np.where(spread > 1e-9, spread, np.inf)[:, None]


def _choose_knots(ordered: np.ndarray, n_observed: np.ndarray) -> np.ndarray:
    """Quantiles evenly spaced in normal score, shape (WARP_KNOTS, n_columns).

    Each is the mean of three neighbouring values. Overlapping means can be undone, so the most extreme values, which
    might tell who a person is, have no part in any.
    """
    trimmed = trimmed_rows(n_observed)
    ranks = ndtr(np.outer(np.linspace(-1, 1, WARP_KNOTS), _reach(n_observed, trimmed))) * n_observed
    ranks = np.clip(ranks.astype(int), 1 + trimmed, n_observed - 2 - trimmed)
    below, middle, above = (np.take_along_axis(ordered, ranks + shift, axis=0) for shift in (-1, 0, 1))
    mean = middle + (below - middle) / 3 + (above - middle) / 3  # exact where the three are equal
    return np.maximum.accumulate(mean, axis=0)


def _reach(n_observed: np.ndarray, trimmed: np.ndarray | int) -> np.ndarray:
    """The normal score of the outermost knot."""
    return ndtri(1 - (1.5 + trimmed) / n_observed)


def _smooth_scores(knots: np.ndarray, normal_scores: np.ndarray) -> np.ndarray:
    """The curve asinh((x - centre) / scale) that is nearest to the normal scores, softly clipped.

    It is straight near its centre and a logarithm far from it, so it undoes skew and long tails. Unlike ranks, it
    keeps clusters apart and has little noise.
    """
    low, middle, high = knots[2], knots[len(knots) // 2], knots[-3]
    extent = np.where(high > low, high - low, np.inf)
    share = np.exp(-(np.linspace(-2.5, 2.5, len(knots)) ** 2) / 2)[:, None]  # about the rows near each knot
    share /= share.sum()
    target = normal_scores - (share * normal_scores).sum(axis=0)

    best = np.zeros_like(knots)
    least_miss = np.full(knots.shape[1], np.inf)
    for centre, scale in product((low, middle, high), WARP_BENDS):
        curve = np.arcsinh(np.clip((knots - centre) / extent, -10, 10) / scale)
        trimmed = np.clip(curve, curve[2], curve[-3])
        mean = (share * trimmed).sum(axis=0)
        z = (curve - mean) / np.maximum(np.sqrt((share * (trimmed - mean) ** 2).sum(axis=0)), 1e-9)
        z = z / np.sqrt(1 + (z / WARP_CLIP) ** 2)
        miss = (share * (z - target) ** 2).sum(axis=0) + WARP_BEND_COST * np.log1p(1 / scale)
        best = np.where(miss < least_miss, z, best)
        least_miss = np.minimum(miss, least_miss)
    return best


def extend_tails(values: np.ndarray, n_observed: np.ndarray) -> np.ndarray:
    """One more on each side, further from the middle: from shape (n_knots, n_columns) to (n_columns, n_knots + 2)."""
    untrimmed_over_trimmed = _reach(n_observed, 0) / np.maximum(_reach(n_observed, trimmed_rows(n_observed)), 1e-9)
    stretch = (1 + WARP_TAIL) * np.maximum(untrimmed_over_trimmed, 1)
    middle = values[len(values) // 2]
    first, last = (middle + stretch * (end - middle) for end in (values[0], values[-1]))
    return np.ascontiguousarray(np.vstack([first, values, last]).T)
