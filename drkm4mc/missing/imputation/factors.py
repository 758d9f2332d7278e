"""A normal model for wide tables: a few common factors and independent noise, in time linear in the columns."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import softmax
from sklearn.utils.extmath import randomized_svd

MOST_FACTORS = 12  # weaker correlations against time
ROWS_PER_FACTOR = 8  # at least
FACTOR_PASSES = 3  # time against the gaps' pull towards the mean
LEAST_UNIQUE_SHARE = 0.1  # of a column's variance: near copies against overconfident draws


@dataclass(frozen=True)
class FactorNormals:
    """z = mean[stratum] + loadings @ factors + noise. It offers what `DenseNormals` does, on standardised rows.

    Attributes
    ----------
    prior : ndarray of shape (n_strata,)
    mean : ndarray of shape (n_strata, n_columns)
    loadings : ndarray of shape (n_columns, n_factors)
    uniqueness : ndarray of shape (n_columns,)
        The variance of the noise.
    """

    prior: np.ndarray
    mean: np.ndarray
    loadings: np.ndarray
    uniqueness: np.ndarray

    @classmethod
    def fit(cls, Z: np.ndarray, y: np.ndarray, n_strata: int, weight: np.ndarray) -> Self:
        """Alternate between the principal components of the filled rows and filling the gaps from them."""
        observed = ~np.isnan(Z)
        mean, variance = _stratum_means(Z, observed, y, n_strata, weight)
        prior = np.bincount(y, weight, n_strata) / weight.sum()
        residuals = np.where(observed, Z - mean[y], 0.0)
        root_share = np.sqrt(weight / weight.sum())[:, None]
        for _ in range(FACTOR_PASSES):
            loadings = _leading_loadings(residuals * root_share / np.sqrt(variance)) * np.sqrt(variance)[:, None]
            uniqueness = np.maximum(variance - (loadings**2).sum(axis=1), LEAST_UNIQUE_SHARE * variance)
            model = cls(prior, mean, loadings, uniqueness)
            factors, _ = model._factors(residuals * observed, model._information(observed))
            residuals = np.where(observed, residuals, factors @ loadings.T)
        return model

    @cached_property
    def _scaled_loadings(self) -> np.ndarray:
        return self.loadings / np.sqrt(self.uniqueness)[:, None]

    def _information(self, columns: np.ndarray) -> np.ndarray:
        """What each row's marked columns say of its factors, shape (n_rows, n_factors, n_factors)."""
        n_columns, n_factors = self.loadings.shape
        by_column = np.einsum("ja,jb->jab", self._scaled_loadings, self._scaled_loadings).reshape(n_columns, -1)
        return (columns.astype(float) @ by_column).reshape(len(columns), n_factors, n_factors)

    def _factors(self, residuals: np.ndarray, information: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the precision of each row's factors, from residuals that are 0 in the gaps."""
        precision = information + np.eye(self.loadings.shape[1])
        evidence = (residuals / self.uniqueness) @ self.loadings
        return np.linalg.solve(precision, evidence[..., None])[..., 0], precision

    def fill(self, Z: np.ndarray, stratum: int) -> np.ndarray:
        """The rows with conditional means in their gaps, shape (n_rows, n_columns)."""
        gaps = np.isnan(Z)
        factors, _ = self._factors(np.where(gaps, 0.0, Z - self.mean[stratum]), self._information(~gaps))
        return np.where(gaps, self.mean[stratum] + factors @ self.loadings.T, Z)

    def complete(self, Z: np.ndarray, stratum: int, noise: np.ndarray) -> np.ndarray:
        """Draws of shape (n_rows, n_draws, n_columns), from `noise` of shape (n_missing_cells, n_draws).

        In units of the noise, a row's gaps have the covariance I + CCᵀ, where C has a column for each factor.
        Its square root is I + C h(CᵀC) Cᵀ with h(s) = 1/(1 + √(1 + s)), which needs no matrix as wide as the row.
        """
        gaps = np.isnan(Z)
        shocks = np.zeros((*Z.shape, noise.shape[1]))
        shocks[gaps] = noise
        factor_precision = self._information(~gaps) + np.eye(self.loadings.shape[1])
        root = np.linalg.cholesky(np.linalg.inv(factor_precision))
        eigenvalues, axes = np.linalg.eigh(root.mT @ self._information(gaps) @ root)
        to_axes = root @ axes
        h = 1 / (1 + np.sqrt(1 + np.maximum(eigenvalues, 0)))
        shared = (to_axes * h[:, None]) @ to_axes.mT @ (self._scaled_loadings.T @ shocks)
        shocks += self._scaled_loadings @ shared
        shocks *= (gaps * np.sqrt(self.uniqueness))[..., None]
        return self.fill(Z, stratum)[:, None] + shocks.mT

    def posterior(self, Z: np.ndarray) -> np.ndarray:
        """Each stratum's probability given a row's observed columns, shape (n_rows, n_strata)."""
        observed = ~np.isnan(Z)
        information = self._information(observed)
        squared_distance = np.empty((len(Z), len(self.prior)))
        for stratum, mean in enumerate(self.mean):
            residuals = np.where(observed, Z - mean, 0.0)
            factors, precision = self._factors(residuals, information)
            explained = np.einsum("ia,iab,ib->i", factors, precision, factors)
            squared_distance[:, stratum] = residuals**2 @ (1 / self.uniqueness) - explained
        return softmax(np.log(np.maximum(self.prior, 1e-300)) - squared_distance / 2, axis=1)

    @cached_property
    def _precision_loadings(self) -> np.ndarray:
        """U, such that the precision is diag(1/uniqueness) - UUᵀ."""
        inner = np.eye(self.loadings.shape[1]) + self._scaled_loadings.T @ self._scaled_loadings
        return self.loadings / self.uniqueness[:, None] @ np.linalg.cholesky(np.linalg.inv(inner))

    def times_precision(self, residuals: np.ndarray, stratum: int) -> np.ndarray:
        return residuals / self.uniqueness - residuals @ self._precision_loadings @ self._precision_loadings.T

    def blocks(self, columns: np.ndarray, stratum: int) -> tuple[np.ndarray, np.ndarray]:
        """The precision and the covariance among each row of `columns`, shape (n_sets, size, size)."""
        identity = np.eye(columns.shape[1])
        uniqueness = self.uniqueness[columns][..., None]
        lost = self._precision_loadings[columns]
        loadings = self.loadings[columns]
        return identity / uniqueness - lost @ lost.mT, identity * uniqueness + loadings @ loadings.mT


def _stratum_means(
    Z: np.ndarray, observed: np.ndarray, y: np.ndarray, n_strata: int, weight: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each stratum's means, shrunk by the share of their differences that is noise, and the variances about them."""
    membership = (y == np.arange(n_strata)[:, None]) * weight
    values = np.where(observed, Z, 0.0)
    counts = membership @ observed
    total = np.maximum(counts.sum(axis=0), 1e-9)
    common = weight @ values / total
    differences = (membership @ values - counts * common) / np.maximum(counts, 1e-9)
    spread = weight @ ((values - common) * observed) ** 2
    between = (counts * differences**2).sum()
    expected_by_chance = (n_strata - 1) * (spread / total).sum()
    mean = common + differences * max(0.0, 1 - expected_by_chance / max(between, 1e-300))
    variance = weight @ ((values - mean[y]) * observed) ** 2 / total
    return mean, np.maximum(variance, 1e-3)


def _leading_loadings(standardised: np.ndarray) -> np.ndarray:
    """Principal axes times the root of their variance beyond that of pure noise, shape (n_columns, n_factors)."""
    n_rows, n_columns = standardised.shape
    n_factors = max(1, min(MOST_FACTORS, n_rows // ROWS_PER_FACTOR, n_columns - 1))
    _, singular, axes = randomized_svd(standardised, n_factors, n_iter=2, random_state=0)
    unexplained_share = max(1 - (singular**2).sum() / n_columns, 0)
    noise_level = unexplained_share * (1 + np.sqrt(n_columns / n_rows)) ** 2
    return axes.T * np.sqrt(np.maximum(singular**2 - noise_level, 0))
