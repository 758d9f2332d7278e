"""The few points through which a kernel matrix is approximated (Nyström's method)."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack

from drkm4mc.learners.numerics.factorising import inverse_of_lower


def choose_landmarks(
    kernel_among: Callable[[np.ndarray], np.ndarray], weight: np.ndarray, rank: int, tol: float
) -> tuple[np.ndarray, np.ndarray]:
    """Choose at most `rank` points, and find the matrix that turns kernel values at them into features.

    Candidates are spaced evenly through the cumulative weight. A pivoted Cholesky factorisation drops
    those that the rest span to within `tol`, which on few columns is most of them.

    Parameters
    ----------
    kernel_among : callable
        From point numbers to their kernel matrix.
    weight : ndarray of shape (n_points,)

    Returns
    -------
    landmarks : ndarray of shape (n_landmarks,)
        Point numbers.
    whiten : ndarray of shape (n_landmarks, n_landmarks)
    """
    candidates = np.arange(len(weight))
    if len(weight) > rank:
        cumulative = np.cumsum(weight)
        quantiles = (np.arange(rank) + 0.5) / rank * cumulative[-1]
        candidates = np.unique(np.searchsorted(cumulative, quantiles))
    factor, pivots, n_kept, status = lapack.dpstrf(kernel_among(candidates), tol=tol, lower=True)
    if status < 0 or n_kept == 0:  # a status of 1 only says that some were dropped
        raise np.linalg.LinAlgError(f"LAPACK found no landmark for the kernel: its status is {status}.")
    landmarks = candidates[pivots[:n_kept] - 1]  # LAPACK counts from 1
    return landmarks, inverse_of_lower(np.tril(factor[:n_kept, :n_kept])).T
