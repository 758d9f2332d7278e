"""Conditioning normal distributions on the observed part of each row."""

from dataclasses import dataclass

import numpy as np
from numba import njit
from scipy.special import ndtri, softmax

from drkm4mc.missing.scaling import Scaling


@njit(cache=True, nogil=True, error_model="numpy")
def _condition(
    Z: np.ndarray, mean: np.ndarray, precision: np.ndarray, noise: np.ndarray, weight: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    n, p = Z.shape
    out, log_root = np.empty((n, noise.shape[1], p)), np.zeros(n)
    gaps, previous = np.empty(p, np.int64), np.empty(p, np.int64)
    root, shift, centred, spread = np.zeros((p, p)), np.empty(p), np.empty(p), np.zeros((p, p))
    cell, last_count = 0, -1
    for i in range(n):
        k, same = 0, True
        for j in range(p):
            centred[j] = 0.0 if np.isnan(Z[i, j]) else Z[i, j] - mean[j]
            if np.isnan(Z[i, j]):
                gaps[k], same = j, same and previous[k] == j
                k += 1
        if not same or k != last_count:
            # root is the inverse of the Cholesky factor of the precision among the missing columns, so
            # their conditional covariance is rootᵀ root. Each row is found from the rows before it.
            for a in range(k):
                previous[a], rest = gaps[a], precision[gaps[a], gaps[a]]
                for b in range(a):
                    shift[b] = 0.0
                    for c in range(b + 1):
                        shift[b] += root[b, c] * precision[gaps[a], gaps[c]]
                    rest -= shift[b] ** 2
                root[a, a] = 1 / np.sqrt(max(rest, 1e-12 * precision[gaps[a], gaps[a]]))
                for c in range(a):
                    root[a, c] = 0.0
                    for b in range(c, a):
                        root[a, c] -= root[a, a] * shift[b] * root[b, c]
            last_count = k
        shift[:k] = 0.0
        for a in range(k):
            log_root[i] += np.log(root[a, a])
            pull = 0.0
            for j in range(p):
                pull -= precision[gaps[a], j] * centred[j]
            for b in range(a, k):
                shift[b] += root[b, a] * pull
        for draw in range(noise.shape[1]):
            for j in range(p):
                out[i, draw, j] = Z[i, j]
            for a in range(k):
                value = mean[gaps[a]]
                for b in range(a, k):
                    value += root[b, a] * (shift[b] + noise[cell + b, draw])
                out[i, draw, gaps[a]] = value
        if len(weight):
            for b in range(k):
                for a in range(b + 1):
                    for c in range(b + 1):
                        spread[gaps[a], gaps[c]] += weight[i] * root[b, a] * root[b, c]
        cell += k
    return out, log_root, spread


def draws(Z: np.ndarray, mean: np.ndarray, precision: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Completed rows, by row and draw. `noise` has a row of standard normals for each gap, in reading order."""
    return _condition(np.ascontiguousarray(Z), mean, precision, np.ascontiguousarray(noise), np.empty(0))[0]


def expectations(
    Z: np.ndarray, mean: np.ndarray, precision: np.ndarray, weight: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rows with conditional means filled in, half the log determinant of each row's conditional covariance,
    and the weighted sum of those covariances."""
    noise, weight = np.zeros((np.isnan(Z).sum(), 1)), np.empty(0) if weight is None else weight
    filled, log_root, spread = _condition(np.ascontiguousarray(Z), mean, precision, noise, weight)
    return filled[:, 0], log_root, spread


def stratified_noise(cells: int, m: int, rng: np.random.Generator) -> np.ndarray:
    """Standard normals, each row with one from each of m equally likely ranges: few draws then go further."""
    strata = rng.permuted(np.broadcast_to(np.arange(m), (cells, m)), axis=1)
    return ndtri(np.clip((strata + rng.random((cells, m))) / m, 1e-16, 1 - 1e-16))


@dataclass(frozen=True)
class ClassNormals:
    """A normal distribution of the standardised columns for each class, and the classes' shares."""

    scaling: Scaling
    prior: np.ndarray
    mean: np.ndarray
    precision: np.ndarray

    def complete(self, X: np.ndarray, label: int | np.integer, noise: np.ndarray) -> np.ndarray:
        """Draws for rows taken to be of one class. Observed cells are returned exactly as given."""
        drawn = self.scaling.undo(draws(self.scaling(X), self.mean[label], self.precision[label], noise))
        return np.where(np.isnan(X)[:, None], drawn, X[:, None])

    def draw(self, X: np.ndarray, y: np.ndarray, m: int, rng: np.random.Generator) -> np.ndarray:
        rows = np.nonzero(np.isnan(X))[0]
        noise, out = stratified_noise(len(rows), m, rng), np.empty((len(X), m, X.shape[1]))
        for label in np.unique(y):
            out[y == label] = self.complete(X[y == label], label, noise[y[rows] == label])
        return out

    def posterior(self, X: np.ndarray) -> np.ndarray:
        """Each class's probability given a row's observed columns."""
        Z, logs = self.scaling(X), np.empty((len(X), len(self.prior)))
        for label, (mean, precision) in enumerate(zip(self.mean, self.precision, strict=True)):
            filled, log_root, _ = expectations(Z, mean, precision)
            centred = np.clip(filled - mean, -1e100, 1e100)
            distance = np.einsum("ij,ij->i", centred @ precision, centred)
            logs[:, label] = log_root + (np.linalg.slogdet(precision)[1] - distance) / 2
        return softmax(logs + np.log(np.maximum(self.prior, 1e-300)), axis=1)
