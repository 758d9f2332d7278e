"""For a time to an event: the numbers at risk, and the length of the follow-up."""

from functools import singledispatch

import numpy as np
import pandas as pd

from drkm4mc.assessment.results.result import Assessment
from drkm4mc.assessment.tasks.task import Task
from drkm4mc.assessment.tasks.time_task import TimeTask
from drkm4mc.model.description import Lines, three_digits
from drkm4mc.outcomes.times.risk_sets import hazard_steps, product_limit

_SHOWN_TIMES = 5


@singledispatch
def follow_up_tables(task: Task, result: Assessment) -> dict[str, pd.DataFrame]:
    return {}


@follow_up_tables.register
def _numbers_at_risk(task: TimeTask, result: Assessment) -> dict[str, pd.DataFrame]:
    from matplotlib import ticker  # slow to import

    y = result.given.rows.y
    last = min(y["time"].max(), task.outcome.hazard.follow_up)
    round_times = np.array(ticker.MaxNLocator(_SHOWN_TIMES).tick_values(task.origin, last))
    times = np.union1d(round_times[(task.origin <= round_times) & (round_times <= last)], result.horizons)
    has_ended = y["time"] <= times[:, None]
    counts = {"At risk": (y["entry"] <= times[:, None]) & (y["time"] >= times[:, None])}
    counts["Events so far"] = has_ended & y["event"]
    if task.outcome.coding.competing:
        counts["Competing events so far"] = has_ended & (y["cause"] > 1)
    counts["Censored so far"] = has_ended & (y["cause"] == 0)
    table = pd.DataFrame({name: rows.sum(axis=1) for name, rows in counts.items()}, [f"{time:g}" for time in times])
    return {"Numbers at risk, by time": table.T.map("{:,}".format)}


@singledispatch
def follow_up_lines(task: Task, result: Assessment) -> Lines:
    return []


@follow_up_lines.register
def _length_of_follow_up(task: TimeTask, result: Assessment) -> Lines:
    """The median is by the reverse Kaplan–Meier estimate (Schemper and Smith, 1996), from each row's entry."""
    y, weight = result.given.rows.y, result.given.rows.weight
    duration = y["time"] - np.maximum(y["entry"], 0)
    staying = product_limit(hazard_steps(np.full(len(y), -np.inf), duration, weight * (y["cause"] == 0), weight))
    halved = staying.times[staying.values <= 0.5 + 1e-12]
    median = f"median {three_digits(halved[0])}" if len(halved) else "its median is not reached"
    return [
        (
            "Follow-up",
            f"{median}, by the reverse Kaplan–Meier estimate; {three_digits(duration.sum())} over all the rows",
        )
    ]
