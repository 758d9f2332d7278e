"""A column's states, and a coding: which of them mark the event, which compete with it, and which are censored."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd

from drkm4mc.advice import Advice
from drkm4mc.tables.levels import distinct, folded, spelling
from drkm4mc.value_labels import VALUE_LABELS

EVENT_VALUE = Advice("event_value in km.surv", for_command="--event-value")
CENSORED = Advice("censored in km.surv", for_command="--censored")
RARER_STATES = "(rarer states)"  # stands for the competing states of a handful of people, whose wording is not kept
_LISTED_STATES = 10


@dataclass(frozen=True)
class EventCoding:
    """How a time to an event was read. A column without a name has None.

    Attributes
    ----------
    events : tuple of str
        The states that mark the event, as they were spelled. Empty in a model whose file did not record them.
    censored : tuple of str or None
        The states of censored rows, but for rare ones among several. None if the model's file does not record them.
    codes : dict
        For a column with value labels, each state's code.
    is_stated : bool
        Whether the user said so, or the type of the column did. Otherwise it follows custom.
    competing : tuple of str
        The states that are competing events.
    has_entry : bool
        Whether the rows had times of entry, from the `entry_column`.
    start_column : str or None
        For landmark rows, the column of the visits' times. The `time_column` then had the intervals' ends.
    """

    time_column: str | None
    event_column: str | None
    events: tuple[str, ...]
    censored: tuple[str, ...] | None
    codes: dict[str, str] = field(default_factory=dict)
    is_stated: bool = True
    competing: tuple[str, ...] = ()
    has_entry: bool = False
    entry_column: str | None = None
    start_column: str | None = None

    @property
    def states(self) -> list[str]:
        return [*self.events, *self.competing, *(self.censored or ())]

    def spellings(self, states: Collection[str]) -> set[str]:
        """Folded, with their codes."""
        return {folded(word) for state in states for word in (state, self.codes.get(state, state))}

    def __str__(self) -> str:
        time = "the time" if self.time_column is None else repr(self.time_column)
        event = "the event" if self.event_column is None else repr(self.event_column)
        if not self.events and self.censored is None:
            return f"{time} and {event}, whose coding this model's file does not record"
        events = f"{event} is {_either(self.events)}" if self.events else f"{event}, which no row has"
        parts = [f"{time}{f' less {self.start_column!r}' if self.start_column else ''} until {events}"]
        parts += [f"{_either(self.competing)} competes"] if self.competing else []
        parts += [f"{_either(self.censored)} is censored"] if self.censored else []
        parts += [f"entry is at {self.entry_column!r}" if self.entry_column else "entry is delayed"] * self.has_entry
        return "; ".join(parts)


def _either(states: tuple[str, ...]) -> str:
    return " or ".join(map(repr, states[:_LISTED_STATES])) + (" or others" if len(states) > _LISTED_STATES else "")


@dataclass(frozen=True)
class States:
    """A column's distinct values, spelled as in `words`, and each row's place among them."""

    column: pd.Series
    words: list[str]
    place: np.ndarray
    codes: dict[str, str]

    @classmethod
    def of(cls, column: pd.Series) -> Self:
        place, words = distinct(column)
        if (place < 0).any():
            raise ValueError(
                f"The event is missing in {(place < 0).sum():,} rows, first in row {column.index[place.argmin()]}. A "
                "row that was lost to follow-up is censored at the time when it was last seen."
            )
        labels = column.attrs.get(VALUE_LABELS, {}).get(column.name)
        by_code = labels.by_code if labels else {}
        return cls(column, words, place, {label: spelling(code) for code, label in by_code.items() if label in words})

    @property
    def name(self) -> str | None:
        return self.column.name if isinstance(self.column.name, str) else None

    @property
    def folded(self) -> set[str]:
        return set(map(folded, self.words))

    def among(self, spellings: Collection[str]) -> list[str]:
        """The states whose word or code is one of these folded `spellings`."""
        return [word for word in self.words if {folded(word), folded(self.codes.get(word, word))} & set(spellings)]

    def coding(self, events: Collection[str], is_stated: bool, competing: Collection[str] = ()) -> EventCoding:
        censored = tuple(sorted(word for word in self.words if word not in events and word not in competing))
        one_spelling_each = {folded(word): word for word in sorted(competing, reverse=True)}.values()
        in_order = sorted(one_spelling_each, key=lambda word: word.zfill(20 * word.isdecimal()))
        return EventCoding(None, self.name, tuple(sorted(events)), censored, self.codes, is_stated, tuple(in_order))

    def numbers(self, coding: EventCoding) -> np.ndarray:
        """For each row, 0 if it is censored, 1 for the event, and 2 onwards for the competing states."""
        of_competing = {folded(word): number for number, word in enumerate(coding.competing, 2)}
        by_word = [1 if word in coding.events else of_competing.get(folded(word), 0) for word in self.words]
        return np.array(by_word, int)[self.place]

    def __str__(self) -> str:
        """Each with its count, the commonest first."""
        counts = np.bincount(self.place)
        listed = []
        for place in np.argsort(-counts, kind="stable")[:_LISTED_STATES]:
            word = self.words[place]
            code = f", code {self.codes[word]}" if word in self.codes else ""
            listed.append(f"{word!r} ({counts[place]:,} {'row' if counts[place] == 1 else 'rows'}{code})")
        return ", ".join(listed) + (", and others" if len(counts) > _LISTED_STATES else "")
