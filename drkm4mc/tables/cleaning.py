"""The one cleaning step of a training table, for Python and the command line alike."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np
import pandas as pd

from drkm4mc.advice import Advice, TableWarning, option
from drkm4mc.tables import suspects
from drkm4mc.tables.columns import Levels, find_levels, read_numbers
from drkm4mc.tables.frames import has_named_columns
from drkm4mc.tables.levels import match_levels
from drkm4mc.tables.people import People
from drkm4mc.tables.problems import Problem, TableError
from drkm4mc.tables.schema import Schema

MAX_ROWS = 20_000_000
MAX_COLUMNS = 20_000  # counting one for each level of a category
_NAMED_COLUMNS = 10


class Cleaned(NamedTuple):
    """`notes` say what was done to the table, and what is doubtful in it.

    `overflowing` names the categories that have too many levels for an indicator each. The schema has them as numbers.
    `categories` has the others.
    """

    schema: Schema
    notes: list[str]
    overflowing: list[str]
    categories: dict[str, Levels]


def clean(frame: pd.DataFrame, set_aside: str | None = None) -> Cleaned:
    """Find each column's kind, or raise one error that lists every problem. What is doubtful also gives a warning.

    The column that is `set_aside` is no predictor.
    """
    _check_size(*frame.shape)
    is_empty = frame.isna().all().to_numpy()
    if is_empty.all():
        raise ValueError("X has no observed value. Supply rows in which something is measured.")

    problems = []
    categories: dict[str, Levels] = {}
    codes: dict[object, list[float]] = {}
    doubts: list[str] = []
    for (name, column), empty in zip(frame.items(), is_empty, strict=True):
        found = None if empty or str(name) == set_aside else _examine(column)
        if isinstance(found, Problem):
            problems.append(found)
        elif isinstance(found, Levels):
            categories[str(name)] = found
        elif found is not None:
            codes[name] = suspects.gap_codes(found)
            if doubt := suspects.repeating_identifier(name, found) or suspects.personal_number(name, found):
                doubts.append(doubt)
    codes = {name: found for name, found in codes.items() if found}
    if problems:
        also = [
            Problem(name, _about_codes({name: found}), "na", tuple(found), is_doubt=True)
            for name, found in codes.items()
        ]
        raise TableError(problems + also)

    overflowing = [name for name, found in categories.items() if found.overflows]
    categories = {name: found for name, found in categories.items() if not found.overflows}
    names = [str(name) for name in frame.columns]
    schema = Schema(
        names=names,
        levels=[categories[name].levels if name in categories else None for name in names],
        named=has_named_columns(frame),
        ordered=tuple(str(name) for name, dtype in frame.dtypes.items() if getattr(dtype, "ordered", False)),
        pooled=tuple(name for name, found in categories.items() if found.pooled),
        unused=tuple(np.array(names, object)[is_empty]),
    )
    _check_size(len(frame), schema.width)
    doubts += [_about_codes(codes)] if codes else []
    doubts += [_about_empty_columns(schema.unused)] if schema.unused else []
    for doubt in doubts:
        warnings.warn(doubt, TableWarning, stacklevel=2)
    schema = replace(schema, unused=(*schema.unused, *filter(None, [set_aside])))
    as_means = [
        f"{name!r} has very many levels, and each is read as its shrunken mean outcome." for name in overflowing
    ]
    return Cleaned(schema, [*doubts, *as_means], overflowing, categories)


def _examine(column: pd.Series) -> np.ndarray | Levels | Problem:
    """A numeric column's values, a category's levels, or what is wrong."""
    found = find_levels(column) or read_numbers(column)
    if isinstance(found, np.ndarray):
        return suspects.identifier(column.name, found) or found
    return found


def _check_size(n_rows: int, n_columns: int) -> None:
    if n_rows > MAX_ROWS:
        raise ValueError(f"X has {n_rows:,} rows; the limit is {MAX_ROWS:,}. Train on a sample.")
    if n_columns > MAX_COLUMNS:
        raise ValueError(
            f"X has {n_columns:,} columns, counting one for each level of a category; the limit is {MAX_COLUMNS:,}. "
            "Merge levels or drop columns."
        )


def _about_codes(codes: dict[object, list[float]]) -> str:
    places = [f"{', '.join(map(str, found))} in {name!r}" for name, found in list(codes.items())[:_NAMED_COLUMNS]]
    values = sorted({code for found in codes.values() for code in found})
    return Advice(
        f"A value lies far from the rest and is likely a code for a gap: {'; '.join(places)}. It counts as a number "
        "unless you make it a gap, as by reading the file with ",
        option("na", values),
        ".",
    )


def listed_columns(names: Sequence[str], most: int = _NAMED_COLUMNS) -> str:
    return ", ".join(map(repr, names[:most])) + (", ..." if len(names) > most else "")


def _about_empty_columns(names: tuple[str, ...]) -> str:
    listed = listed_columns(names)
    return f"Column {listed} has no observed value, and is left out. To use it, supply rows where it is measured."


def about_levels(categories: dict[str, Levels], frame: pd.DataFrame, people: People) -> list[str]:
    """Notes on the levels that were merged or pooled. They name no level of a handful of people."""
    notes = []
    for name, column in frame.rename(columns=str)[list(categories)].items():
        levels, merged, pooled, _ = categories[name]
        shown = []
        if merged:
            common = list(compress(levels, ~people.are_few_by_code(match_levels(column, levels), len(levels))))
            shown = [f"{word!r} as {level!r}" for word, level in merged.items() if level in common]
        if shown:
            notes.append(f"In {name!r}, spellings that differ in case or spaces are one level: {', '.join(shown[:5])}.")
        if pooled:
            notes.append(f"In {name!r}, {pooled:,} rare levels are pooled into one, beside {len(levels) - 1} others.")
    return notes
