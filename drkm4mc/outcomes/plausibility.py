"""Refusing labelled rows that are well formed, but that speak against what a model would assume of them."""

from drkm4mc.options import check_flag
from drkm4mc.outcomes.extremes import check_extremes
from drkm4mc.outcomes.labelled import LabelledRows, naming_the_row
from drkm4mc.outcomes.leaks import check_no_copy_of_classes, check_no_copy_of_numbers, check_no_copy_of_times
from drkm4mc.outcomes.numbers import Numbers
from drkm4mc.outcomes.start_stop import check_not_start_stop
from drkm4mc.outcomes.survival import TimeToEvent


def check_training_rows(rows: LabelledRows, keep_extremes: bool) -> None:
    _check_extremes(rows, keep_extremes, is_new=False)
    if isinstance(rows.outcome, TimeToEvent):
        check_not_start_stop(rows)
        check_no_copy_of_times(rows)
        check_no_copy_of_classes(rows, rows.y["event"].astype(int), "who had the event")
    elif isinstance(rows.outcome, Numbers):
        check_no_copy_of_numbers(rows)
    else:
        check_no_copy_of_classes(rows, rows.y, "the outcome")


def check_new_rows(rows: LabelledRows, keep_extremes: bool) -> None:
    """For those on which a fitted model is judged or updated."""
    _check_extremes(rows, keep_extremes, is_new=True)
    if isinstance(rows.outcome, TimeToEvent):
        check_not_start_stop(rows)


def _check_extremes(rows: LabelledRows, keep_extremes: bool, is_new: bool) -> None:
    if not check_flag("keep_extremes", keep_extremes) and isinstance(rows.outcome, Numbers):
        with naming_the_row(rows.index):
            check_extremes(rows.y, rows.people, rows.outcome.scale if is_new else 0.0)
