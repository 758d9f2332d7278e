"""Refusing labelled rows that are well formed, but that speak against what a model would assume of them."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import singledispatch

import numpy as np

from drkm4mc.advice import Advice, TableWarning, option
from drkm4mc.options import check_flag
from drkm4mc.outcomes.extremes import check_extremes, doubtful_extremes
from drkm4mc.outcomes.labelled import LabelledRows, naming_the_row
from drkm4mc.outcomes.leaks import (
    check_no_copy_of_classes,
    check_no_copy_of_events,
    check_no_copy_of_numbers,
    check_no_copy_of_times,
)
from drkm4mc.outcomes.numbers import Numbers
from drkm4mc.outcomes.outcome import Outcome
from drkm4mc.outcomes.times.coverage import check_new_follow_up, check_someone_is_at_risk, doubt_a_thin_start
from drkm4mc.outcomes.times.start_stop import check_not_start_stop
from drkm4mc.outcomes.times.survival import TimeToEvent

_is_part_of_a_checked_table = ContextVar("is_part_of_a_checked_table", default=False)


@contextmanager
def as_checked() -> Iterator[None]:
    """For fits to parts of a table that has been checked as a whole. A part may fail by chance."""
    token = _is_part_of_a_checked_table.set(True)
    try:
        yield
    finally:
        _is_part_of_a_checked_table.reset(token)


def check_training_rows(rows: LabelledRows, keep_extremes: bool) -> None:
    if not _is_part_of_a_checked_table.get():
        _check(rows.outcome, rows, check_flag("keep_extremes", keep_extremes), is_new=False)


def check_new_rows(rows: LabelledRows, keep_extremes: bool) -> None:
    """For those on which a fitted model is judged or updated."""
    _check(rows.outcome, rows, check_flag("keep_extremes", keep_extremes), is_new=True)


@singledispatch
def _check(outcome: Outcome, rows: LabelledRows, keep_extremes: bool, is_new: bool) -> None:
    if not is_new:
        check_no_copy_of_classes(rows)


@_check.register
def _check_times(outcome: TimeToEvent, rows: LabelledRows, keep_extremes: bool, is_new: bool) -> None:
    if is_new or not outcome.coding.start_column:
        check_not_start_stop(rows)
    if is_new:
        check_new_follow_up(outcome, rows.y)
    else:
        check_someone_is_at_risk(outcome, rows.y)
        if outcome.coding.has_entry:
            doubt_a_thin_start(outcome, rows.y)
        check_no_copy_of_times(rows)
        check_no_copy_of_events(rows)


@_check.register
def _check_numbers(outcome: Numbers, rows: LabelledRows, keep_extremes: bool, is_new: bool) -> None:
    if not keep_extremes:
        _check_extremes(rows, outcome, least_reach=outcome.scale if is_new else 0.0)
    if not is_new:
        check_no_copy_of_numbers(rows)


def _check_extremes(rows: LabelledRows, outcome: Numbers, least_reach: float) -> None:
    amounts, compared = outcome.amounts(rows.y), outcome.comparable(rows.y)
    with naming_the_row(rows.index):
        check_extremes(amounts, rows.people, least_reach, compared)
    doubted = np.flatnonzero(doubtful_extremes(compared, rows.people, least_reach))
    if len(doubted):
        others = f", as do {len(doubted) - 1:,} more" if len(doubted) > 1 else ""
        cause = (
            f"Row {rows.index[doubted[0]]}: The outcome {amounts[doubted[0]]:g} lies far from the others{others}. It "
            "counts in full, so check it for a slipped decimal or another unit. If it is real, "
        )
        warnings.warn(Advice(cause, option("keep_extremes", True), " says so."), TableWarning, stacklevel=7)
