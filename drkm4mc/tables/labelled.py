"""Checking the labels, weights and propensities that come with a table."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import column_or_1d
from sklearn.utils.validation import check_is_fitted, validate_data

from drkm4mc.missing.patterns import Subjects
from drkm4mc.tables.schema import Schema, as_frame, case_twins, match_levels

MAX_CLASSES = 50


def check_labels(y: Any, n: int) -> np.ndarray:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    index = y.index if isinstance(y, pd.Series) else None
    if np.ma.is_masked(y):
        y = y.astype(object).filled(np.nan)
    # In a list, NumPy would turn a NaN among words into the word 'nan'.
    absent = pd.isna(np.asarray(y, dtype=object if isinstance(y, list | tuple) else None)).ravel()
    if absent.any():
        row = absent.argmax() if index is None else index[absent.argmax()]
        raise ValueError(
            f"The label is missing (NaN) in {absent.sum()} rows, first in row {row}. Only features may have "
            "gaps: label those rows or remove them."
        )
    y = column_or_1d(np.asarray(y), warn=True)
    if len(y) != n:
        raise ValueError(f"X has {n} rows but y has {len(y)} labels. Give one label for each row.")
    return y


def find_classes(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, and each label's place among them."""
    try:
        classes, codes = np.unique(y, return_inverse=True)
    except TypeError as error:
        raise ValueError("The labels mix numbers and text. Write them all the same way.") from error
    if classes.dtype == object and not isinstance(classes[0], str):
        classes = np.array(classes.tolist())
    if classes.dtype.kind == "f" and not np.isfinite(classes).all():
        raise ValueError("A label is infinity. Correct it or remove its row.")
    if len(classes) < 2:
        raise ValueError(f"y holds one class only, {classes.tolist()[0]!r}. Supply rows of at least two classes.")
    if len(classes) > 2 and classes.dtype.kind == "f" and (classes % 1).any():
        raise ValueError("Unknown label type: y is continuous. A classifier needs classes: cut y into groups.")
    if len(classes) > MAX_CLASSES:
        raise ValueError(f"y holds {len(classes)} classes; the limit is {MAX_CLASSES}. Merge rare classes.")
    if twins := case_twins([str(label) for label in classes]):
        raise ValueError(f"The labels include both {twins[0]!r} and {twins[1]!r}. Spell each class one way.")
    return classes, codes


def _per_row(name: str, values: Any, n: int) -> np.ndarray:
    values = np.array(values, dtype=float)
    if values.shape != (n,):
        raise ValueError(f"{name} has shape {values.shape}, but X has {n} rows. Give one value for each row.")
    return values


def check_weights(sample_weight: Any, n: int) -> np.ndarray:
    if sample_weight is None:
        return np.ones(n)
    weight = _per_row("sample_weight", np.full(n, sample_weight) if np.isscalar(sample_weight) else sample_weight, n)
    if not (np.isfinite(weight) & (weight >= 0)).all():
        raise ValueError("sample_weight holds a negative, infinite or missing value. Give weights of 0 or more.")
    if not weight.any():
        raise ValueError("Every sample weight is zero. Give some rows a positive weight.")
    return weight


def check_known_propensity(propensity: np.ndarray, subjects: Subjects) -> None:
    wrong = ~((propensity >= 0) & (propensity <= 1)) | (subjects.patterns.complete & (propensity == 0))
    if wrong.any():
        raise ValueError(
            f"propensity is {propensity[wrong][0]} in row {wrong.argmax()}. Give each row's probability of "
            "being complete: from 0 to 1, and above 0 where the row is complete."
        )


def read_training(
    X: Any, y: Any, sample_weight: Any = None, propensity: Any = None, estimator: Any = None
) -> tuple[Subjects, Schema, np.ndarray, np.ndarray]:
    """The rows of positive weight, their columns, the classes, and which of the given rows those are."""
    frame = as_frame(X)
    if estimator is not None:
        validate_data(estimator, frame, skip_check_array=True)
    y, weight = check_labels(y, len(frame)), check_weights(sample_weight, len(frame))
    kept = weight > 0
    known = None if propensity is None else _per_row("propensity", propensity, len(frame))[kept]
    if not kept.all():
        frame, y, weight = frame[kept], y[kept], weight[kept]
    classes, codes = find_classes(y)
    schema = Schema.infer(frame)
    subjects = Subjects.of(schema.encode(frame), codes, len(classes), weight, known, schema.groups)
    if known is not None:
        check_known_propensity(known, subjects)
    return subjects, schema, classes, kept


def read_features(estimator: Any, X: Any) -> np.ndarray:
    """New rows, encoded as at fit. Named columns may come in any order."""
    check_is_fitted(estimator, "schema_")
    frame = as_frame(X)
    given, names = frame.columns.map(str), estimator.schema_.names
    if sorted(given) == sorted(names) and not given.equals(pd.Index(names)) and isinstance(X, pd.DataFrame):
        frame = frame.iloc[:, given.get_indexer(names)]
    validate_data(estimator, frame, skip_check_array=True, reset=False)
    return estimator.schema_.encode(frame)


def read_labelled(estimator: Any, X: Any, y: Any, sample_weight: Any = None, propensity: Any = None) -> Subjects:
    """New labelled rows, encoded as at fit."""
    encoded = read_features(estimator, X)
    y, weight = check_labels(y, len(encoded)), check_weights(sample_weight, len(encoded))
    codes = match_levels(pd.Series(y), estimator.classes_.tolist())
    if (codes < 0).any():
        raise ValueError(
            f"The label {y[codes < 0].tolist()[0]!r} is not one of the model's classes, {estimator.classes_.tolist()}."
        )
    kept = weight > 0
    known = None if propensity is None else _per_row("propensity", propensity, len(y))[kept]
    classes, groups = len(estimator.classes_), estimator.schema_.groups
    subjects = Subjects.of(encoded[kept], codes[kept], classes, weight[kept], known, groups)
    if known is not None:
        check_known_propensity(known, subjects)
    return subjects
