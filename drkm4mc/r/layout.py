"""Reading R's tables, whose columns go by position: X, V, the indicators, and the labels."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from drkm4mc.options import check_count
from drkm4mc.tables.frames import as_frame
from drkm4mc.tables.schema import Schema


@dataclass(frozen=True)
class Family:
    """The patterns of gaps that one pair of training and testing functions takes.

    Attributes
    ----------
    suffix : str
        What follows "trainingMisCov" in the function's name.
    indicators : tuple of str
        The names of the indicator columns.
    codes : tuple of tuple of int
        The valid indicator values. The first marks a complete row, and the last a row that lacks all of V.
    partial : tuple of tuple of int
        The columns of V that each code between those two lacks.
    v_columns : int or None
        The number of columns that V must have, or None for any.
    """

    suffix: str
    indicators: tuple[str, ...]
    codes: tuple[tuple[int, ...], ...]
    partial: tuple[tuple[int, ...], ...] = ()
    v_columns: int | None = None


BASE = Family(suffix="", indicators=("R",), codes=((1,), (0,)))
NESTED = Family(suffix="G", indicators=("R1", "R2"), codes=((1, 1), (1, 0), (0, 0)), partial=((1,),), v_columns=2)
GENERAL = Family(
    suffix="General",
    indicators=("R", "R1", "R2"),
    codes=((1, 1, 1), (0, 0, -1), (0, -1, 0), (0, -1, -1)),
    partial=((1, 2, 4, 5), (0, 3)),
    v_columns=6,
)


@dataclass(frozen=True)
class RTable:
    """One of R's tables, checked and split up.

    Attributes
    ----------
    family : Family
    px : int
        The number of columns of X.
    Z : ndarray of shape (n_rows, n_columns)
        (X, V) as given, cells marked missing included.
    pattern : ndarray of shape (n_rows,)
        Each row's place in the family's codes.
    Y : ndarray of shape (n_rows,)
    """

    family: Family
    px: int
    Z: np.ndarray
    pattern: np.ndarray
    Y: np.ndarray

    @property
    def complete(self) -> np.ndarray:
        """Whether each row is marked complete, shape (n_rows,)."""
        return self.pattern == 0

    @property
    def masks(self) -> np.ndarray:
        """The columns of Z that each pattern lacks, shape (n_patterns, n_columns)."""
        place_in_v = np.arange(self.Z.shape[1]) - self.px
        nothing = np.zeros(len(place_in_v), bool)
        parts_of_v = [np.isin(place_in_v, lacked) for lacked in self.family.partial]
        all_of_v = place_in_v >= 0
        return np.array([nothing, *parts_of_v, all_of_v])

    @property
    def observed(self) -> np.ndarray:
        """Z with NaN in the cells marked missing."""
        return np.where(self.masks[self.pattern], np.nan, self.Z)

    def indicator_columns(self) -> dict[str, np.ndarray]:
        """Each indicator by name, shape (n_rows,)."""
        codes = np.array(self.family.codes, float)[self.pattern]
        return dict(zip(self.family.indicators, codes.T, strict=True))


def as_in_r(columns: np.ndarray) -> np.ndarray:
    """A single column as a vector, which is how R hands it to a closure."""
    return columns[:, 0] if columns.shape[1] == 1 else columns


def read_table(data: ArrayLike, px: int, family: Family, training: bool, need_labels: bool = True) -> RTable:
    """Check a table and split it up. Rows and columns in messages count from 1, as in R.

    A training table has the column Y1 before Y, and it is not read.
    """
    px = check_count("px", px)
    _check_shape(data, px, family, training)
    values = _as_numbers(data, skip=-2 if training else None)
    n_columns = values.shape[1] - len(family.indicators) - 1
    pattern = _read_patterns(values[:, n_columns:-1], family)
    table = RTable(family, px, Z=values[:, :n_columns], pattern=pattern, Y=values[:, -1])
    _check_observed_cells(table)
    if need_labels:
        _check_labels(table.Y)
    return table


def _check_shape(data: ArrayLike, px: int, family: Family, training: bool) -> None:
    label_names = ["Y1", "Y"] if training else ["Y"]
    trailing_names = [*family.indicators, *label_names]
    width = np.shape(data)[-1] if np.ndim(data) else 0
    v_columns = width - px - len(trailing_names)
    v_fits = v_columns >= 1 and family.v_columns in (None, v_columns)
    if not v_fits or np.size(data) == 0:
        raise ValueError(
            f"The table has shape {np.shape(data)}. With px={px} it needs rows of {px} columns of X, "
            f"{family.v_columns or 'one or more'} of V, then {', '.join(trailing_names)}."
        )


def _as_numbers(data: np.ndarray | pd.DataFrame, skip: int | None) -> np.ndarray:
    """The table as floats, without the column at `skip`. A vector is one row."""
    if np.ndim(data) == 1:
        data = [list(data)]
    if isinstance(data, np.ndarray) and data.dtype.kind in "fiub" and not np.ma.isMaskedArray(data):
        return np.delete(data, [] if skip is None else skip, axis=1).astype(float, copy=False)
    if hasattr(data, "set_axis"):
        data = data.set_axis(range(data.shape[1]), axis=1)  # columns go by position, so their names may repeat
    frame = as_frame(data)
    if skip is not None:
        frame = frame.drop(columns=frame.columns[skip])
    return Schema([str(name) for name in frame], [None] * frame.shape[1], named=False).encode(frame)


def _read_patterns(indicators: np.ndarray, family: Family) -> np.ndarray:
    """Each row's place in the family's codes, from indicators of shape (n_rows, n_indicators)."""
    matches = (indicators[:, None, :] == np.array(family.codes)).all(axis=2)
    is_valid = matches.any(axis=1)
    if not is_valid.all():
        row = is_valid.argmin()
        valid_codes = ", ".join(str(code).replace(",)", ")") for code in family.codes)
        raise ValueError(
            f"Row {row + 1} has ({', '.join(family.indicators)}) = {tuple(indicators[row].tolist())}. "
            f"The valid codes are {valid_codes}."
        )
    return matches.argmax(axis=1)


def _check_observed_cells(table: RTable) -> None:
    unusable = ~np.isfinite(table.Z) & ~table.masks[table.pattern]
    if unusable.any():
        row, column = np.argwhere(unusable)[0] + 1
        raise ValueError(
            f"Row {row}, column {column} is missing or infinite, but the indicators mark it as observed. "
            "Correct the cell or the indicators; drkm4mc.dr() takes gaps in any column."
        )


def _check_labels(Y: np.ndarray) -> None:
    is_wrong = np.abs(Y) != 1
    if is_wrong.any():
        row = is_wrong.argmax()
        raise ValueError(f"Y, the last column, is {Y[row]} in row {row + 1}. Code the labels as -1 and 1.")
