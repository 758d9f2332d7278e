"""Turning a user's table into numbers, the same way at fit and at predict."""

import math
import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from drkm4mc.constants import CELL_BY_CELL
from drkm4mc.tables.columns import find_levels, read_numbers
from drkm4mc.tables.frames import TableLike, as_frame, has_named_columns
from drkm4mc.tables.levels import match_levels, spelling

MAX_ROWS = 20_000_000
MAX_COLUMNS = 20_000  # counting one for each level of a category


@dataclass(frozen=True)
class Schema:
    """The columns seen at fit: their names, and their levels or None for numbers.

    A category becomes one 0/1 column for each level, or a single one if it has at most two levels.
    `named` is whether the user named the columns, rather than their being numbered. `ordered` names the
    categories whose levels are in a meaningful order.
    """

    names: list[str]
    levels: list[list[str] | None]
    named: bool
    ordered: tuple[str, ...] = ()

    @classmethod
    def infer(cls, frame: pd.DataFrame) -> Self:
        if len(frame) > MAX_ROWS:
            raise ValueError(f"X has {len(frame):,} rows; the limit is {MAX_ROWS:,}. Train on a sample.")
        if frame.shape[1] > MAX_COLUMNS:
            raise ValueError(f"X has {frame.shape[1]:,} columns; the limit is {MAX_COLUMNS:,}. Select fewer.")
        schema = cls(
            names=[str(name) for name in frame.columns],
            levels=[find_levels(column) for _, column in frame.items()],
            named=has_named_columns(frame),
            ordered=tuple(str(name) for name, dtype in frame.dtypes.items() if getattr(dtype, "ordered", False)),
        )
        if schema.width > MAX_COLUMNS:
            raise ValueError(
                f"X has {schema.width:,} columns, counting one for each level of a category; the "
                f"limit is {MAX_COLUMNS:,}. Merge levels or drop columns."
            )
        return schema

    @cached_property
    def spans(self) -> list[slice]:
        """Where each column lies in the encoded array."""
        widths = [len(levels) if levels and len(levels) > 2 else 1 for levels in self.levels]
        stops = np.cumsum(widths).tolist()
        return [slice(stop - width, stop) for width, stop in zip(widths, stops, strict=True)]

    @property
    def width(self) -> int:
        return self.spans[-1].stop

    @cached_property
    def categories(self) -> tuple[slice, ...]:
        """The spans of the categorical columns."""
        return tuple(span for span, levels in zip(self.spans, self.levels, strict=True) if levels)

    @cached_property
    def ordered_spans(self) -> tuple[slice, ...]:
        """The spans of the ordered categories that have more than two levels."""
        columns = zip(self.names, self.spans, strict=True)
        return tuple(span for name, span in columns if name in self.ordered and span.stop - span.start > 1)

    @cached_property
    def column_of(self) -> np.ndarray:
        """The user's column that each encoded one came from, shape (width,)."""
        return np.repeat(np.arange(len(self.spans)), [span.stop - span.start for span in self.spans])

    @property
    def numeric_columns(self) -> dict[str, int]:
        """Each numeric column's place in the encoded array."""
        columns = zip(self.names, self.spans, self.levels, strict=True)
        return {name: span.start for name, span, levels in columns if not levels}

    @property
    def encoded_names(self) -> list[str]:
        names = []
        for name, levels in zip(self.names, self.levels, strict=True):
            if not levels:
                names.append(name)
            else:
                shown = levels if len(levels) > 2 else levels[-1:]
                names += [f"{name}={level}" for level in shown]
        return names

    def read(self, X: TableLike) -> np.ndarray:
        """New rows, encoded as at fit: shape (n_rows, width). Named columns may come in any order."""
        frame = self.align(X)
        encoded = self._encode_cell_by_cell(frame) if frame.size <= CELL_BY_CELL else None
        return self.encode(frame) if encoded is None else encoded

    @cached_property
    def _cells_of_level(self) -> list[dict[str, list[float]] | None]:
        """For each category, the indicators of each level."""
        tables: list[dict[str, list[float]] | None] = []
        for levels, span in zip(self.levels, self.spans, strict=True):
            indicators = np.eye(max(2, len(levels or [])))[:, span.start - span.stop :].tolist()
            tables.append(dict(zip(levels, indicators, strict=False)) if levels else None)
        return tables

    def _encode_cell_by_cell(self, frame: pd.DataFrame) -> np.ndarray | None:
        """A few rows, sparing pandas' cost for each column. None if any cell needs the care of `encode`."""
        cells: list[float] = []
        for row in frame.to_numpy(dtype=object).tolist():
            for cell, known, span in zip(row, self._cells_of_level, self.spans, strict=True):
                if cell is None or cell is pd.NA or (type(cell) is float and math.isnan(cell)):
                    cells += [math.nan] * (span.stop - span.start)
                elif known is None and type(cell) in (float, int) and abs(cell) < 1e300:
                    cells.append(cell)
                elif known is not None and spelling(cell) in known:
                    cells += known[spelling(cell)]
                else:
                    return None
        return np.array(cells, float).reshape(len(frame), self.width)

    def align(self, X: TableLike) -> pd.DataFrame:
        """A new table with its columns in the order of the fit's."""
        frame = as_frame(X)
        given = [str(name) for name in frame.columns.tolist()]
        if given == self.names:
            return frame
        if isinstance(X, pd.DataFrame) and sorted(given) == sorted(self.names):
            return frame.iloc[:, pd.Index(given).get_indexer(self.names)]
        if self.named and has_named_columns(frame):
            unseen = sorted(set(given) - set(self.names))
            absent = sorted(set(self.names) - set(given))
            raise ValueError(
                f"X must have the columns of the fit. Columns unseen at fit time: {unseen[:10]}. "
                f"Columns now missing: {absent[:10]}. Drop the former, and add the latter as NaN if they are unknown."
            )
        if len(given) != len(self.names):
            raise ValueError(
                f"X has {len(given)} features, but drkm4mc is expecting {len(self.names)} features as input."
            )
        if self.named or has_named_columns(frame):
            warnings.warn(
                "Only one of X and the training table has column names, so the columns are matched by position.",
                stacklevel=2,
            )
        return frame

    def encode(self, frame: pd.DataFrame) -> np.ndarray:
        """A float array of shape (n_rows, width), with NaN for gaps. A level not seen at fit is a gap."""
        if not self.categories and all(dtype == np.float64 for dtype in frame.dtypes):
            encoded = np.array(frame.to_numpy(), order="C")  # many times faster than column by column
            if not np.isinf(encoded).any():
                return encoded
        encoded = np.empty((len(frame), self.width))
        for (_, column), levels, span in zip(frame.items(), self.levels, self.spans, strict=True):
            if levels is None:
                encoded[:, span.start] = read_numbers(column)
                continue
            place = match_levels(column, levels)
            indicated = np.arange(len(levels)) if len(levels) > 2 else 1
            encoded[:, span] = place[:, None] == indicated
            encoded[place < 0, span] = np.nan
        return encoded

    def level_numbers(self, X: np.ndarray, column: int) -> np.ndarray:
        """Each encoded row's level of one category, or -1 for a gap. Shape (n_rows,)."""
        cells = X[:, self.spans[column]]
        number = cells.argmax(axis=1) if cells.shape[1] > 1 else cells[:, 0] > 0.5
        return np.where(np.isnan(cells[:, 0]), -1, np.minimum(number, len(self.levels[column] or ()) - 1))

    def decode(self, X: np.ndarray) -> pd.DataFrame:
        """Encoded rows as a table again, with categories as pandas categoricals."""
        columns = {}
        for column, (name, levels, span) in enumerate(zip(self.names, self.levels, self.spans, strict=True)):
            if levels:
                columns[name] = pd.Categorical.from_codes(self.level_numbers(X, column), levels, name in self.ordered)
            else:
                columns[name] = X[:, span.start]
        return pd.DataFrame(columns)
