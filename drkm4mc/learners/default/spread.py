"""How far a numeric outcome lies from its predicted mean: a standard deviation for each row, and a shape.

Both are learnt from held-out residuals. The shape, and the share of rows in a heap at a bound, vary with the mean.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import ndtr, ndtri

from drkm4mc.outcomes.numbers import Numbers
from drkm4mc.tables.handful import HANDFUL

SPREAD_KNOTS = 7  # the most along the mean, for the deviation and for the shape. More follow detail, and noise
SPREAD_RIDGES = np.logspace(4, 0.5, 5)  # the candidates for the inputs. The least also serves the mean and the flags
ROWS_PER_SHAPE = 300  # a shape for each so many rows, since fewer leave its tails to noise
SCORING_STEPS = 8  # of Fisher scoring, for each ridge
LARGEST_RATIO = 8.0  # a residual pulls on the deviation as if it were at most this many times as large
NORMAL_SCORES = np.linspace(-3.3, 3.3, 67)  # at whose probabilities a shape's quantiles are kept


@dataclass(frozen=True)
class Spread:
    """The log deviation is a line in the mean's hat functions, some inputs and their squares.

    Attributes
    ----------
    knots, shape_knots : ndarray
        Means on the scale of the link.
    inputs : ndarray of shape (n_used,)
    coef : ndarray of shape (n_knots + 2 * n_used + 1,)
    scores : ndarray of shape (n_scores,)
        The normal scores of the probabilities at which the shapes are given.
    shapes : ndarray of shape (n_shape_knots, n_scores)
        Quantiles of the residuals over their deviations.
    heaps : ndarray of shape (n_shape_knots, 2)
        The shares of rows at the outcome's floor and ceiling.
    levels : ndarray of shape (2, n_levels)
        How often intervals hold the outcome, and the distance between their quantiles. These differ where outcomes tie.
    """

    knots: np.ndarray
    inputs: np.ndarray
    coef: np.ndarray
    shape_knots: np.ndarray
    scores: np.ndarray
    shapes: np.ndarray
    heaps: np.ndarray
    levels: np.ndarray

    @classmethod
    def fit(
        cls,
        outcome: Numbers,
        mean: np.ndarray,
        inputs: np.ndarray,
        used: np.ndarray,
        is_flag: np.ndarray,
        y: np.ndarray,
        weight: np.ndarray,
    ) -> Self:
        """From held-out means. `used` lists the `inputs` that the deviation may follow, and `is_flag` marks some."""
        weight = weight / weight.mean()
        place = outcome.loss.to_link(mean)
        residuals = (y - mean) / outcome.scale
        knots = _knots(place, SPREAD_KNOTS)
        design = _design(place, knots, inputs[:, used])
        coef, left_out = _fit_log_deviation(design, np.abs(residuals), weight, len(knots), is_flag)

        ratios = residuals / np.exp(left_out)
        size = np.sqrt(np.average(ratios**2, weights=weight)) or 1.0
        coef[-1] += np.log(size * outcome.scale)
        shape_knots = _knots(place, int(np.clip(len(y) // ROWS_PER_SHAPE, 1, SPREAD_KNOTS)))
        near = _hats(place, shape_knots).T * weight + 1e-9
        shapes = np.array([_quantiles(ratios / size, own) for own in near])
        is_heaped = np.column_stack([y == outcome.floor, y == outcome.ceiling])
        heaps = near @ is_heaped / near.sum(axis=1, keepdims=True)
        spread = cls(knots, used, coef, shape_knots, NORMAL_SCORES, shapes, heaps, np.array([[0.0, 1], [0, 1]]))
        if not (outcome.is_count or is_heaped.any()):
            return spread
        outputs = np.column_stack([mean, size * outcome.scale * np.exp(left_out)])
        return replace(spread, levels=spread._calibrated_levels(outcome, outputs, y, weight))

    def _calibrated_levels(
        self, outcome: Numbers, outputs: np.ndarray, y: np.ndarray, weight: np.ndarray
    ) -> np.ndarray:
        nominal = 2 * ndtr(NORMAL_SCORES[NORMAL_SCORES > 0.01]) - 1
        bounds = self.quantiles(outcome, outputs, np.append(1 - nominal, 1 + nominal) / 2)
        low, high = np.hsplit(bounds, 2)
        coverage = weight @ ((low <= y[:, None]) & (y[:, None] <= high)) / weight.sum()
        rising = np.maximum(coverage, nominal) * (1 - 1e-6) + 1e-6 * nominal
        return np.array([[0, *rising, 1], [0, *nominal, 1]])

    def rescaled(self, ratios: np.ndarray, weight: np.ndarray) -> Self:
        """For rows whose absolute residuals are these `ratios` of what is expected, shrunk towards no change."""
        factor = shrunken_ratio(ratios, weight)
        return replace(self, coef=np.append(self.coef[:-1], self.coef[-1] + np.log(factor)))

    def deviation(self, outcome: Numbers, mean: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        return np.exp(_design(outcome.loss.to_link(mean), self.knots, inputs[:, self.inputs]) @ self.coef)

    def quantiles(self, outcome: Numbers, outputs: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        """Shape (n_rows, n_probabilities)."""
        mean, deviation = outputs.T
        near = _hats(outcome.loss.to_link(mean), self.shape_knots)
        wanted = ndtri(probabilities)
        within = wanted.clip(self.scores[0], self.scores[-1])
        by_knot = np.array([np.interp(within, self.scores, shape) for shape in self.shapes]) + wanted - within
        quantiles = mean[:, None] + deviation[:, None] * (near @ by_knot)
        at_floor, at_ceiling = (near @ self.heaps).T
        quantiles[probabilities <= at_floor[:, None]] = outcome.floor
        quantiles[probabilities > 1 - at_ceiling[:, None]] = outcome.ceiling
        quantiles = quantiles.clip(outcome.floor, outcome.ceiling)
        return np.rint(quantiles) if outcome.is_count else quantiles

    def interval(self, outcome: Numbers, outputs: np.ndarray, level: float) -> np.ndarray:
        """Shape (n_rows, 2)."""
        nominal = np.interp(level, *self.levels)
        return self.quantiles(outcome, outputs, np.array([1 - nominal, 1 + nominal]) / 2)


def shrunken_ratio(ratios: np.ndarray, weight: np.ndarray) -> float:
    counts = weight * weight.sum() / (weight @ weight or 1)
    return float((counts @ ratios + HANDFUL) / (counts.sum() + HANDFUL))


def _knots(place: np.ndarray, count: int) -> np.ndarray:
    """The means of equal parts of the rows, in order."""
    parts = np.array_split(np.sort(place), int(np.clip(len(place) // HANDFUL, 1, count)))
    return np.unique([part.mean() for part in parts])


def _hats(place: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Each row's shares in its two nearest knots, shape (n_rows, n_knots)."""
    return np.column_stack([np.interp(place, knots, own) for own in np.eye(len(knots))])


def _design(place: np.ndarray, knots: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    """A ramp between each two knots, so that a ridge holds neighbours together; the place itself; then the inputs."""
    ramps = ((place[:, None] - knots[:-1]) / np.diff(knots)).clip(0, 1)
    extent = np.ptp(knots)
    line = (place - knots.mean()).clip(-2 * extent, 2 * extent) * 4 / (extent or 1)
    return np.column_stack([ramps, line, inputs, np.minimum(inputs**2, 4) / 2, np.ones(len(place))])


def _fit_log_deviation(
    design: np.ndarray, sizes: np.ndarray, weight: np.ndarray, n_knots: int, is_flag: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Gamma regression with the ridge that does best when each row is left out. Also those rows' log deviations."""
    sizes = sizes + 0.02 * np.average(sizes, weights=weight) + 1e-12  # exact fits would draw the log without end
    weighted = design.T * weight
    gram = weighted @ design
    coef = np.append(np.zeros(design.shape[1] - 1), np.log(np.average(sizes, weights=weight)))
    fits = []
    for ridge in SPREAD_RIDGES:
        by_input = np.where(is_flag, SPREAD_RIDGES[-1], ridge)
        penalty = np.concatenate([np.full(n_knots, SPREAD_RIDGES[-1]), by_input, np.full(len(by_input), ridge), [1e-6]])
        inverse = np.linalg.inv(gram + np.diag(penalty))
        for _ in range(SCORING_STEPS):
            fitted = design @ coef
            working = fitted + np.minimum(sizes / np.exp(fitted), LARGEST_RATIO) - 1
            coef = coef + 0.8 * (inverse @ (weighted @ working) - coef)
        leverage = np.minimum(weight * np.vecdot(design @ inverse, design), 0.8)
        fitted = design @ coef
        left_out = fitted - (np.minimum(sizes / np.exp(fitted), LARGEST_RATIO) - 1) * leverage / (1 - leverage)
        fits.append((weight @ (np.minimum(sizes / np.exp(left_out), 2 * LARGEST_RATIO) + left_out), coef, left_out))
    return min(fits, key=lambda fit: fit[0])[1:]


def _quantiles(ratios: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """At `NORMAL_SCORES`. Beyond what the rows reach, the tails go on as a normal distribution's."""
    order = np.argsort(ratios)
    one_row = weight @ weight / weight.sum()
    below = (np.cumsum(weight[order]) - weight[order] / 2 + one_row / 2) / (weight.sum() + one_row)
    reach = -ndtri(one_row / (weight.sum() + one_row))
    within = NORMAL_SCORES.clip(-reach, reach)
    return np.interp(ndtr(within), below, ratios[order]) + NORMAL_SCORES - within
