"""Noticing rows whose follow-up cannot bear out a model's curves."""

import warnings

import numpy as np

from drkm4mc.advice import Advice, TableWarning
from drkm4mc.outcomes.times.event_coding import CENSORED
from drkm4mc.outcomes.times.survival import TimeToEvent

LONGEST_EMPTY_SHARE = 0.05  # of the follow-up, in which no row may be at risk. The curves are flat there
LEAST_MISSED_EVENTS = 15  # competing events that a site is expected to have, for a lack of any to be no accident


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


def doubt_competing_events(outcome: TimeToEvent, y: np.ndarray) -> None:
    """For new rows, whose competing events may have been coded as censored."""
    expected = (y["at_exit"] - y["at_entry"])[:, 1:].sum()
    if expected >= LEAST_MISSED_EVENTS and not (y["cause"] > 1).any():
        cause = (
            f"None of these rows has a competing event, where about {expected:,.0f} are expected. If those are coded "
            "as censored, the observed risk is too high. Give the column of all the states, and list no cause with "
        )
        warnings.warn(Advice(cause, CENSORED, "."), TableWarning, stacklevel=6)
