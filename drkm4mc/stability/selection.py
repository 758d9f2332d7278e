"""Two-stage selection over the LUM losses: first by error, then by stability."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from drkm4mc.estimators.classifiers import ESTIMATORS, GapClassifier
from drkm4mc.missing.weighting.methods import METHODS
from drkm4mc.options import check_choice, random_streams
from drkm4mc.stability.perturbation import Perturbation, difference_interval, perturb


@dataclass(frozen=True)
class Selection:
    """The classifier that `select_stable` chose, and those that it compared.

    Attributes
    ----------
    lum_gamma : float
        The chosen LUM index.
    estimator : GapClassifier
        The classifier fitted with that index.
    table : DataFrame of shape (n_candidates, 6)
        By LUM index: the tuned `lam`; `cv_error`; `excess_low` and `excess_high`, the interval for the
        error's excess over the least; the instability `dbi`; and whether the first stage `kept` it.
    candidates : dict of float to Perturbation
        Each index's classifier and its refits.
    """

    lum_gamma: float
    estimator: GapClassifier
    table: pd.DataFrame
    candidates: dict[float, Perturbation]


def select_stable(
    X: ArrayLike | pd.DataFrame,
    y: ArrayLike,
    lum_gammas: Sequence[float] = (0, 0.2, 0.4, 0.6, 0.8, 1),
    *,
    groups: ArrayLike | None = None,
    method: str = "dr",
    alpha: float = 0.1,
    n_perturbations: int = 100,
    random_state: int | Sequence[int] | np.random.Generator | np.random.RandomState | None = None,
    **options: Any,
) -> Selection:
    """Among linear LUM classifiers whose error is not significantly above the least, take the most stable.

    Parameters
    ----------
    X : array-like or DataFrame of shape (n_rows, n_columns)
        The covariates, with NaN for gaps.
    y : array-like of shape (n_rows,)
        Labels of two classes.
    lum_gammas : sequence of float, default=(0, 0.2, 0.4, 0.6, 0.8, 1)
        The indices of the large-margin unified machine (LUM) losses to compare, each from 0 to 1.
    groups : array-like of shape (n_rows,), optional
        Rows of one group share a fold and a random weight.
    method : {"dr", "wcc", "cc"}, default="dr"
        How gaps are handled. The three agree on complete data.
    alpha : float, default=0.1
        A candidate is dropped if the 1 - alpha interval for its excess error lies above zero.
    n_perturbations : int, default=100
        Refits of each candidate under random subject weights.
    random_state : int, sequence of int, numpy Generator, RandomState or None, default=None
        Seeds the folds, imputations and weights, which all candidates share.
    **options
        Passed to the estimator. `min_propensity` is 0.1 for DR and WCC unless given, so that all candidates share one
        weighted sample.

    Returns
    -------
    Selection
        The chosen index, its fitted estimator, and a table of the candidates.

    References
    ----------
    Sun, Cheng and Liu, arXiv:1701.05672, and its supplement.

    Examples
    --------
    >>> import drkm4mc as km
    >>> data = km.gen_data(model=2, n=100, random_state=0)
    >>> selection = km.stability.select_stable(data.X, data.y, [0, 0.5], n_perturbations=10, random_state=0)
    >>> selection.table.columns.tolist()
    ['lam', 'cv_error', 'excess_low', 'excess_high', 'dbi', 'kept']
    >>> selection.estimator.predict(data.X_full).shape
    (100,)
    """
    check_choice("method", method, ESTIMATORS)
    if len(lum_gammas) == 0:
        raise ValueError("lum_gammas is empty. Give at least one value from 0 to 1.")
    seed = int(random_streams(random_state)[0].integers(2**31))
    if METHODS[method].uses_propensity:
        options = {"min_propensity": 0.1, **options}

    candidates = {}
    for gamma in lum_gammas:
        estimator = ESTIMATORS[method](kernel="linear", loss="lum", lum_gamma=gamma, **options)
        candidates[float(gamma)] = perturb(estimator, X, y, n_perturbations, seed, groups=groups)

    table = _compare(candidates, alpha)
    table["kept"] = table["excess_low"] <= 0
    chosen = float(table.loc[table["kept"], "dbi"].idxmin())
    return Selection(chosen, candidates[chosen].estimator, table, candidates)


def _compare(candidates: dict[float, Perturbation], alpha: float) -> pd.DataFrame:
    """A row for each candidate, with an interval for its error's excess over the least."""
    most_accurate = min(candidates.values(), key=lambda candidate: candidate.cv_error)
    rows = []
    for candidate in candidates.values():
        low, high = difference_interval(most_accurate, candidate, alpha)
        rows.append(
            {
                "lam": candidate.estimator.lam_,
                "cv_error": candidate.cv_error,
                "excess_low": low,
                "excess_high": high,
                "dbi": candidate.dbi,
            }
        )
    return pd.DataFrame(rows, index=pd.Index(candidates, name="lum_gamma"))
