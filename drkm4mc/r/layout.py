"""Reading R's tables, whose columns go by position: X, V, the indicators, and the labels."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from drkm4mc.options import check_count
from drkm4mc.tables.schema import Schema, as_frame


@dataclass(frozen=True)
class Family:
    """`codes` are the valid indicator values, complete first. The last code lacks all of V, and
    `partial` lists the columns of V that each code between them lacks."""

    suffix: str
    indicators: tuple[str, ...]
    codes: tuple[tuple[int, ...], ...]
    partial: tuple[tuple[int, ...], ...] = ()
    v_columns: int | None = None


BASE = Family("", ("R",), ((1,), (0,)))
NESTED = Family("G", ("R1", "R2"), ((1, 1), (1, 0), (0, 0)), ((1,),), 2)
GENERAL = Family(
    "General", ("R", "R1", "R2"), ((1, 1, 1), (0, 0, -1), (0, -1, 0), (0, -1, -1)), ((1, 2, 4, 5), (0, 3)), 6
)


@dataclass(frozen=True)
class Table:
    """`Z` is (X, V) as given, cells marked missing included. `pattern` is a place in the family's codes."""

    family: Family
    px: int
    Z: np.ndarray
    pattern: np.ndarray
    Y: np.ndarray

    @property
    def complete(self) -> np.ndarray:
        return self.pattern == 0

    @property
    def masks(self) -> np.ndarray:
        """The columns of Z that each pattern lacks."""
        v = np.arange(self.Z.shape[1]) - self.px
        return np.array([np.zeros(len(v), bool), *(np.isin(v, lacks) for lacks in self.family.partial), v >= 0])

    @property
    def observed(self) -> np.ndarray:
        """Z with NaN in the cells marked missing."""
        return np.where(self.masks[self.pattern], np.nan, self.Z)

    def indicator_columns(self) -> dict[str, np.ndarray]:
        return dict(zip(self.family.indicators, np.array(self.family.codes, float)[self.pattern].T, strict=True))


def as_in_r(columns: np.ndarray) -> np.ndarray:
    """A single column as a vector, which is how R hands it to a closure."""
    return columns[:, 0] if columns.shape[1] == 1 else columns


def _numbers(data: Any, skip: int | None) -> np.ndarray:
    if np.ndim(data) == 1:
        data = [list(data)]
    if isinstance(data, np.ndarray) and data.dtype.kind in "fiub" and not np.ma.isMaskedArray(data):
        return np.delete(data, [] if skip is None else skip, axis=1).astype(float, copy=False)
    frame = as_frame(data.set_axis(range(data.shape[1]), axis=1) if hasattr(data, "set_axis") else data)
    frame = frame if skip is None else frame.drop(columns=frame.columns[skip])
    return Schema([str(name) for name in frame], [None] * frame.shape[1]).encode(frame)


def read_table(data: Any, px: int, family: Family, training: bool, need_labels: bool = True) -> Table:
    """Check a table and split it up. Rows and columns in messages count from 1, as in R."""
    px, tail = check_count("px", px), len(family.indicators) + 1
    width = np.shape(data)[-1] if np.ndim(data) else 0
    pv = width - px - tail - training
    if pv < 1 or pv != (family.v_columns or pv) or np.size(data) == 0:
        layout = ", ".join([*family.indicators, *(["Y1", "Y"] if training else ["Y"])])
        raise ValueError(
            f"The table has shape {np.shape(data)}. With px={px} it needs rows of {px} columns of X, "
            f"{family.v_columns or 'one or more'} of V, then {layout}."
        )
    values = _numbers(data, -2 if training else None)
    matches = (values[:, None, -tail:-1] == np.array(family.codes)).all(axis=2)
    if not matches.any(axis=1).all():
        row = matches.any(axis=1).argmin()
        raise ValueError(
            f"Row {row + 1} has ({', '.join(family.indicators)}) = {tuple(values[row, -tail:-1].tolist())}. "
            f"The valid codes are {', '.join(str(code).replace(',)', ')') for code in family.codes)}."
        )
    table = Table(family, px, values[:, :-tail], matches.argmax(axis=1), values[:, -1])
    unusable = ~np.isfinite(table.Z) & ~table.masks[table.pattern]
    if unusable.any():
        row, column = np.argwhere(unusable)[0] + 1
        raise ValueError(
            f"Row {row}, column {column} is missing or infinite, but the indicators mark it as observed. "
            "Correct the cell or the indicators; drkm4mc.dr() takes gaps in any column."
        )
    if need_labels and (np.abs(table.Y) != 1).any():
        row = (np.abs(table.Y) != 1).argmax()
        raise ValueError(f"Y, the last column, is {table.Y[row]} in row {row + 1}. Code the labels as -1 and 1.")
    return table
