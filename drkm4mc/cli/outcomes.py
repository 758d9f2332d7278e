"""From a file's columns to the outcome that the command's options name."""

from argparse import Namespace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from drkm4mc.cli.messages import tell
from drkm4mc.files.text.header import is_number
from drkm4mc.model.fitted import FittedModel
from drkm4mc.outcomes.times.censored import read_censored
from drkm4mc.outcomes.times.event_coding import EventCoding, States
from drkm4mc.outcomes.times.finding_codings import customary_coding, stated_coding
from drkm4mc.outcomes.times.landmarks import remaining_follow_up
from drkm4mc.outcomes.times.matching_codings import remembered_coding
from drkm4mc.outcomes.times.survival import times_of
from drkm4mc.tables.columns import read_numbers
from drkm4mc.tables.levels import spelling
from drkm4mc.tables.problems import Problem

MANY_UNLABELLED = 0.05  # of the rows. If more have no label, they may have been lost to follow-up


class OutcomeColumns(NamedTuple):
    """`target` holds the times if there is an `event`. `kind` is the user's or the model's, and may be "auto".

    `remembered` is how a model's event was coded. With a `start`, the rows are intervals of each `patient`'s follow-up.
    """

    target: str
    kind: str
    event: str | None = None
    event_values: tuple[str, ...] = ()
    censored: tuple[str, ...] = ()
    entry: str | None = None
    start: str | None = None
    patient: str | None = None
    remembered: EventCoding | None = None

    @classmethod
    def of(cls, args: Namespace, model: FittedModel | None = None) -> "OutcomeColumns":
        """As the options name them, or else as the model remembers."""
        is_time = model.outcome.kind == "survival" if model else args.time is not None
        if not is_time and any([args.time, args.event, args.event_value, args.censored, args.entry, args.start]):
            raise ValueError(
                "--time, --event and --event-value go together, and are for a time to an event alone. So are "
                "--censored, --entry and --start."
            )
        target = args.target or args.time or (model.target_name if model else None)
        kind = model.outcome.kind if model else args.outcome
        if is_time:
            return cls._of_a_time(args, target, kind, model)
        if target is None:
            raise ValueError("The model does not record the name of its label column. Pass --target.")
        return cls(target, kind)

    @classmethod
    def _of_a_time(cls, args: Namespace, time: str | None, kind: str, model: FittedModel | None) -> "OutcomeColumns":
        remembered = times_of(model).coding if model else None
        event, entry, start = (
            getattr(args, name) or getattr(remembered, f"{name}_column", None) for name in ("event", "entry", "start")
        )
        if time is None or event is None or event == time:
            raise ValueError("A time to an event has two columns. Name them with --time and --event.")
        if {entry, start} & {time, event} or (entry and start):
            raise ValueError("--entry or --start names a third column, beside --time and --event. Give one of the two.")
        candidates = (*model.id_columns, args.group, model.group_column) if model else (*args.id, args.group)
        patient = next(filter(None, candidates), None)
        if start and not patient:
            raise ValueError(
                f"Start–stop rows need each one's patient. Name that column with {'--group' if model else '--id'}."
            )
        values = tuple(args.event_value), tuple(args.censored)
        return cls(time, kind, event, *values, entry, start, patient if start else None, remembered)

    @property
    def names(self) -> list[str]:
        """Those that are no predictors."""
        return list(filter(None, [self.target, self.event, self.entry]))

    @property
    def also_needed(self) -> list[str]:
        return list(filter(None, [self.start, self.patient]))

    @property
    def as_text(self) -> list[str]:
        """Those whose spelling matters. A number is read as the features are."""
        return [self.event] if self.event else [] if self.kind in ("continuous", "count") else [self.target]

    def split(self, frame: pd.DataFrame) -> tuple[pd.DataFrame, Any, int]:
        """The other columns and the outcome of the rows that have one, and the number of those that do not."""
        if self.event:
            frame = frame.dropna(how="all")  # a row of empty cells is no one
            return frame.drop(columns=self.names), self._read_times(frame), 0
        unlabelled = frame[self.target].isna()
        if unlabelled.all():
            raise ValueError(f"Column {self.target!r} holds no label. Name another with --target.")
        if unlabelled.any():
            _tell_of(unlabelled)
        column = frame[self.target][~unlabelled]
        y = as_numbers(column, "outcomes") if self.kind in ("continuous", "count") else _as_labels(column)
        if self.kind == "ordinal" and y.dtype.kind == "O" and y.astype(str).map(is_number).all():
            y = _as_labels(as_numbers(y.astype(str), "levels"))
        return frame[~unlabelled].drop(columns=self.target), y, int(unlabelled.sum())

    def _read_times(self, frame: pd.DataFrame) -> np.ndarray:
        times, event = as_numbers(frame[self.target], "times"), frame[self.event]
        if self.start:
            starts = as_numbers(frame[self.start], "starts")
            return remaining_follow_up(frame[self.patient], starts, times, event, self._find_coding)
        entries = as_numbers(frame[self.entry], "entries") if self.entry else None
        return read_censored(times, event, self._find_coding, entries)

    def _find_coding(self, states: States) -> EventCoding:
        if self.event_values or self.censored:
            events = self.event_values or (self.remembered.events if self.remembered else None)
            return stated_coding(states, events or None, self.censored or None, is_as_stored=True)
        if self.remembered:
            return remembered_coding(states, self.remembered)
        return customary_coding(states, is_as_stored=True)


def _tell_of(unlabelled: pd.Series) -> None:
    tell(
        f"passing over {unlabelled.sum():,} rows without a label, the first in row {unlabelled.idxmax()}. "
        "If a word such as NA is a class, pass --na ''"
    )
    if unlabelled.mean() > MANY_UNLABELLED:
        tell(
            "if they were lost to follow-up, leaving them out biases the fit and its figures. Model the time to the "
            "event instead, with --time and --event"
        )


def as_numbers(column: pd.Series, what: str) -> pd.Series:
    values = read_numbers(column)
    if isinstance(values, Problem):
        raise ValueError(f"The {what} must be numbers. {values.cause.partition('. ')[0]}. Correct such cells.")
    return pd.Series(values, column.index, name=column.name)


def holds_measurements(column: pd.Series) -> bool:
    """Whether a column that was read as text is mostly numbers, and more than two, of which some are not whole."""
    if column.dtype.kind != "O" or isinstance(column.dtype, pd.CategoricalDtype):
        return False
    words = pd.Series(column.dropna().unique()).astype(str)
    numbers = words[words.map(is_number).astype(bool)]
    return len(numbers) > max(2, 0.8 * len(words)) and not numbers.str.fullmatch(r"-?\d+").all()


def _as_labels(column: pd.Series) -> pd.Series:
    """Whole numbers, if that changes no label's spelling. Otherwise text stays text. An order is kept."""
    if getattr(column.dtype, "ordered", False):
        labels = _as_labels(column.astype(object))
        in_order = labels.iloc[np.argsort(column.cat.codes)].unique()
        return labels.astype(pd.CategoricalDtype(in_order, ordered=True))
    if column.dtype.kind == "b":
        return column.astype(bool)
    words = column.astype(object).map(spelling).str.normalize("NFC")
    counts = words.value_counts()
    is_whole = counts.index.str.fullmatch(r"0|-?[1-9]\d{0,17}")
    if is_whole.all():
        return words.astype(np.int64)
    if column.dtype.kind == "f":
        return column.astype(float)

    is_numeric = pd.to_numeric(counts.index.str.replace(",", "."), errors="coerce").notna()
    strays = counts[~is_numeric]
    if is_numeric.sum() > 1 and 0 < strays.sum() < 0.05 * len(words) and (strays == 1).all():
        row = words.index[words.isin(strays.index)][0]
        raise ValueError(
            f"The labels in {column.name!r} are numbers, but row {row} holds {words[row]!r}. Correct that cell."
        )
    return words
