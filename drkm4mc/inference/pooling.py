"""`pool`: Rubin's rules, with the degrees of freedom of Barnard and Rubin (1999)."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from drkm4mc.inference.tables import coefficient_table
from drkm4mc.options import check_fraction, check_positive

_FIELDS = [("estimate", "standard_error"), ("params", "bse"), ("params_", "standard_errors_")]
_LEAST_MISSING_SHARE = 1e-4  # as in R's mice


def pool(results: Iterable[Any], *, df: float | None = None, level: float = 0.95) -> pd.DataFrame:
    """Combine one analysis of each of the tables from `impute`.

    Parameters
    ----------
    results : list
        Fits of statsmodels, lifelines or `regress`; DataFrames with "estimate" and "standard_error" for each term; or
        pairs of estimates and their standard errors. A ratio must be on the log scale.
    df : float, optional
        The analysis's degrees of freedom on a table without gaps. By default it is the fits' `df_resid`, or infinite.
    level : float, default=0.95

    Returns
    -------
    DataFrame
        In the form of `Regression.table`. `attrs` has each term's "df", and "fmi", its fraction of missing information.

    Examples
    --------
    >>> import drkm4mc as km
    >>> km.pool([(1.0, 0.5), (1.2, 0.5), (1.4, 0.5)]).round(2).iloc[0, :2].tolist()
    [1.2, 0.55]
    """
    results = list(results)
    if len(results) < 2:
        raise ValueError(f"Pooling needs the analyses of at least two completed tables, not {len(results)}.")
    tables = list(map(_estimates_and_errors, results))
    terms = tables[0].index
    for number, table in enumerate(tables):
        if len(table) != len(terms) or not table.index.isin(terms).all():
            differing = table.index.symmetric_difference(terms).tolist()
            raise ValueError(
                f"The results 0 and {number} differ in the terms {differing}. Fit one model to every table."
            )
    estimates, errors = np.array([table.loc[terms] for table in tables]).transpose(2, 0, 1)
    if (is_wrong := ~(np.isfinite(estimates) & np.isfinite(errors) & (errors >= 0))).any():
        number, term = np.argwhere(is_wrong)[0]
        raise ValueError(
            f"The result {number} has no estimate or no standard error for {terms[term]!r}. Mend that fit."
        )

    m = len(tables)
    between = (1 + 1 / m) * estimates.var(axis=0, ddof=1)
    total = np.mean(errors**2, axis=0) + between
    missing_share = between / np.maximum(total, 1e-300)
    complete_df = getattr(results[0], "df_resid", np.inf) if df is None else df
    pooled_df = _degrees_of_freedom(np.maximum(missing_share, _LEAST_MISSING_SHARE), m, complete_df)
    pooled = coefficient_table(terms, estimates.mean(axis=0), total, pooled_df, check_fraction("level", level))
    missing_information = missing_share + 2 * (1 - missing_share) / (pooled_df + 3)
    pooled.attrs = {
        name: dict(zip(terms, own.tolist(), strict=True))
        for name, own in (("df", pooled_df), ("fmi", missing_information))
    }
    return pooled


def _degrees_of_freedom(missing_share: np.ndarray, m: int, complete_df: float) -> np.ndarray:
    large_sample = (m - 1) / missing_share**2
    if complete_df == np.inf:
        return large_sample
    observed = check_positive("df", complete_df) * (complete_df + 1) / (complete_df + 3) * (1 - missing_share)
    return large_sample * observed / (large_sample + observed)


def _estimates_and_errors(result: Any) -> pd.DataFrame:
    source = getattr(result, "table", result)
    for fields in _FIELDS:
        if all(hasattr(source, field) for field in fields):
            source = tuple(getattr(source, field) for field in fields)
            break
    if not isinstance(source, tuple) or len(source) != 2:
        raise ValueError(
            f"A {type(result).__name__} has no standard errors that pool can find. Give a pair of estimates and "
            "standard errors for each table, or a DataFrame with the columns estimate and standard_error."
        )
    estimates, errors = map(_by_term, source)
    if len(names := getattr(getattr(result, "model", None), "exog_names", ())) == len(estimates):
        estimates = estimates.set_axis(names)
    return pd.DataFrame({"estimate": estimates.to_numpy(float), "error": errors.to_numpy(float)}, estimates.index)


def _by_term(figures: Any) -> pd.Series:
    """A multinomial fit has a column of them for each class."""
    if isinstance(figures, pd.DataFrame):
        by_class = figures.T.stack()
        return pd.Series(by_class.to_numpy(), [f"{label}: {term}" for label, term in by_class.index])
    return figures if isinstance(figures, pd.Series) else pd.Series(np.ravel(figures))
