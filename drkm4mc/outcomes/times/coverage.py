"""Noticing rows whose follow-up cannot bear out a model's curves."""

import warnings

import numpy as np

from drkm4mc.advice import Advice, TableWarning, option
from drkm4mc.outcomes.times.baseline_hazard import since
from drkm4mc.outcomes.times.risk_sets import risk_sets
from drkm4mc.outcomes.times.survival import TimeToEvent
from drkm4mc.tables.ranges import rounded

LONGEST_EMPTY_SHARE = 0.05  # of the follow-up, in which no row may be at risk. The curves are flat there
THIN_START_ERROR = 0.1  # the relative standard error of survival that the first entrants may bring without a warning
LEAST_MISSED_EVENTS = 15  # events of a cause that a site is expected to have, for a lack of any to be no accident


def check_someone_is_at_risk(outcome: TimeToEvent, y: np.ndarray) -> None:
    origin, follow_up = outcome.hazard.origin, outcome.hazard.follow_up
    by_entry = y[np.argsort(y["entry"])]
    covered = np.maximum.accumulate(np.maximum(by_entry["time"], origin))[:-1]
    next_entry = np.minimum(by_entry["entry"][1:], follow_up)
    is_empty = next_entry - covered > LONGEST_EMPTY_SHARE * (follow_up - origin)
    if is_empty.any():
        raise ValueError(
            f"No row is at risk between {covered[is_empty][0]:g} and {next_entry[is_empty][0]:g}, so no risk across "
            "that stretch can be estimated. Check the times of entry, or model the rows on either side apart."
        )


def doubt_a_thin_start(outcome: TimeToEvent, y: np.ndarray) -> None:
    """Every curve carries the noise of the events among the first few entrants. Its variance is Greenwood's."""
    y = since(y, outcome.hazard.origin)
    times, n_events = np.unique(y["time"][y["cause"] > 0], return_counts=True)
    at_risk = risk_sets(times, y["entry"], y["time"], np.ones(len(y)))
    is_early = np.cumsum(at_risk >= at_risk.max() / 4) == 0
    if np.sum(n_events[is_early] / at_risk[is_early] ** 2) > THIN_START_ERROR**2:
        later = rounded(times[~is_early][0], outcome.hazard.follow_up - outcome.hazard.origin)
        warnings.warn(
            Advice(
                f"So few rows are at risk at first that their {n_events[is_early].sum():,} events make every risk from "
                "the origin uncertain. Risks from a later time are not affected: ask for them with ",
                option("given", later),
                ".",
            ),
            TableWarning,
            stacklevel=6,
        )


def check_new_follow_up(outcome: TimeToEvent, y: np.ndarray) -> None:
    """New rows may be on another scale, or have lost a cause to their coding."""
    if (origin := outcome.hazard.origin) and np.mean(y["time"] <= origin) > 0.5:
        raise ValueError(
            f"Most of these rows' times end before {origin:g}, when the model's rows had only begun to enter. Give "
            "the times and the entries on the scale of the training times, such as the age."
        )
    expected = (y["at_exit"] - y["at_entry"]).sum(axis=0)
    kinds = {"the event": (expected[0], y["cause"] == 1), "a competing event": (expected[1:].sum(), y["cause"] > 1)}
    for name, (n_expected, has_it) in kinds.items():
        if len(expected) > 1 and n_expected >= LEAST_MISSED_EVENTS and not has_it.any():
            warnings.warn(
                f"None of these rows has {name}, where about {n_expected:,.0f} are expected. Give the column of all "
                f"the states, coded as in training: {outcome.coding}.",
                TableWarning,
                stacklevel=6,
            )
