"""Which states of a column mark the event: as a user names them, as custom has it, or as a model remembers."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd

from drkm4mc.advice import Advice, option
from drkm4mc.tables.handful import HANDFUL
from drkm4mc.tables.levels import distinct, folded, spelling
from drkm4mc.value_labels import VALUE_LABELS

_YES, _NO = {"1", "yes", "y", "t"}, {"0", "no", "n", "f"}
_EVENT_WORDS = _YES | {"event", "dead", "died", "death", "deceased", "failed", "failure", "relapse"}
_CENSORED_WORDS = _NO | {"no event", "none", "censor", "censored", "alive", "living", "survived"}
_MAY_MARK_CENSORING = re.compile(r"(?i:cnsr|(?<!un)(?<!not)(?<!not[ _.])censor|cens(?![a-z])|alive|survived|living)")
_MARKS_CENSORING = re.compile(r"(?i:(.*[ _.])?cnsr|(is[ _.]?)?censored)")  # CDISC's name, and the plain word
_LISTED_STATES = 10
_EVENT_VALUE = Advice("event_value in km.surv", for_command="--event-value")


@dataclass(frozen=True)
class EventCoding:
    """How a time to an event was read. A column without a name has None.

    Attributes
    ----------
    events : tuple of str
        The states that mark the event, as they were spelled. Empty in a model whose file did not record them.
    censored : tuple of str or None
        The other states, but for rare ones among several. None if the model's file does not record them.
    codes : dict
        For a column with value labels, each state's code.
    is_stated : bool
        Whether the user said so, or the type of the column did. Otherwise it follows custom.
    """

    time_column: str | None
    event_column: str | None
    events: tuple[str, ...]
    censored: tuple[str, ...] | None
    codes: dict[str, str] = field(default_factory=dict)
    is_stated: bool = True

    @property
    def states(self) -> list[str]:
        return [*self.events, *(self.censored or ())]

    def spellings(self, states: Collection[str]) -> set[str]:
        """Folded, with their codes."""
        return {folded(word) for state in states for word in (state, self.codes.get(state, state))}

    def __str__(self) -> str:
        time = "the time" if self.time_column is None else repr(self.time_column)
        event = "the event" if self.event_column is None else repr(self.event_column)
        if not self.events and self.censored is None:
            return f"{time} and {event}, whose coding this model's file does not record"
        events = f"{event} is {_either(self.events)}" if self.events else f"{event}, which no row has"
        return f"{time} until {events}" + (f"; {_either(self.censored)} is censored" if self.censored else "")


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

    def coding(self, events: Collection[str], is_stated: bool) -> EventCoding:
        censored = tuple(sorted(word for word in self.words if word not in events))
        return EventCoding(None, self.name, tuple(sorted(events)), censored, self.codes, is_stated)

    def is_event(self, coding: EventCoding) -> np.ndarray:
        return np.isin(self.words, coding.events)[self.place]

    def __str__(self) -> str:
        """Each with its count, the commonest first."""
        counts = np.bincount(self.place)
        listed = []
        for place in np.argsort(-counts, kind="stable")[:_LISTED_STATES]:
            word = self.words[place]
            code = f", code {self.codes[word]}" if word in self.codes else ""
            listed.append(f"{word!r} ({counts[place]:,} {'row' if counts[place] == 1 else 'rows'}{code})")
        return ", ".join(listed) + (", and others" if len(counts) > _LISTED_STATES else "")


def named_coding(states: States, event_value: Any) -> EventCoding:
    """From the user's `event_value`: a state or its code, or a list of them."""
    values = list(event_value) if isinstance(event_value, list | tuple | set | np.ndarray) else [event_value]
    named = [spelling(value) for value in values]
    events = states.among(list(map(folded, named)))
    absent = [word for word in named if not states.among([folded(word)])]
    others = {folded(word) for word in states.words if word not in events}
    # A few rows may well lack a state. But then all that is left over must be the one state of being censored.
    if absent and (len(others) > 1 or (events and not others <= _CENSORED_WORDS) or others & (_EVENT_WORDS - _YES)):
        raise ValueError(f"No row's event is {absent[0]!r}. The states are {states}: name only some of those.")
    censored = [word for word in states.words if word not in events]
    if len(censored) > 1:  # a rare state's wording might tell of one person
        n_rows = dict(zip(states.words, np.bincount(states.place), strict=True))
        censored = [word for word in censored if n_rows[word] >= HANDFUL]
    return EventCoding(None, states.name, tuple(sorted([*events, *absent])), tuple(sorted(censored)), states.codes)


def customary_coding(states: States, is_as_stored: bool = False) -> EventCoding:
    """Where the states and the column's name leave no doubt.

    In Python, `1 - table["CNSR"]` keeps the name of its column. So only one that `is_as_stored` can go by its name.
    """
    found = states.folded
    is_yes_or_no = found <= _YES | _NO and len(found & _YES) <= 1 and len(found & _NO) <= 1
    if is_yes_or_no and _MAY_MARK_CENSORING.search(states.name or ""):
        if is_as_stored and _MARKS_CENSORING.fullmatch(states.name or ""):
            return states.coding(states.among(_NO), is_stated=True)
        raise ValueError(_about_the_name(states))
    if found == {"1", "2"} and not _MARKS_CENSORING.fullmatch(states.name or ""):
        return states.coding(states.among(["2"]), is_stated=False)
    marks = found & _EVENT_WORDS
    if len(marks) <= 1 and len(found & _CENSORED_WORDS) <= 1 and found <= _EVENT_WORDS | _CENSORED_WORDS:
        events = [word for word in states.words if folded(word) in marks]
        return states.coding(events, is_stated=states.column.dtype.kind == "b")
    raise ValueError(_about_unclear_states(states))


def remembered_coding(states: States, remembered: EventCoding) -> EventCoding:
    """For a file's column, under a model's coding as far as that knows its states."""
    is_its_column = bool(remembered.events) and remembered.event_column == states.name
    if is_its_column and states.folded <= remembered.spellings(remembered.states):
        marks = remembered.spellings(remembered.events)
        events = [word for word in states.words if folded(word) in marks]
        return states.coding(events or remembered.events, is_stated=True)
    return customary_coding(states, is_as_stored=True)


def reconciled(own: EventCoding, remembered: EventCoding) -> EventCoding:
    """The coding of new rows, which was found without the model, beside the one that the model `remembered`."""
    states = own.states
    remedy = Advice("Name the value that marks the event, with ", _EVENT_VALUE, ".")
    if own.is_stated:
        return own
    if not remembered.events:
        if own.spellings(states) == {"1"}:
            cause = "Every row's event is 1, which R's coding has for a censored row. The model's file does not say. "
            raise ValueError(Advice(cause, remedy))
        return own

    is_event = {state: bool(own.spellings([state]) & remembered.spellings(remembered.events)) for state in states}
    known = remembered.spellings(remembered.states)
    events = tuple(state for state in states if is_event[state])
    if events == own.events or not all(own.spellings([state]) & known for state in states):
        return own
    is_another_column = len({own.event_column, remembered.event_column} - {None}) > 1
    if len(states) > 1 or is_another_column:
        raise ValueError(Advice(f"By custom these rows are {own}. But the model's were {remembered}. ", remedy))
    return EventCoding(own.time_column, own.event_column, events, () if events else tuple(states), own.codes)


def _about_the_name(states: States) -> Advice:
    no, yes = (next(iter(states.among(words)), usual) for words, usual in ((_NO, "0"), (_YES, "1")))
    return Advice(
        f"The name {states.name!r} suggests that {yes} marks a censored row, as in CDISC's ADTTE. Its states are "
        f"{states}. Pass ",
        option("event_value", no),
        " if that is so, or ",
        option("event_value", yes),
        f" if {yes} marks the event.",
    )


def _about_unclear_states(states: States) -> Advice:
    remedy = Advice("Name the one that is the event with ", _EVENT_VALUE, ".")
    if _MARKS_CENSORING.fullmatch(states.name or "") and "0" in states.folded:
        remedy = Advice(remedy, " In CDISC's ADTTE that is 0, and the others are reasons for censoring.")
    lone = np.flatnonzero(np.bincount(states.place) == 1)
    if len(lone) == 1 and len(states.folded) == 3:
        row = states.column.index[states.place == lone[0]][0]
        cause = f"The event in row {row} is {states.words[lone[0]]!r}, which no other row has. Correct it. Or: "
        return Advice(cause, remedy, f" The states are {states}.")
    if len(states.folded) <= 2:
        return Advice(f"It is not clear which state is the event: {states}. ", remedy)
    return Advice(
        f"The event has {len(states.folded):,} states, and the model has two: it happened, or the row was censored. "
        f"They are {states}. ",
        remedy,
        " The others then count as censored, so under competing risks the curves overstate that event's chance. "
        "Name several for the time to whichever comes first.",
    )
