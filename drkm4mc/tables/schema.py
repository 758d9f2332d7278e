"""Turning a user's table into numbers, the same way at fit and at predict."""

import math
import warnings
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from drkm4mc.advice import TableWarning
from drkm4mc.tables.columns import read_numbers
from drkm4mc.tables.frames import TableLike, as_frame, has_named_columns
from drkm4mc.tables.level_means import LevelMeans
from drkm4mc.tables.levels import match_levels, spelling
from drkm4mc.tables.problems import Problem, TableError
from drkm4mc.tables.relabelling import relabelled

CELL_BY_CELL = 600  # a table of no more cells is encoded in plain Python


def encoded_spans(levels_by_column: list[list[str] | None]) -> list[slice]:
    widths = [len(levels) if levels and len(levels) > 2 else 1 for levels in levels_by_column]
    stops = np.cumsum(widths).tolist()
    return [slice(stop - width, stop) for width, stop in zip(widths, stops, strict=True)]


@dataclass(frozen=True)
class Schema:
    """The columns seen at fit: their names, and their levels or None for numbers.

    A category becomes one 0/1 column for each level, or a single one if it has at most two levels.

    Attributes
    ----------
    named : bool
        Whether the user named the columns, rather than their being numbered.
    ordered : tuple of str
        The categories whose levels are in a meaningful order.
    pooled : tuple of str
        The categories whose last level stands for all the others, new ones too.
    unused : tuple of str
        The columns that were never observed or only in a handful of rows, and any exposure. They are encoded as 0.
    na : tuple of str
        The user's codes for a gap.
    level_means : dict
        For each category that is read as a number, its levels' values.
    """

    names: list[str]
    levels: list[list[str] | None]
    named: bool
    ordered: tuple[str, ...] = ()
    pooled: tuple[str, ...] = ()
    unused: tuple[str, ...] = ()
    na: tuple[str, ...] = ()
    level_means: dict[str, LevelMeans] = field(default_factory=dict)

    @cached_property
    def spans(self) -> list[slice]:
        """Where each column lies in the encoded array."""
        return encoded_spans(self.levels)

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

    @cached_property
    def levels_by_name(self) -> dict[str, list[str]]:
        """Of the categories, and also of those that are read by their means."""
        by_means = {name: means.levels for name, means in self.level_means.items()}
        columns = zip(self.names, self.levels, strict=True)
        return {name: levels or by_means[name] for name, levels in columns if levels or name in by_means}

    @property
    def category_names(self) -> list[str]:
        return list(self.levels_by_name)

    @property
    def numeric_columns(self) -> dict[str, int]:
        """Each numeric column's place in the encoded array."""
        columns = zip(self.names, self.spans, self.levels, strict=True)
        return {name: span.start for name, span, levels in columns if not (levels or name in self.level_means)}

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
        encoded = self._encode_cell_by_cell(frame) if frame.size <= CELL_BY_CELL and self._is_literal else None
        return self.encode(frame) if encoded is None else encoded

    @property
    def _is_literal(self) -> bool:
        """Whether every numeric cell stands for itself."""
        return not (self.unused or self.na or self.level_means)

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
        """A new table with its columns in the order of the fit's, and any value labels used as they were then."""
        return relabelled(self._in_order(X), self.levels_by_name)

    def _in_order(self, X: TableLike) -> pd.DataFrame:
        frame = as_frame(X)
        given = [str(name) for name in frame.columns.tolist()]
        if given == self.names:
            return frame
        if (isinstance(X, pd.DataFrame) or has_named_columns(frame)) and sorted(given) == sorted(self.names):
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
        is_plain = self._is_literal and not self.categories
        if is_plain and all(dtype == np.float64 for dtype in frame.dtypes):
            encoded = np.array(frame.to_numpy(), order="C")  # many times faster than column by column
            if not np.isinf(encoded).any():
                return encoded
        encoded = np.zeros((len(frame), self.width))
        problems = []
        for (_, column), name, levels, span in zip(frame.items(), self.names, self.levels, self.spans, strict=True):
            if name in self.unused:
                continue
            if self.na:
                column = column.mask(self._is_code(column))
            if levels:
                place = self._match(column, name, levels)
                encoded[:, span] = place[:, None] == (np.arange(len(levels)) if len(levels) > 2 else 1)
                encoded[place < 0, span] = np.nan
            elif name in self.level_means:
                encoded[:, span.start] = self.level_means[name].encode(column)
            elif isinstance(values := read_numbers(column), Problem):
                problems.append(values)
            else:
                encoded[:, span.start] = values
        if problems:
            raise TableError(problems, at_fit=False)
        return encoded

    def _is_code(self, column: pd.Series) -> np.ndarray:
        if not pd.api.types.is_numeric_dtype(column) or pd.api.types.is_bool_dtype(column):
            return match_levels(column, self.na) >= 0
        return column.isin(pd.to_numeric(pd.Series(self.na), errors="coerce").dropna()).to_numpy(bool)

    def _match(self, column: pd.Series, name: str, levels: list[str]) -> np.ndarray:
        """Each cell's level, or -1."""
        place = match_levels(column, levels, unknown=len(levels))
        is_new = place == len(levels)
        if is_new.any() and name not in self.pooled:
            warnings.warn(
                f"{is_new.sum():,} cells of {name!r} hold a level not seen in training, or only in a handful of rows, "
                f"such as {column.iloc[is_new.argmax()]!r}. They count as missing.",
                TableWarning,
                stacklevel=2,
            )
        return np.where(is_new, len(levels) - 1 if name in self.pooled else -1, place)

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
            elif name in self.level_means:
                columns[name] = self.level_means[name].decode(X[:, span.start])
            else:
                columns[name] = np.full(len(X), np.nan) if name in self.unused else X[:, span.start]
        return pd.DataFrame(columns)
