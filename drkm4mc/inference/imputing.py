"""`impute`: completed tables whose draws are proper in Rubin's sense."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from drkm4mc.advice import TableWarning
from drkm4mc.inference.assumptions import check_outcome_is_known
from drkm4mc.inference.heaps import find_heaps, in_two_parts
from drkm4mc.missing.imputation.drawing import draw_given
from drkm4mc.missing.imputation.imputers import Imputer, check_imputer, fit_imputer
from drkm4mc.missing.subjects import Subjects
from drkm4mc.missing.weighting.nuisance import rows_for_models
from drkm4mc.options import ImputerName, OutcomeOption, Seed, check_budget, check_count, random_streams
from drkm4mc.outcomes.kinds import choose_kind
from drkm4mc.outcomes.labelled import LabelledRows, read_labelled
from drkm4mc.parallel import single_threaded_blas
from drkm4mc.tables.cleaning import listed_columns
from drkm4mc.tables.frames import TableLike, as_frame
from drkm4mc.tables.handful import HANDFUL
from drkm4mc.tables.problems import TableError
from drkm4mc.tables.weights import SampleWeight, survey_weights, weight_values

MEMORY = 8e9


def impute(
    X: TableLike,
    y: ArrayLike | None = None,
    m: int = 20,
    *,
    outcome: OutcomeOption = "auto",
    groups: ArrayLike | None = None,
    sample_weight: SampleWeight = None,
    imputer: ImputerName | Imputer = "mixed",
    random_state: Seed = None,
) -> list[pd.DataFrame]:
    """Multiple imputation: `m` completed copies of X, for any analysis whose results `pool` then combines.

    Each is drawn from an imputer that is fitted to a Bayesian bootstrap of the rows, so the copies differ by what is
    not known of the imputer too. Unlike `regress`, this is right only if the imputer is.

    Parameters
    ----------
    X : array-like or DataFrame of shape (n_rows, n_columns)
        A complete column that cannot be a predictor, such as an identifier or a date, is passed through.
    y : array-like of shape (n_rows,), optional
        The outcome of the analysis, unless it is a column of X. Imputing without it biases every effect towards none.
    m : int, default=20
    outcome, groups, imputer
        As in `dr`. Groups are resampled whole.
    sample_weight : array-like of shape (n_rows,), optional
        Positive survey weights.
    random_state : int, Generator or RandomState, optional

    Returns
    -------
    list of DataFrame
        With the names, types and index of X, and its observed cells untouched. Whole numbers stay whole.

    Examples
    --------
    >>> import drkm4mc as km
    >>> X, y = km.load_vertebral()
    >>> tables = km.impute(km.make_gaps(X, ["pelvic_radius"], random_state=0), y, m=5, random_state=0)
    >>> len(tables), bool(tables[0].notna().all(axis=None))
    (5, True)
    """
    check_imputer(imputer)
    given = X if isinstance(X, pd.DataFrame) else as_frame(X).infer_objects()
    check_budget("The completed tables", 8.0 * check_count("m", m) * given.size, MEMORY, "ask for fewer at a time")
    frame = as_frame(X)
    if not frame.isna().any(axis=None):
        return [given.copy() for _ in range(m)]
    check_outcome_is_known(y)
    names = list(map(str, frame.columns))
    heaps = find_heaps(frame)
    parts = in_two_parts(frame.set_axis(names, axis=1), heaps)
    rows = _read(parts, y, outcome, groups, sample_weight)
    subjects = Subjects.from_rows(rows)
    _check_columns(rows)
    incomplete = np.flatnonzero(~subjects.patterns.complete)

    def completed(rng: np.random.Generator) -> pd.DataFrame:
        resampled = replace(subjects, weight=subjects.weight * rng.exponential(size=len(subjects))[subjects.cluster])
        fitted = fit_imputer(imputer, rows_for_models(resampled, rng), int(rng.integers(2**31)))
        points = rows.X.copy()
        points[incomplete] = draw_given(
            fitted, points[incomplete], rows.outcome, rows.y[incomplete], 1, subjects.categories, rng
        )[:, 0]
        table = given.copy()
        for place, name in enumerate(names):
            if frame.iloc[:, place].hasnans and name in rows.schema.names:
                filled = _filled(given.iloc[:, place], rows, name, points, rng)
                if name in heaps:
                    is_in_heap = _filled(parts[heaps[name].indicator], rows, heaps[name].indicator, points, rng) == 1
                    filled = filled.mask(is_in_heap.to_numpy(), heaps[name].value)
                table.isetitem(place, filled)
        return table

    with single_threaded_blas():
        return list(map(completed, random_streams(random_state)[0].spawn(m)))


def _read(frame: pd.DataFrame, y: Any, outcome: OutcomeOption, groups: Any, sample_weight: Any) -> LabelledRows:
    """Every row once and in order. Without an outcome, all have the same."""
    weights = None if sample_weight is None else survey_weights(weight_values(sample_weight))
    kind: Any = "continuous" if y is None else _kind(y, outcome)
    labels = np.zeros(len(frame)) if y is None else y
    groups = np.arange(len(frame)) if groups is None and y is None else groups
    try:
        rows = read_labelled(frame, labels, weights, groups=groups, kind=kind)
    except TableError as error:
        unusable = error.unusable_columns
        if not unusable or frame[unusable].isna().any(axis=None):
            raise
        warnings.warn(
            f"Column {listed_columns(unusable)} is no predictor, and is passed through.", TableWarning, stacklevel=3
        )
        return _read(frame.drop(columns=unusable), y, outcome, groups, sample_weight)
    if len(rows.y) < len(frame):
        raise ValueError("Some sample weights are 0. Leave those rows out, or leave the weights out.")
    return rows


def _kind(y: Any, outcome: OutcomeOption) -> Any:
    """Whole numbers that might be counts or codes are as well imputed from when taken as a measurement."""
    try:
        return choose_kind(y, outcome)
    except ValueError:
        if outcome != "auto":
            raise
        return "continuous"


def _check_columns(rows: LabelledRows) -> None:
    schema = rows.schema
    for name, span in zip(schema.names, schema.spans, strict=True):
        n_observed = 0 if name in schema.unused else np.sum(~np.isnan(rows.X[:, span.start]))
        if n_observed < min(HANDFUL, len(rows.X)):
            raise ValueError(
                f"Column {name!r} has {n_observed} observed values, too few to impute it from. Leave it out."
            )
        if name in schema.level_means and n_observed < len(rows.X):
            raise ValueError(f"Column {name!r} has gaps, and too many levels to impute. Merge some, or leave it out.")


def _is_continuous(observed: np.ndarray) -> bool:
    return bool((observed % 1).any()) and len(np.unique(observed)) > len(observed) / 2


def _filled(given: pd.Series, rows: LabelledRows, name: str, points: np.ndarray, rng: np.random.Generator) -> pd.Series:
    """A cell in a column of mostly distinct fractions is its draw. Any other is copied from the nearest observed."""
    column = rows.schema.names.index(name)
    drawn = points[:, rows.schema.spans[column].start]
    is_gap = np.isnan(rows.X[:, rows.schema.spans[column].start])
    if rows.schema.levels[column]:
        drawn = rows.schema.level_numbers(points, column)
    elif given.dtype.kind == "f" and _is_continuous(drawn[~is_gap]):
        return given.mask(is_gap, drawn.astype(getattr(given.dtype, "numpy_dtype", given.dtype)))

    donors = rng.permutation(np.flatnonzero(~is_gap))
    donors = donors[np.argsort(drawn[donors], kind="stable")]
    values, first, counts = np.unique(drawn[donors], return_index=True, return_counts=True)
    nearest = np.searchsorted((values[:-1] + values[1:]) / 2, drawn[is_gap])
    source = np.arange(len(given))
    source[is_gap] = donors[first[nearest] + rng.integers(counts[nearest])]
    return given.iloc[source].set_axis(given.index)
