"""Standardising columns that have gaps, and drawing in their long tails."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import boxcox1p, inv_boxcox1p

MILD_SKEW = 0.75  # the power transform fades in from here, so that noise does not bend a symmetric column
STRONG_SKEW = 1.25  # and is whole from here
POWER_ROWS = 2000  # rows on which the power is chosen: time against its noise
POWER_CANDIDATES = 17  # evenly spaced from 0 to 2: time against a finer choice
POWER_LEAST_ROWS = 20  # with fewer observed values, a column's skew is mostly noise
POWER_LEAST_LEVELS = 5  # with fewer distinct values, no power brings a column near to normal


_POWERS = np.linspace(0, 2, POWER_CANDIDATES)  # 0 takes logarithms on the right, 2 on the left, and 1 changes nothing
_FARTHEST = 1e15


def _moments(X: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Weighted means and standard deviations of the observed values, each of shape (n_columns,)."""
    observed = ~np.isnan(X)
    values = np.where(observed, X, 0.0)
    magnitude = np.abs(values).max(axis=0, initial=0.0)  # dividing by it first keeps squares finite
    magnitude[magnitude == 0] = 1
    values /= magnitude
    total_weight = np.maximum(weight @ observed, 1e-300)
    centre = weight @ values / total_weight
    values -= centre
    values *= observed
    spread = np.sqrt(weight @ np.square(values, out=values) / total_weight)
    spread = np.where(spread > 1e-13, spread, 1.0)  # a constant column's spread is only rounding
    return centre * magnitude, spread * magnitude


def _yeo_johnson(z: np.ndarray, power: np.ndarray) -> np.ndarray:
    power_by_side = np.where(z < 0, 2 - power, power)
    return np.sign(z) * boxcox1p(np.minimum(np.abs(z), _FARTHEST), power_by_side)


def _inverse_yeo_johnson(transformed: np.ndarray, power: np.ndarray) -> np.ndarray:
    power_by_side = np.where(transformed < 0, 2 - power, power)
    return np.sign(transformed) * np.minimum(inv_boxcox1p(np.abs(transformed), power_by_side), _FARTHEST)


def _choose_power(z: np.ndarray, weight: np.ndarray) -> float:
    """The Yeo-Johnson power of greatest likelihood for a standardised column, if it is skewed; otherwise 1."""
    observed = ~np.isnan(z)
    z = z[observed]
    weight = weight[observed]
    weight = weight / (weight.sum() or 1)
    skewness = weight @ (z * z * z)
    strength = min(1.0, (abs(skewness) - MILD_SKEW) / (STRONG_SKEW - MILD_SKEW))
    if strength <= 0 or len(z) < POWER_LEAST_ROWS or len(np.unique(z)) < POWER_LEAST_LEVELS:
        return 1.0
    _, spread = _moments(_yeo_johnson(z[:, None], _POWERS), weight)
    log_jacobian = (_POWERS - 1) * (weight @ (np.sign(z) * np.log1p(np.abs(z))))
    log_likelihood = log_jacobian - np.log(spread)
    return 1 + strength * (_POWERS[log_likelihood.argmax()] - 1)


@dataclass(frozen=True)
class Scaling:
    """Standardise; then transform the columns whose power is not 1, and standardise those again.

    Attributes
    ----------
    centre, spread : ndarray of shape (n_columns,)
        Of the first standardisation.
    power : ndarray of shape (n_columns,)
        Of the Yeo-Johnson transform.
    power_centre, power_spread : ndarray of shape (n_columns,)
        Of the second standardisation.
    """

    centre: np.ndarray
    spread: np.ndarray
    power: np.ndarray
    power_centre: np.ndarray
    power_spread: np.ndarray

    def __post_init__(self) -> None:
        if len({array.shape for array in vars(self).values()}) > 1:
            raise ValueError("The scaling's arrays do not fit together.")

    @classmethod
    def linear(cls, centre: np.ndarray, spread: np.ndarray) -> "Scaling":
        """A scaling with no power transform."""
        n_columns = len(centre)
        return cls(
            centre, spread, power=np.ones(n_columns), power_centre=np.zeros(n_columns), power_spread=np.ones(n_columns)
        )

    @classmethod
    def fit(
        cls, X: np.ndarray, weight: np.ndarray | None = None, categories: Sequence[slice] = (), unskew: bool = False
    ) -> "Scaling":
        """Learn a scaling from the observed values.

        Parameters
        ----------
        X : ndarray of shape (n_rows, n_columns)
        weight : ndarray of shape (n_rows,), optional
        categories : sequence of slice, default=()
            The runs of indicator columns that each encode one category.
        unskew : bool, default=False
            Whether skewed columns get a power transform.
        """
        weight = np.ones(len(X)) if weight is None else weight
        scaling = cls.linear(*_moments(X, weight))
        for span in categories:
            if span.stop - span.start > 1:
                scaling.spread[span] = 1  # scaling a rare level's indicator would put it far from everything
        if unskew:
            rows = slice(None, None, 1 + len(X) // POWER_ROWS)
            Z = scaling(X[rows])
            weight = weight[rows]
            scaling.power[:] = [_choose_power(column, weight) for column in Z.T]
            skewed = scaling.power != 1
            centre, spread = _moments(_yeo_johnson(Z[:, skewed], scaling.power[skewed]), weight)
            scaling.power_centre[skewed] = centre
            scaling.power_spread[skewed] = spread
        return scaling

    def __call__(self, X: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        """Scale X, of shape (..., n_columns), into `out` if that is given. Gaps stay NaN."""
        Z = np.subtract(X, self.centre, out=out)
        Z /= self.spread
        for column in np.flatnonzero(self.power != 1):
            transformed = _yeo_johnson(Z[..., column], self.power[column])
            Z[..., column] = (transformed - self.power_centre[column]) / self.power_spread[column]
        return Z

    def undo(self, Z: np.ndarray) -> np.ndarray:
        """A copy of Z, of shape (..., n_columns), in the original units."""
        X = Z.copy()
        for column in np.flatnonzero(self.power != 1):
            transformed = X[..., column] * self.power_spread[column] + self.power_centre[column]
            X[..., column] = _inverse_yeo_johnson(transformed, self.power[column])
        X *= self.spread
        X += self.centre
        return X
