"""How far a count or an amount lies from its mean, at any exposure.

Quantiles of held-out residuals cannot follow an exposure from days to decades, so these are those of a mixed Poisson
process: the variance is a·mean + b·mean². A count is negative binomial. An amount is 0 or else gamma.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import stats
from scipy.optimize import brentq, nnls

from drkm4mc.learners.default.spread import shrunken_ratio
from drkm4mc.outcomes.numbers import Numbers

_PASSES = 4
_ZERO_RATES = (1.0, 1e6)


@dataclass(frozen=True)
class RateSpread:
    """`linear` and `quadratic` are a and b. An amount is 0 with the chance exp(−`zero_rate` · mean² / variance)."""

    linear: float
    quadratic: float
    zero_rate: float

    @classmethod
    def fit(cls, mean: np.ndarray, y: np.ndarray, weight: np.ndarray) -> Self:
        """From held-out means, by iteratively reweighted least squares of the squared residuals."""
        unit = np.average(mean, weights=weight)
        powers, squares = np.column_stack([mean / unit, (mean / unit) ** 2]), ((y - mean) / unit) ** 2
        coef = np.array([np.average(squares, weights=weight) + 1e-12, 0])
        for _ in range(_PASSES):
            variance = powers @ coef
            root_weight = np.sqrt(weight / (variance * (2 * variance + coef[0] ** 2)))
            coef = nnls(root_weight[:, None] * powers, root_weight * squares)[0] + 1e-12
        steadiness = powers[:, 1] / (powers @ coef)

        def excess_of_zeros(zero_rate: float) -> float:
            return float(weight @ (np.exp(-zero_rate * steadiness) - (y == 0)))

        least, most = _ZERO_RATES
        zero_rate = (
            least
            if excess_of_zeros(least) <= 0
            else most
            if excess_of_zeros(most) >= 0
            else brentq(excess_of_zeros, least, most)
        )
        return cls(float(unit * coef[0]), float(coef[1]), zero_rate)

    def rescaled(self, ratios: np.ndarray, weight: np.ndarray) -> Self:
        """For rows whose absolute residuals are these `ratios` of what is expected, shrunk towards no change."""
        factor = shrunken_ratio(ratios, weight)
        return replace(self, linear=self.linear * factor**2, quadratic=self.quadratic * factor**2)

    def deviation(self, outcome: Numbers, mean: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        return np.sqrt(self.linear * mean + self.quadratic * mean**2)

    def at_exposure(self, outputs: np.ndarray, multiple: np.ndarray) -> np.ndarray:
        """Chance builds up as the exposure does. What an unknown rate adds, as from gaps, grows as its square."""
        mean, deviation = outputs.T
        by_chance = self.linear * mean
        by_rate = np.maximum(deviation**2 - by_chance, 0)
        return np.column_stack([multiple * mean, np.sqrt(multiple * by_chance + multiple**2 * by_rate)])

    def quantiles(self, outcome: Numbers, outputs: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        """Shape (n_rows, n_probabilities)."""
        if outcome.is_count:
            return _negative_binomial(outputs).ppf(probabilities)
        mean, variance = outputs[:, :1], outputs[:, 1:] ** 2
        above_zero = -np.expm1(-self.zero_rate * mean**2 / variance)
        shape = 1 / np.maximum(above_zero * (1 + variance / mean**2) - 1, 1e-6)
        among_positive = np.maximum(1 - (1 - probabilities) / above_zero, 0)
        return stats.gamma.ppf(among_positive, shape, scale=mean / above_zero / shape)

    def interval(self, outcome: Numbers, outputs: np.ndarray, level: float) -> np.ndarray:
        """Shape (n_rows, 2). What the lower tail cannot use, as outcomes tie, is left to the upper one."""
        low = self.quantiles(outcome, outputs, np.array([(1 - level) / 2]))
        below = _negative_binomial(outputs).cdf(low - 1) if outcome.is_count else (low > 0) * (1 - level) / 2
        return np.hstack([low, self.quantiles(outcome, outputs, level + below)])


def _negative_binomial(outputs: np.ndarray) -> Any:
    """With each row's mean and variance, or next to Poisson's distribution if that variance is less."""
    mean = outputs[:, :1]
    success = np.minimum(mean / outputs[:, 1:] ** 2, 1 - 1e-6)
    return stats.nbinom(mean * success / (1 - success), success)
