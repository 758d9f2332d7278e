"""Putting gaps into a complete table."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.optimize import brentq
from scipy.special import expit

from drkm4mc.options import check_choice, check_fraction, make_rng
from drkm4mc.outcomes.classes import Classes
from drkm4mc.outcomes.labelled import check_labels
from drkm4mc.outcomes.one_vs_rest import signs
from drkm4mc.tables.alignment import check_same_order
from drkm4mc.tables.columns import Levels, find_levels
from drkm4mc.tables.frames import as_frame
from drkm4mc.tables.problems import Problem, TableError
from drkm4mc.tables.scaling import Scaling
from drkm4mc.tables.schema import Schema

MECHANISMS = ("mcar", "mar", "mnar")


def probabilities_with_mean(score: np.ndarray, rate: float) -> np.ndarray:
    """expit(α + score), with α such that the mean is `rate`."""
    if rate in (0, 1):
        return np.full(score.shape, float(rate))
    bound = np.abs(score).max() + 50  # at α = ±bound, every chance is 0 or 1 to rounding
    alpha = brentq(lambda alpha: expit(alpha + score).mean() - rate, -bound, bound)
    return expit(score + alpha)


def make_gaps(
    X: ArrayLike | pd.DataFrame,
    columns: Sequence[Hashable],
    rate: float = 0.3,
    mechanism: str = "mcar",
    *,
    y: ArrayLike | None = None,
    drivers: Sequence[Hashable] | None = None,
    strength: float = 2.0,
    together: bool = True,
    random_state: int | Sequence[int] | np.random.Generator | None = None,
) -> np.ndarray | pd.DataFrame:
    """A copy of a complete table with NaN in some cells of `columns`.

    logit P(missing) = α + strength · u, where α gives the expected `rate` and `mechanism` sets u.

    Parameters
    ----------
    X : array-like or DataFrame of shape (n_rows, n_columns)
        A table without gaps.
    columns : list of names or positions
        The columns that get gaps.
    rate : float, default=0.3
        The expected share of gaps in each of those columns, from 0 to 1.
    mechanism : {"mcar", "mar", "mnar"}, default="mcar"
        Missing completely at random: u is 0. At random: u is the standardised sum of the `drivers`.
        Not at random: u is the standardised sum of the values that go missing.
    y : array-like of shape (n_rows,), default=None
        Labels, to make the gaps depend on them: u changes sign between neighbouring classes, and under
        "mcar" it is that sign.
    drivers : list of names or positions, default=None
        For "mar". By default, all the columns that stay complete.
    strength : float, default=2.0
        The change in the log odds of a gap for each unit of u.
    together : bool, default=True
        Whether the columns go missing as one block, or each by its own draw.
    random_state : int, sequence of int, numpy Generator or None, default=None
        Seeds the choice of cells.

    Returns
    -------
    ndarray or DataFrame of shape (n_rows, n_columns)
        A DataFrame if `X` is one.

    Examples
    --------
    >>> import drkm4mc as km
    >>> X, y = km.load_liver()
    >>> with_gaps = km.make_gaps(X, ["mcv", "drinks"], rate=0.4, mechanism="mar", random_state=0)
    >>> with_gaps.columns[with_gaps.isna().any()].tolist()
    ['mcv', 'drinks']
    """
    check_choice("mechanism", mechanism, MECHANISMS)
    rate = check_fraction("rate", rate)
    rng = make_rng(random_state)
    frame = as_frame(X)
    targets = _positions(frame, columns)
    Z = _standardised(frame)
    causes = _driver_positions(frame, drivers, targets)
    if mechanism == "mar" and (not causes or set(causes) & set(targets)):
        raise ValueError("'mar' needs drivers that stay complete. Keep at least one column out of `columns`.")
    check_same_order(X=X, y=y)
    label_sign = None if y is None else _alternating_signs(y, len(Z))

    blocks = [targets] if together else [[j] for j in targets]
    gaps = np.zeros(Z.shape, bool)
    for block in blocks:
        if mechanism == "mcar":
            score = np.zeros(len(Z)) if label_sign is None else label_sign
        elif mechanism == "mar":
            score = _signed_sum(Z[:, causes], label_sign)
        else:
            score = _signed_sum(Z[:, block], label_sign)
        is_missing = rng.random(len(Z)) < probabilities_with_mean(strength * score, rate)
        gaps[:, block] = is_missing[:, None]

    nullable_types = dict.fromkeys(frame.select_dtypes(bool), "boolean")  # plain bool cannot hold a gap
    result = frame.astype(nullable_types).mask(gaps)
    return result if isinstance(X, pd.DataFrame) else result.to_numpy()


def _positions(frame: pd.DataFrame, columns: Sequence[Hashable]) -> list[int]:
    """Positions of columns given by name or by position. A lone column need not be in a list."""
    if np.asarray(columns).ndim == 0:
        columns = [columns]
    positions = []
    for column in columns:
        if column in frame.columns:
            positions.append(frame.columns.get_loc(column))
        elif column in range(frame.shape[1]):
            positions.append(column)
        else:
            raise ValueError(f"There is no column {column!r}. The columns are {list(frame.columns)}.")
    return positions


def _driver_positions(frame: pd.DataFrame, drivers: Sequence[Hashable] | None, targets: list[int]) -> list[int]:
    if drivers is None:
        return [j for j in range(frame.shape[1]) if j not in targets]
    return _positions(frame, drivers)


def _standardised(frame: pd.DataFrame) -> np.ndarray:
    """The table as standardised numbers, shape (n_rows, n_columns). A category is its first encoded column."""
    if frame.isna().any(axis=None):
        raise ValueError("X already has gaps. make_gaps needs a complete table.")
    kinds = [find_levels(column) for _, column in frame.items()]
    if problems := [kind for kind in kinds if isinstance(kind, Problem)]:
        raise TableError(problems)
    names = [str(name) for name in frame]
    levels = [kind.levels if isinstance(kind, Levels) else None for kind in kinds]
    pooled = tuple(name for name, kind in zip(names, kinds, strict=True) if isinstance(kind, Levels) and kind.pooled)
    schema = Schema(names, levels, named=True, pooled=pooled)
    encoded = schema.encode(frame)
    scaling = Scaling.fit(encoded)
    first_columns = [span.start for span in schema.spans]
    return scaling(encoded)[:, first_columns]


def _alternating_signs(y: ArrayLike, n_rows: int) -> np.ndarray:
    """-1 for rows of the first class, +1 for the second, -1 for the third and so on, shape (n_rows,)."""
    _, class_numbers = Classes.find(check_labels(y, n_rows))
    return signs(class_numbers % 2, n_classes=2)[0]


def _signed_sum(Z: np.ndarray, label_sign: np.ndarray | None) -> np.ndarray:
    """The row sums of Z at unit variance, times the labels' signs if there are any, shape (n_rows,)."""
    total = Z.sum(axis=1)
    score = total / (total.std() or 1)
    return score if label_sign is None else score * label_sign
