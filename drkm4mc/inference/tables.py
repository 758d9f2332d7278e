"""A table of coefficients, from their estimates and variances."""

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

COLUMNS = ["estimate", "standard_error", "low", "high", "p"]


def coefficient_table(
    names: pd.Index | list[str],
    estimate: np.ndarray,
    variance: np.ndarray,
    degrees_of_freedom: np.ndarray,
    level: float,
) -> pd.DataFrame:
    """Wald intervals and two-sided p-values, from Student's distribution."""
    standard_error = np.sqrt(variance)
    degrees_of_freedom = np.minimum(degrees_of_freedom, 1e12)
    half_width = stdtrit(degrees_of_freedom, (1 + level) / 2) * standard_error
    p = 2 * stdtr(degrees_of_freedom, -np.abs(estimate) / np.maximum(standard_error, 1e-300))
    figures = np.column_stack([estimate, standard_error, estimate - half_width, estimate + half_width, p])
    return pd.DataFrame(figures, pd.Index(names, name="term"), COLUMNS)
