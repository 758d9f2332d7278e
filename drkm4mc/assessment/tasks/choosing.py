"""The task for an outcome."""

from typing import Any

from drkm4mc.assessment.tasks.class_task import ClassTask, OrdinalTask
from drkm4mc.assessment.tasks.number_task import NumberTask
from drkm4mc.assessment.tasks.task import Task
from drkm4mc.assessment.tasks.time_task import TimeTask
from drkm4mc.outcomes.classes import Classes
from drkm4mc.outcomes.numbers import Numbers
from drkm4mc.outcomes.ordinal import Ordinal
from drkm4mc.outcomes.outcome import Outcome
from drkm4mc.outcomes.times.survival import TimeToEvent

_TASKS: dict[type[Outcome], type[Task]] = {
    Classes: ClassTask,
    Ordinal: OrdinalTask,
    Numbers: NumberTask,
    TimeToEvent: TimeTask,
}
_USES = {
    "horizon": "A horizon is for a time to an event",
    "threshold": "A threshold and a positive class are for classes alone",
    "positive": "A threshold and a positive class are for classes alone",
    "level": "The level of a prediction interval is for a numeric outcome alone",
}


def make_task(
    outcome: Outcome,
    threshold: float | None = None,
    positive: Any = None,
    horizon: float | None = None,
    level: float | None = None,
) -> Task:
    """With a user's options, checked."""
    options = {"horizon": horizon, "threshold": threshold, "positive": positive, "level": level}
    given = {name: value for name, value in options.items() if value is not None}
    task = _TASKS[type(outcome)]
    for name in given:
        if name not in task.options:
            raise ValueError(f"{_USES[name]}, and this outcome's kind is {outcome.kind!r}.")
    return task.of(outcome, **given)
