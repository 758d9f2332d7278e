"""Which of the competing states get a hazard of their own, and which share one."""

from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, Self

import numpy as np

from drkm4mc.outcomes.times.event_coding import RARER_STATES, EventCoding
from drkm4mc.tables.people import People

LEAST_CAUSE_EVENTS = 25  # people, for a competing state to have its own hazard. With fewer, its effects are noise
MOST_CAUSES = 8  # a fit's time grows with them
POOLED_CAUSE = "other"


@dataclass(frozen=True, eq=False)
class Causes:
    """A *state* is 0 if censored, 1 for the event of interest, and 2 onwards for the `coding`'s competing states.

    Attributes
    ----------
    of_state : ndarray of shape (n_states,)
        The cause of each state, numbered in the same way. Any pooled states have the last.
    n_learnt : int
        The leading causes, whose hazards follow the columns. A last one of a handful of people does not, since its
        effects would show their values.
    """

    coding: EventCoding
    of_state: np.ndarray
    n_learnt: int

    @classmethod
    def find(cls, coding: EventCoding, state: np.ndarray, people: People) -> tuple[Self, np.ndarray]:
        """Also the rows' states under its coding, which names no competing state of a handful of people."""
        coding, state = _without_rare_names(coding, state, people)
        n_people = people.count_by_code(state, 2 + len(coding.competing))
        commonest_first = 2 + np.argsort(-n_people[2:], kind="stable")

        def has_few(states: np.ndarray) -> bool:
            return bool(len(states) and people.are_few(np.isin(state, states)))

        n_apart = min(int(np.sum(n_people[2:] >= LEAST_CAUSE_EVENTS)), MOST_CAUSES - 2)
        if n_apart and has_few(commonest_first[n_apart:]):
            n_apart -= 1
        apart, pooled = np.split(commonest_first, [n_apart])
        if len(pooled) == 1 and coding.competing[pooled[0] - 2] != RARER_STATES:
            apart, pooled = commonest_first, pooled[:0]

        of_state = np.arange(len(n_people))
        of_state[np.sort(apart)] = 2 + np.arange(len(apart))
        of_state[pooled] = 2 + len(apart)
        return cls(coding, of_state, int(of_state.max()) - has_few(pooled)), state

    def __len__(self) -> int:
        return int(self.of_state.max())

    def states_of(self, cause: int) -> list[str]:
        """As they were spelled."""
        return list(compress(self.coding.competing, self.of_state[2:] == cause) if cause > 1 else self.coding.events)

    @property
    def names(self) -> list[str]:
        competing = map(self.states_of, range(2, len(self) + 1))
        names = [" or ".join(self.coding.events) or "event"]
        for states in competing:
            is_pooled = len(states) > 1 or states == [RARER_STATES]
            names.append(f"{POOLED_CAUSE}{' (pooled)' * (POOLED_CAUSE in names)}" if is_pooled else states[0])
        return names

    @property
    def labels(self) -> list[Any]:
        """The names, with whole numbers as such."""
        return [int(name) if name.isdecimal() and str(int(name)) == name else name for name in self.names]

    @property
    def notes(self) -> list[str]:
        notes, last = [], self.states_of(len(self))
        if len(self) > 1 and self.names[-1] not in last:
            notes.append(f"Rare competing events are pooled as the cause {self.names[-1]!r}: {', '.join(last)}.")
        if self.n_learnt < len(self):
            notes.append("Only a handful of people had a competing event, so the columns do not move its hazard.")
        return notes


def _without_rare_names(coding: EventCoding, state: np.ndarray, people: People) -> tuple[EventCoding, np.ndarray]:
    """The wording of a rare state might tell of one person."""
    is_rare = people.are_few_by_code(state, 2 + len(coding.competing))[2:]
    is_rare |= np.array([word == RARER_STATES for word in coding.competing], bool)
    if not is_rare.any():
        return coding, state
    named = tuple(compress(coding.competing, ~is_rare))
    renumbered = np.append([0, 1], 2 + np.where(is_rare, len(named), np.cumsum(~is_rare) - 1))
    coding = replace(coding, competing=(*named, RARER_STATES))
    codes = {word: code for word, code in coding.codes.items() if word in coding.states}
    return replace(coding, codes=codes), renumbered[state]
