"""Reading new rows' states as a model remembers them."""

from dataclasses import replace

import numpy as np

from drkm4mc.advice import Advice
from drkm4mc.outcomes.times.event_coding import CENSORED, EVENT_VALUE, RARER_STATES, EventCoding, States
from drkm4mc.outcomes.times.finding_codings import customary_coding
from drkm4mc.tables.levels import folded


def remembered_coding(states: States, remembered: EventCoding) -> EventCoding:
    """For a file's column, under a model's coding as far as that knows its states."""
    is_its_column = bool(remembered.events) and remembered.event_column == states.name
    if is_its_column and states.folded <= remembered.spellings(remembered.states):
        marks = remembered.spellings(remembered.events)
        events = [word for word in states.words if folded(word) in marks]
        competing = states.among(remembered.spellings(remembered.competing))
        return states.coding(events or remembered.events, is_stated=True, competing=competing)
    return customary_coding(states, is_as_stored=True)


def reconciled(own: EventCoding, remembered: EventCoding) -> EventCoding:
    """The coding of new rows, which was found without the model, beside the one that the model `remembered`."""
    states = own.states
    remedy = Advice("Name the value that marks the event, with ", EVENT_VALUE, ".")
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
    return replace(own, events=events, censored=() if events else tuple(states), is_stated=True)


def reconciled_causes(own: EventCoding, remembered: EventCoding) -> tuple[EventCoding, np.ndarray]:
    """The same where either has competing events. Also the model's number for each of the rows' own states."""
    both = f"These rows are {own}. But the model's were {remembered}. "
    known = [remembered.censored or (), remembered.events, *([word] for word in remembered.competing)]

    def number(word: str, otherwise: int | None) -> int:
        matches = (place for place, words in enumerate(known) if own.spellings([word]) & remembered.spellings(words))
        found = next(matches, otherwise)
        if found is None:
            remedy = Advice("If it was censored in training, list it with ", CENSORED, ". Otherwise fit again with it.")
            raise ValueError(Advice(both, f"The model has no cause {word!r}. ", remedy))
        return found

    rarer = 1 + len(remembered.competing) if RARER_STATES in remembered.competing else None
    numbers = [
        {number(word, 0) for word in own.censored or ()} or {0},
        {number(word, 1) for word in own.events} or {1},
        *({number(word, rarer)} for word in own.competing),
    ]
    has_another_event = own.is_stated and (numbers[1] != {1} or {1} in [numbers[0], *numbers[2:]])
    if has_another_event or any(len(found) > 1 for found in numbers):
        raise ValueError(Advice(both, "Name the model's states, with ", EVENT_VALUE, " and ", CENSORED, "."))
    columns = {name: getattr(own, name) for name in ("time_column", "event_column", "entry_column", "start_column")}
    return replace(remembered, **columns), np.array([found.pop() for found in numbers])
