"""Normal distributions given the observed part of each row: draws, expectations and stratum probabilities."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtri, softmax

from drkm4mc.missing.imputation.conditioning import condition
from drkm4mc.tables.scaling import Scaling


def _condition(
    Z: np.ndarray, mean: np.ndarray, precision: np.ndarray, noise: np.ndarray, weight: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    n_columns = Z.shape[1]
    if (mean.shape, precision.shape) != ((n_columns,), (n_columns, n_columns)):  # compiled code trusts them
        raise ValueError(f"The normal model does not have {n_columns} columns.")
    return condition(np.ascontiguousarray(Z), mean, precision, np.ascontiguousarray(noise), weight)


def draws(Z: np.ndarray, mean: np.ndarray, precision: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Complete each row with draws of its gaps given its observed columns.

    Parameters
    ----------
    Z : ndarray of shape (n_rows, n_columns)
    mean : ndarray of shape (n_columns,)
    precision : ndarray of shape (n_columns, n_columns)
    noise : ndarray of shape (n_missing_cells, n_draws)
        Standard normals for each gap, in reading order.

    Returns
    -------
    ndarray of shape (n_rows, n_draws, n_columns)
    """
    no_weights = np.empty(0)
    completed, _, _ = _condition(Z, mean, precision, noise, no_weights)
    return completed


def expectations(
    Z: np.ndarray, mean: np.ndarray, precision: np.ndarray, weight: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The moments of each row's gaps given its observed columns.

    Parameters
    ----------
    Z : ndarray of shape (n_rows, n_columns)
    mean : ndarray of shape (n_columns,)
    precision : ndarray of shape (n_columns, n_columns)
    weight : ndarray of shape (n_rows,), optional

    Returns
    -------
    filled : ndarray of shape (n_rows, n_columns)
        The rows, with conditional means in their gaps.
    half_log_det : ndarray of shape (n_rows,)
        Half the log determinant of each row's conditional covariance.
    covariance_sum : ndarray of shape (n_columns, n_columns)
        The weighted sum of those covariances, or zeros without `weight`.
    """
    no_noise = np.zeros((np.isnan(Z).sum(), 1))
    if weight is None:
        weight = np.empty(0)
    filled, half_log_det, covariance_sum = _condition(Z, mean, precision, no_noise, weight)
    return filled[:, 0], half_log_det, covariance_sum


def stratified_noise(n_cells: int, m: int, rng: np.random.Generator) -> np.ndarray:
    """Standard normals of shape (n_cells, m).

    Each row has one from each of m equally likely ranges: few draws then go further.
    """
    strata = rng.permuted(np.broadcast_to(np.arange(m), (n_cells, m)), axis=1)
    uniform = (strata + rng.random((n_cells, m))) / m
    return ndtri(np.clip(uniform, 1e-16, 1 - 1e-16))


@dataclass(frozen=True)
class DenseNormals:
    """A normal distribution of the standardised columns for each stratum, and the strata's shares.

    The methods take X of shape (n_rows, n_columns) in the user's units, with NaN for gaps.

    Attributes
    ----------
    scaling : Scaling
        From the user's units to those of `mean` and `precision`.
    prior : ndarray of shape (n_strata,)
    mean : ndarray of shape (n_strata, n_columns)
    precision : ndarray of shape (n_strata, n_columns, n_columns)
    """

    scaling: Scaling
    prior: np.ndarray
    mean: np.ndarray
    precision: np.ndarray

    def complete(self, X: np.ndarray, stratum: int, noise: np.ndarray) -> np.ndarray:
        """Draws for rows taken to be of one stratum, shape (n_rows, n_draws, n_columns).

        `noise` has shape (n_missing_cells, n_draws). Observed cells are returned exactly as given.
        """
        standardised = draws(self.scaling(X), self.mean[stratum], self.precision[stratum], noise)
        drawn = self.scaling.undo(standardised)
        return np.where(np.isnan(X)[:, None], drawn, X[:, None])

    def fill(self, X: np.ndarray, stratum: int) -> np.ndarray:
        """The rows with conditional means in their gaps, shape (n_rows, n_columns)."""
        filled, _, _ = expectations(self.scaling(X), self.mean[stratum], self.precision[stratum])
        return self.scaling.undo(filled)

    def times_precision(self, residuals: np.ndarray, stratum: int) -> np.ndarray:
        return residuals @ self.precision[stratum]

    def blocks(self, columns: np.ndarray, stratum: int) -> tuple[np.ndarray, np.ndarray]:
        """The precision and the covariance among each row of `columns`, shape (n_sets, size, size)."""
        among = columns[:, :, None], columns[:, None, :]
        return self.precision[stratum][among], self._covariance[stratum][among]

    @cached_property
    def _log_det_precision(self) -> np.ndarray:
        return np.linalg.slogdet(self.precision)[1]

    @cached_property
    def _covariance(self) -> np.ndarray:
        return np.linalg.inv(self.precision)

    def posterior(self, X: np.ndarray) -> np.ndarray:
        """Each stratum's probability given a row's observed columns, shape (n_rows, n_strata)."""
        Z = self.scaling(X)
        log_density = np.empty((len(X), len(self.prior)))
        for stratum, (mean, precision) in enumerate(zip(self.mean, self.precision, strict=True)):
            # The observed columns' density is the joint one over the gaps' conditional one, both at the filled row.
            filled, half_log_det, _ = expectations(Z, mean, precision)
            centred = np.clip(filled - mean, -1e100, 1e100)
            squared_distance = np.einsum("ij,ij->i", centred @ precision, centred)
            log_density[:, stratum] = half_log_det + (self._log_det_precision[stratum] - squared_distance) / 2
        log_prior = np.log(np.maximum(self.prior, 1e-300))
        return softmax(log_density + log_prior, axis=1)
