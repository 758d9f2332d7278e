"""The task for an outcome."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from drkm4mc.assessment.tasks.class_task import ClassTask, OrdinalTask
from drkm4mc.assessment.tasks.number_task import NumberTask, RateTask
from drkm4mc.assessment.tasks.task import Task
from drkm4mc.assessment.tasks.time_task import TimeTask
from drkm4mc.outcomes.classes import Classes
from drkm4mc.outcomes.numbers import Numbers
from drkm4mc.outcomes.ordinal import Ordinal
from drkm4mc.outcomes.outcome import Outcome
from drkm4mc.outcomes.rates import Rates
from drkm4mc.outcomes.times.survival import TimeToEvent

Horizons = float | Sequence[float] | None
MOST_HORIZONS = 20
_TASKS: dict[type[Outcome], type[Task]] = {
    Classes: ClassTask,
    Ordinal: OrdinalTask,
    Numbers: NumberTask,
    Rates: RateTask,
    TimeToEvent: TimeTask,
}
_USES = {
    "horizon": "A horizon is for a time to an event",
    "threshold": "A threshold is for classes or a time to an event",
    "positive": "A positive class is for classes alone",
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


def tasks_by_horizon(outcome: Outcome, threshold: float | None, positive: Any, horizon: Horizons) -> list[Task]:
    horizons: Any = [horizon] if not np.iterable(horizon) else horizon
    if not 0 < len(horizons) <= MOST_HORIZONS:
        raise ValueError(f"There are {len(horizons):,} horizons. Give from 1 to {MOST_HORIZONS}.")
    return [make_task(outcome, threshold, positive, own) for own in dict.fromkeys(horizons)]
