"""The measures under competing risks and delayed entry equal those of R's riskRegression, pec and survival."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import drkm4mc as km
from drkm4mc.assessment.estimation.cohort import points_at_rows
from drkm4mc.assessment.tasks.choosing import make_task
from drkm4mc.missing.subjects import Subjects
from drkm4mc.outcomes.labelled import read_labelled

FOLDER = Path(__file__).parents[1] / "fixtures" / "follow_up"
ROWS = pd.read_csv(FOLDER / "rows.csv")
CASES = {
    "competing": ("time", None, 0.8),
    "tied": ("months", None, 9.5),
    "entry": ("time", "entry", 0.8),
    "tied entry": ("months", "month_of_entry", 9.5),
}


@pytest.mark.parametrize(("case", "measure", "value"), pd.read_csv(FOLDER / "measures.csv").itertuples(index=False))
def test_a_measure_equals_rs(case, measure, value):
    time, entry, horizon = CASES[case]
    y = km.surv(ROWS[time], ROWS["state"], event_value=1, entry=entry and ROWS[entry])
    subjects = Subjects.from_rows(read_labelled(np.ones((len(y), 1)), y, groups=ROWS.index, kind="survival"))
    task = make_task(subjects.outcome, horizon=horizon).for_subjects(subjects)
    points = points_at_rows(task, subjects, task.from_column(ROWS[["risk"]].to_numpy()))
    if measure == "observed_risk":
        found = points.states_at(horizon)[1].mean()
    else:
        found = task.measures[measure].of(replace(points, pair_times=(0, horizon))).value
    assert found == pytest.approx(value, abs=1e-8)
