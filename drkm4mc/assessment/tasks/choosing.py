"""The task for an outcome."""

from typing import Any

from drkm4mc.assessment.tasks.class_task import class_task
from drkm4mc.assessment.tasks.number_task import NumberTask
from drkm4mc.assessment.tasks.task import Task
from drkm4mc.assessment.tasks.time_task import TimeTask
from drkm4mc.options import check_positive
from drkm4mc.outcomes.classes import Classes
from drkm4mc.outcomes.numbers import Numbers
from drkm4mc.outcomes.outcome import Outcome
from drkm4mc.outcomes.survival import TimeToEvent


def make_task(
    outcome: Outcome, threshold: float | None = None, positive: Any = None, horizon: float | None = None
) -> Task:
    """With a user's options, checked. Of two classes, the last in order is sought by default."""
    if horizon is not None and not isinstance(outcome, TimeToEvent):
        raise ValueError(f"A horizon is for a time to an event, and this outcome's kind is {outcome.kind!r}.")
    if isinstance(outcome, Classes):
        return class_task(outcome, threshold, positive)
    if threshold is not None or positive is not None:
        raise ValueError(f"A threshold and a positive class are for classes alone, not for the kind {outcome.kind!r}.")
    if isinstance(outcome, Numbers):
        return NumberTask(outcome)
    assert isinstance(outcome, TimeToEvent)
    if horizon is not None:
        outcome.hazard.checked(horizon)
        check_positive("horizon", horizon)
    return TimeTask(outcome, horizon)
