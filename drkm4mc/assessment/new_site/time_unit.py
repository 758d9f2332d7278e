"""Noticing that new rows give their times or exposures in another unit than the training rows, as months for days."""

from dataclasses import replace
from functools import singledispatch

import numpy as np

from drkm4mc.assessment.tasks.choosing import make_task
from drkm4mc.model.fitted import FittedModel
from drkm4mc.outcomes.labelled import LabelledRows
from drkm4mc.outcomes.outcome import Outcome
from drkm4mc.outcomes.rates import Rates
from drkm4mc.outcomes.times.survival import TimeToEvent

UNIT_RATIO = 3.0  # by which both the follow-up and the rate of events must differ: weeks for days against a sicker site


@singledispatch
def doubt_about_the_unit(outcome: Outcome, model: FittedModel, rows: LabelledRows) -> str | None:
    return None


@doubt_about_the_unit.register
def _doubt_about_times(outcome: TimeToEvent, model: FittedModel, rows: LabelledRows) -> str | None:
    """A larger unit shortens the follow-up and raises the rate of events alike, and a smaller one does the reverse."""
    if not rows.y["event"].any():
        return None
    longest, follow_up = rows.y["time"].max(), outcome.hazard.follow_up
    if follow_up / UNIT_RATIO < longest < follow_up * UNIT_RATIO:
        return None
    outputs = replace(model, updates={}).values(rows.X)
    observed, expected = (rows.weight @ own[:, 0] for own in make_task(outcome).observed_and_expected(outputs, rows.y))
    ratio = observed / max(expected, 1e-300)
    if not (ratio > UNIT_RATIO if longest < follow_up else ratio < 1 / UNIT_RATIO):
        return None
    return (
        f"These times run to {longest:.3g}, where the training times ran to {follow_up:.3g}, and within those they "
        f"have {ratio:.2g} times the events that the model expects. Are they in another unit, such as months for days? "
        "Give them in the unit of the training times."
    )


@doubt_about_the_unit.register
def _doubt_about_exposures(outcome: Rates, model: FittedModel, rows: LabelledRows) -> str | None:
    """A smaller unit lengthens the exposure and lowers the rate alike."""
    multiple = float(np.average(rows.y["exposure"], weights=rows.weight))
    if 1 / UNIT_RATIO < multiple < UNIT_RATIO:
        return None
    expected = rows.weight @ outcome.means(replace(model, updates={}).values(rows.X), rows.y)
    ratio = rows.weight @ rows.y["amount"] / expected
    if not (ratio < 1 / UNIT_RATIO if multiple > 1 else ratio > UNIT_RATIO):
        return None
    return (
        f"These rows' {outcome.column!r} is {multiple:.2g} times that of the training rows, and their outcomes are "
        f"{ratio:.2g} times what the model expects. Is it in another unit, such as days for years? Give it in theirs."
    )
