"""What the formats that store types share: gaps and row names. Nothing here guesses at a type."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from drkm4mc.files.request import Request, TableFile
from drkm4mc.files.text import cells
from drkm4mc.files.typed.labels import read_labels, with_labels
from drkm4mc.value_labels import VALUE_LABELS, Labels, ValueLabels


@dataclass(frozen=True)
class Stored:
    """A column as its file holds it, with any labels for its values."""

    values: pd.Series
    labels: Mapping[Any, str] = field(default_factory=dict)
    ordered: bool = False


def _gaps_among(values: Sequence[Any], words: list[str], codes: list[float]) -> list[Any]:
    text = [value for value in values if isinstance(value, str)]
    trimmed = [value.strip() for value in text]
    is_code = cells.spells_code(pa.array(trimmed, pa.string()), codes)
    gaps = [value for value, word, code in zip(text, trimmed, is_code, strict=True) if code or word in ("", *words)]
    return gaps + [value for value in values if not isinstance(value, str | bool) and value in codes]


def _emptied(column: pd.Series, words: list[str], codes: list[float]) -> pd.Series:
    """The column with gaps for blank text, and for these words and codes."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        gaps = _gaps_among(column.cat.categories.tolist(), words, codes)
        kept = [level for level in column.cat.categories if level not in gaps]
        return column.cat.set_categories(kept) if gaps else column
    if column.dtype.kind == "O":
        return column.mask(column.isin(_gaps_among(column.dropna().unique().tolist(), words, codes)))
    if column.dtype.kind == "f":
        with np.errstate(over="ignore"):
            stored_codes = np.array(codes).astype(column.dtype)  # -99.9 is another number in single precision
        infinite = [sign * np.inf for sign, word in ((1, "Inf"), (-1, "-Inf")) if word in words]
        return column.mask(column.isin([*stored_codes, *infinite])) if codes or infinite else column
    if column.dtype.kind in "iu" and (is_code := column.isin(codes)).any():
        return column.convert_dtypes().mask(is_code)
    return column


def _finished(request: Request, name: str, stored: Stored, labels: Labels | None) -> pd.Series:
    if name in request.verbatim:
        return _emptied(stored.values, [], [])
    column = _emptied(stored.values, request.reading.gap_words, request.reading.gap_codes)
    return with_labels(request, column.rename(name), labels, stored.ordered) if labels else column


def table(
    request: Request,
    names: Sequence[str],
    load: Callable[[int], Stored],
    n_rows: int,
    row_names: pd.Series | None = None,
) -> TableFile:
    """The table whose columns `load` gives by position. It is called only for those that are wanted."""
    if not n_rows or not names:
        raise ValueError(f"{request.path} holds no table of data: it has no rows. Check that it is the right file.")
    rows = pd.RangeIndex(1, n_rows + 1)
    unnamed = request.row_names(names, lambda j: _emptied(load(j).values, [], []))
    row_names = row_names if unnamed is None else unnamed
    columns, labels = {}, ValueLabels()
    for j, name in request.columns(names).items():
        stored = load(j)
        if stored.labels and name not in request.verbatim:
            labels[name] = read_labels(stored.labels, request.reading.keep_codes)
        columns[name] = _finished(request, name, stored, labels.get(name)).set_axis(rows)
    frame = pd.DataFrame(columns, rows, copy=False)
    frame.attrs = {VALUE_LABELS: labels} if labels else {}
    return TableFile(frame, None if row_names is None else row_names.set_axis(rows))
