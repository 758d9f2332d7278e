"""Cholesky factors and their inverses, in the precision of the matrix. A failure raises `LinAlgError`."""

import numpy as np
from scipy.linalg import cholesky, get_lapack_funcs


def lower_factor(matrix: np.ndarray) -> np.ndarray:
    """L, such that LLᵀ is this symmetric matrix, which may be overwritten."""
    return cholesky(matrix.T, lower=True, overwrite_a=True, check_finite=False)  # transposed, it needs no copy


def inverse_of_lower(factor: np.ndarray) -> np.ndarray:
    """The inverse of a lower triangular matrix, which may be overwritten. Solving for it would take thrice as long."""
    invert = get_lapack_funcs("trtri", (factor,))
    inverse, status = invert(factor, lower=True, overwrite_c=True)
    if status:
        raise np.linalg.LinAlgError(f"LAPACK could not invert a triangular matrix: its status is {status}.")
    return inverse
