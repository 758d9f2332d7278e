"""How much each of the user's columns matters: the rise in the squared error when its values are shuffled."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from drkm4mc.assessment.estimation.aipw import AipwSample, aipw_sample, warn_of_withheld
from drkm4mc.assessment.estimation.cohort import Cohort, Forecaster, points_at_rows
from drkm4mc.assessment.estimation.intervals import Units
from drkm4mc.assessment.estimation.metrics import COLUMNS, LEVEL
from drkm4mc.assessment.measures.points import Points
from drkm4mc.assessment.tasks.follow_up import ShortFollowUpError
from drkm4mc.assessment.tasks.task import Task
from drkm4mc.missing.imputation.drawing import Drawer
from drkm4mc.missing.subjects import Subjects
from drkm4mc.options import check_choice
from drkm4mc.outcomes.labelled import LabelledRows

IMPORTANCE_REPEATS = 5  # permutations of each column: their noise against time
IMPORTANCE_ROWS = 5000  # the most rows that are permuted: the intervals' width against time
MAX_COLUMNS = 200


def importance(
    predict: Forecaster,
    task: Task,
    rows: LabelledRows,
    subjects: Subjects,
    columns: Sequence[str] | None,
    rng: np.random.Generator,
    population: Drawer | None = None,
) -> pd.DataFrame:
    """A row for each column, most important first, with the columns of `Assessment.metrics`.

    `subjects` are those of the `rows` that can be judged.
    """
    spans = dict(zip(rows.schema.names, rows.schema.spans, strict=True))
    spans = {name: span for name, span in spans.items() if name != rows.outcome.exposure_column}
    names = list(spans) if columns is None else [str(name) for name in columns]
    for name in names:
        check_choice("column", name, spans)
    if len(names) > MAX_COLUMNS:
        raise ValueError(
            f"Importance takes at most {MAX_COLUMNS} columns at a time, not {len(names):,}. Choose some with "
            "columns=, such as the largest of relevance_."
        )
    subjects = subjects.at_most(IMPORTANCE_ROWS, rng).renumbered()
    units = Units(subjects.cluster, subjects.weight)
    task = task.for_subjects(subjects)
    if task.shortfall:
        raise ShortFollowUpError(f"Importance is the rise in the {task.loss_title}, which needs {task.shortfall}.")

    def predicted(X: np.ndarray, subject: np.ndarray) -> np.ndarray:
        return predict(X, subjects.row[subject])

    def rises(X: np.ndarray, points: Points, repeats: int, aipw: AipwSample | None = None) -> np.ndarray:
        """Shape (n_names, 3): each column's mean rise, and its interval."""
        donor_weight = np.maximum(points.weights, 0)

        def misses(name: str) -> np.ndarray:
            shuffled = _shuffled(X, points.subject, spans[name], donor_weight, rng)
            return replace(points, forecasts=predicted(shuffled, points.subject)).squared_misses

        by_column = (np.mean([misses(name) for _ in range(repeats)], axis=0) - points.squared_misses for name in names)
        return np.reshape([_with_interval(rise, points, units, aipw) for rise in by_column], (-1, 3))

    as_given = points_at_rows(task, subjects, predicted(subjects.X, np.arange(len(subjects))))
    observed = weighted = rises(subjects.X, as_given, IMPORTANCE_REPEATS)
    withheld = None
    if not subjects.patterns.complete.all():
        aipw = aipw_sample(subjects, rng, population)
        sample = aipw.sample
        if_complete = Cohort(subjects, aipw, task).at_sample(predicted(sample.X, sample.subject))
        withheld = aipw.reason_to_withhold(if_complete.squared_misses)
        weighted = np.full_like(observed, np.nan) if withheld else rises(sample.X, if_complete, 2, aipw)
    table = pd.DataFrame(np.hstack([weighted, observed]), pd.Index(names, name="column"), COLUMNS)
    table.attrs["loss"] = task.loss_title
    if withheld:
        warn_of_withheld(withheld)
    return table.sort_values("observed" if withheld else "estimate", ascending=False, kind="stable")


def _shuffled(
    X: np.ndarray, subject: np.ndarray, span: slice, donor_weight: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """The column's observed values are replaced by those of random points. Its gaps stay where they are.

    A subject's points all get one value, so that its corrections still cancel.
    """
    observed = np.flatnonzero(~np.isnan(X[:, span.start]))
    shuffled = X.copy()
    if len(observed):
        probability = donor_weight[observed] / donor_weight[observed].sum()
        donor = rng.choice(observed, subject.max() + 1, p=probability)
        shuffled[observed, span] = X[donor[subject[observed]], span]
    return shuffled


def _with_interval(
    rise: np.ndarray, points: Points, units: Units, aipw: AipwSample | None
) -> tuple[float, float, float]:
    """The mean of each point's `rise`, and its interval."""
    shares = points.weights / points.weights.sum()
    mean = shares @ rise
    half_width = units.half_width(shares * (rise - mean), points.subject, LEVEL, aipw)
    return mean, mean - half_width, mean + half_width
