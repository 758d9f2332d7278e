"""The few points through which a kernel matrix is approximated (Nyström's method)."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack


def choose_landmarks(
    kernel_among: Callable[[np.ndarray], np.ndarray], weight: np.ndarray, rank: int, tol: float
) -> tuple[np.ndarray, np.ndarray]:
    """At most `rank` point numbers, and the matrix that turns kernel values at them into features.

    Candidates are spaced evenly through the cumulative weight. A pivoted Cholesky factorisation drops
    those that the rest span to within `tol`, which on few columns is most of them.
    """
    chosen = np.arange(len(weight))
    if len(weight) > rank:
        total = np.cumsum(weight)
        chosen = np.unique(np.searchsorted(total, (np.arange(rank) + 0.5) / rank * total[-1]))
    factor, order, kept, _ = lapack.dpstrf(kernel_among(chosen), tol=tol, lower=True)
    return chosen[order[:kept] - 1], lapack.dtrtri(np.tril(factor[:kept, :kept]), lower=True)[0].T
