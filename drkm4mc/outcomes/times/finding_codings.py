"""Which states of a column mark the event, and which are censored: as a user names them, or as custom has it."""

import re
import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from drkm4mc.advice import Advice, TableWarning, option
from drkm4mc.outcomes.times.event_coding import CENSORED, EVENT_VALUE, EventCoding, States
from drkm4mc.tables.handful import HANDFUL
from drkm4mc.tables.levels import folded, spelling

_YES, _NO = {"1", "yes", "y", "t"}, {"0", "no", "n", "f"}
_EVENT_WORDS = _YES | {"event", "dead", "died", "death", "deceased", "failed", "failure", "relapse"}
_CENSORED_WORDS = _NO | {"no event", "none", "censor", "censored", "alive", "living", "survived"}
_MAY_MARK_CENSORING = re.compile(r"(?i:cnsr|(?<!un)(?<!not)(?<!not[ _.])censor|cens(?![a-z])|alive|survived|living)")
_MARKS_CENSORING = re.compile(r"(?i:(.*[ _.])?cnsr|(is[ _.]?)?censored)")  # CDISC's name, and the plain word
_LOST = re.compile(r"lost|ltfu|los[st][ _-]to[ _-]follow[ _-]?up")
_SOUNDS_CENSORED = re.compile(
    r"censor|alive|living|lost|drop|emigrat|end of|admin|unknown|missing|free|no event|remission"
)
_MAY_BE_EITHER = re.compile(r"withdr|moved|transfer")
_SOUNDS_FATAL = re.compile(r"death|died|dead|deceased")
MOST_STATES = 50


def stated_coding(
    states: States, event_value: Any = None, censored: Any = None, is_as_stored: bool = False
) -> EventCoding:
    """From the user's options, each a state or its code, or a list of them. Custom fills in one that is None."""
    if event_value is None and censored is None:
        return customary_coding(states, is_as_stored)
    if event_value is None:
        listed = states.among(list(map(folded, _spelled(censored))))
        left = [word for word in states.words if word not in listed]
        event_value = left if len(left) == 1 else _first_cause(states)
    named = _spelled(event_value)
    events = states.among(list(map(folded, named)))
    absent = [word for word in named if not states.among([folded(word)])]
    others = [word for word in states.words if word not in events]
    _check_absent_events(states, absent, events, set(map(folded, others)))

    lost = _censored_by_custom(states, others) if censored is None else _censored_as_named(states, censored, events)
    competing = [word for word in others if word not in lost]
    if len(competing) > MOST_STATES:
        raise ValueError(
            f"The event has {len(competing):,} competing states, and the limit is {MOST_STATES}. They are {states}. "
            "Check that it is the right column, or merge some."
        )
    if len(lost) > 1:  # a rare state's wording might tell of one person
        n_rows = dict(zip(states.words, np.bincount(states.place), strict=True))
        lost = [word for word in lost if n_rows[word] >= HANDFUL]
    return replace(states.coding([*events, *absent], True, competing), censored=tuple(sorted(lost)))


def _spelled(states: Any) -> list[str]:
    return [spelling(value) for value in (states if isinstance(states, list | tuple | set | np.ndarray) else [states])]


def _check_absent_events(states: States, absent: list[str], events: list[str], others: set[str]) -> None:
    """A few rows may well lack a state. But then all that is left over must be the one state of being censored."""
    if absent and (len(others) > 1 or (events and not others <= _CENSORED_WORDS) or others & (_EVENT_WORDS - _YES)):
        raise ValueError(f"No row's event is {absent[0]!r}. The states are {states}: name only some of those.")


def _censored_as_named(states: States, censored: Any, events: list[str]) -> list[str]:
    named = _spelled(censored)
    found = states.among(list(map(folded, named)))
    if both := [word for word in found if word in events]:
        raise ValueError(f"The state {both[0]!r} is named as the event, and as censored too. Leave it out of one.")
    absent = [word for word in named if word != "0" and not states.among([folded(word)])]
    if absent and len(found) + len(events) < len(states.words):
        raise ValueError(
            f"No row's state is {absent[0]!r}. The states are {states}: name only some of those as censored."
        )
    return found


def _censored_by_custom(states: States, others: list[str]) -> list[str]:
    """Among the `others` than the event."""
    if len(set(map(folded, others))) <= 1:
        return [word for word in others if _is_censored_alone(states, word)]
    if _MARKS_CENSORING.fullmatch(states.name or "") and not set(states.among(["0"])) & set(others):
        return others  # in CDISC's ADTTE they are reasons for censoring
    found = [word for word in others if word in states.among(_CENSORED_WORDS) or _LOST.fullmatch(folded(word))]
    left = " ".join(folded(word) for word in others if word not in found)
    is_doubted = _SOUNDS_CENSORED.search(left) or (
        _MAY_BE_EITHER.search(left) and not states.among(["censor", "censored"])
    )
    if is_doubted or all(_LOST.fullmatch(folded(word)) for word in found):
        cause = f"It is not clear which states are censored and which compete: {states}. List the former with "
        raise ValueError(Advice(cause, CENSORED, ". The others then compete with the event."))
    return found


def _is_censored_alone(states: States, word: str) -> bool:
    """For the only state beside the event. It competes instead if nobody was censored."""
    if word in states.among(_CENSORED_WORDS | _YES) or word.isdecimal() or _SOUNDS_CENSORED.search(folded(word)):
        return True
    if folded(word) in _EVENT_WORDS or _SOUNDS_FATAL.search(folded(word)):
        return False
    cause = f"The state {word!r} is taken as censored. Confirm that with "
    otherwise = Advice(
        ". If it is an event that prevents the other, pass ", option("censored", 0), ", and it competes."
    )
    warnings.warn(Advice(cause, option("censored", word), otherwise), TableWarning, stacklevel=6)
    return True


def _first_cause(states: States) -> str:
    """Of causes that are numbered from 1, beside 0 for a censored row."""
    is_numbered = states.folded >= {"0", "1"} and all(word.isdecimal() for word in states.words)
    if not is_numbered or _MAY_MARK_CENSORING.search(states.name or "") or _lone_state(states) is not None:
        raise ValueError(_about_unclear_states(states))
    cause = f"The states are {states}. 1 is taken as the event of interest, and the other causes compete with it. "
    warnings.warn(Advice(cause, "To confirm or change that, pass ", EVENT_VALUE, "."), TableWarning, stacklevel=6)
    return "1"


def _lone_state(states: States) -> int | None:
    """The place of a third state that one row alone has, and that is likely a typing error."""
    lone = np.flatnonzero(np.bincount(states.place) == 1)
    return int(lone[0]) if len(lone) == 1 and len(states.folded) == 3 else None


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
    return replace(stated_coding(states, _first_cause(states)), is_stated=False)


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
    remedy = Advice("Name the one that is the event with ", EVENT_VALUE, ".")
    if _MARKS_CENSORING.fullmatch(states.name or "") and "0" in states.folded:
        remedy = Advice(remedy, " In CDISC's ADTTE that is 0, and the others are reasons for censoring.")
    if (lone := _lone_state(states)) is not None:
        row = states.column.index[states.place == lone][0]
        cause = f"The event in row {row} is {states.words[lone]!r}, which no other row has. Correct it. Or: "
        return Advice(cause, remedy, f" The states are {states}.")
    if len(states.folded) <= 2:
        return Advice(f"It is not clear which state is the event: {states}. ", remedy)
    return Advice(
        f"The event has {len(states.folded):,} states: {states}. ",
        remedy,
        " Name several for the time to whichever comes first. Those that are not censored are then competing risks.",
    )
