"""Standardising columns that have gaps, and drawing in their long tails."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import boxcox1p, inv_boxcox1p

_POWERS = np.linspace(0, 2, 17)  # 0 takes logarithms on the right, 2 on the left, and 1 changes nothing
_MILD_SKEW, _STRONG_SKEW = 0.75, 1.25  # the power transform fades in between these
_POWER_ROWS = 2000
_FARTHEST = 1e15


def _moments(X: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Weighted means and standard deviations of the observed values."""
    seen = ~np.isnan(X)
    values = np.where(seen, X, 0.0)
    size = np.abs(values).max(axis=0, initial=0.0)  # dividing by it first keeps squares finite
    size[size == 0] = 1
    values /= size
    total = np.maximum(weight @ seen, 1e-300)
    centre = weight @ values / total
    values -= centre
    values *= seen
    spread = np.sqrt(weight @ np.square(values, out=values) / total)
    return centre * size, np.where(spread > 1e-13, spread, 1.0) * size


def _yeo_johnson(z: np.ndarray, power: np.ndarray) -> np.ndarray:
    return np.sign(z) * boxcox1p(np.minimum(np.abs(z), _FARTHEST), np.where(z < 0, 2 - power, power))


def _power(z: np.ndarray, weight: np.ndarray) -> float:
    """The Yeo-Johnson power of greatest likelihood for a standardised column, if it is skewed."""
    z, weight = z[~np.isnan(z)], weight[~np.isnan(z)]
    weight = weight / (weight.sum() or 1)
    strength = min(1.0, (abs(weight @ (z * z * z)) - _MILD_SKEW) / (_STRONG_SKEW - _MILD_SKEW))
    if strength <= 0 or len(z) < 20 or len(np.unique(z)) < 5:
        return 1.0
    _, spread = _moments(_yeo_johnson(z[:, None], _POWERS), weight)
    likelihood = (_POWERS - 1) * (weight @ (np.sign(z) * np.log1p(np.abs(z)))) - np.log(spread)
    return 1 + strength * (_POWERS[likelihood.argmax()] - 1)


@dataclass(frozen=True)
class Scaling:
    """Standardise; then transform the columns whose power is not 1, and standardise those again."""

    centre: np.ndarray
    spread: np.ndarray
    power: np.ndarray
    power_centre: np.ndarray
    power_spread: np.ndarray

    @classmethod
    def linear(cls, centre: np.ndarray, spread: np.ndarray) -> "Scaling":
        return cls(centre, spread, np.ones(len(centre)), np.zeros(len(centre)), np.ones(len(centre)))

    @classmethod
    def fit(
        cls, X: np.ndarray, weight: np.ndarray | None = None, groups: Sequence[slice] = (), unskew: bool = False
    ) -> "Scaling":
        weight = np.ones(len(X)) if weight is None else weight
        scaling = cls.linear(*_moments(X, weight))
        for group in groups:
            if group.stop - group.start > 1:
                scaling.spread[group] = 1  # scaling a rare level's indicator would put it far from everything
        if unskew:
            some = slice(None, None, 1 + len(X) // _POWER_ROWS)
            Z, weight = scaling(X[some]), weight[some]
            scaling.power[:] = [_power(z, weight) for z in Z.T]
            bent = scaling.power != 1
            moments = _moments(_yeo_johnson(Z[:, bent], scaling.power[bent]), weight)
            scaling.power_centre[bent], scaling.power_spread[bent] = moments
        return scaling

    def __call__(self, X: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        Z = np.subtract(X, self.centre, out=out)
        Z /= self.spread
        for j in np.flatnonzero(self.power != 1):
            Z[..., j] = (_yeo_johnson(Z[..., j], self.power[j]) - self.power_centre[j]) / self.power_spread[j]
        return Z

    def undo(self, Z: np.ndarray) -> np.ndarray:
        Z = Z.copy()
        for j in np.flatnonzero(self.power != 1):
            t = Z[..., j] * self.power_spread[j] + self.power_centre[j]
            power = np.where(t < 0, 2 - self.power[j], self.power[j])
            Z[..., j] = np.sign(t) * np.minimum(inv_boxcox1p(np.abs(t), power), _FARTHEST)
        Z *= self.spread
        Z += self.centre
        return Z
