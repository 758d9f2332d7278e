"""How much each of the user's columns matters: the rise in the Brier score when its values are shuffled."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from drkm4mc.assessment.completing import complete
from drkm4mc.assessment.intervals import Units
from drkm4mc.assessment.result import COLUMNS, LEVEL
from drkm4mc.constants import IMPORTANCE_REPEATS, IMPORTANCE_ROWS
from drkm4mc.missing.drawing import Drawer
from drkm4mc.missing.patterns import Subjects
from drkm4mc.options import check_choice
from drkm4mc.tables.labelled import LabelledRows

MAX_COLUMNS = 200
_FLOOR = 0.05

# From encoded points, and the row of the table that each came from, to probabilities of shape (n_points, n_classes).
Predictor = Callable[[np.ndarray, np.ndarray], np.ndarray]


def importance(
    predict: Predictor,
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
    names = list(spans) if columns is None else [str(name) for name in columns]
    for name in names:
        check_choice("column", name, spans)
    if len(names) > MAX_COLUMNS:
        raise ValueError(
            f"Importance takes at most {MAX_COLUMNS} columns at a time, not {len(names):,}. Choose some with "
            "columns=, such as the largest of relevance_."
        )
    subjects = subjects.at_most(IMPORTANCE_ROWS, rng).renumbered()
    units = Units(subjects.cluster)

    def rises(X: np.ndarray, subject: np.ndarray, weights: np.ndarray, repeats: int) -> np.ndarray:
        """Shape (n_names, 3): each column's mean rise, and its interval."""
        is_class = subjects.y[subject, None] == np.arange(subjects.n_classes)

        def brier(points: np.ndarray) -> np.ndarray:
            misses = ((predict(points, subjects.row[subject]) - is_class) ** 2).sum(axis=1)
            return np.bincount(subject, weights * misses / (2 if subjects.n_classes == 2 else 1), len(subjects))

        unshuffled = brier(X)
        donor_weight = np.maximum(weights, 0)
        by_column = (
            np.mean([brier(_shuffled(X, subject, spans[name], donor_weight, rng)) for _ in range(repeats)], axis=0)
            - unshuffled
            for name in names
        )
        return np.array([_with_interval(rise, subjects.weight, units) for rise in by_column])

    observed = rises(subjects.X, np.arange(len(subjects)), subjects.weight, IMPORTANCE_REPEATS)
    weighted = observed
    if not subjects.patterns.complete.all():
        completed = complete(subjects, rows.classes, _FLOOR, rng, population, n_refits=0)
        weighted = rises(completed.sample.X, completed.sample.subject, completed.weights(completed.sample), 2)
    table = pd.DataFrame(np.hstack([weighted, observed]), pd.Index(names, name="column"), COLUMNS)
    return table.sort_values("estimate", ascending=False, kind="stable")


def _shuffled(
    X: np.ndarray, subject: np.ndarray, span: slice, donor_weight: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """The column's observed values are replaced by those of random points. Its gaps stay where they are.

    A subject's points all get one value, so that its corrections still cancel.
    """
    observed = np.flatnonzero(~np.isnan(X[:, span.start]))
    shuffled = X.copy()
    if len(observed):
        chance = donor_weight[observed] / donor_weight[observed].sum()
        donor = rng.choice(observed, subject.max() + 1, p=chance)
        shuffled[observed, span] = X[donor[subject[observed]], span]
    return shuffled


def _with_interval(totals: np.ndarray, weight: np.ndarray, units: Units) -> tuple[float, float, float]:
    mean = totals.sum() / weight.sum()
    variance = units.variance((totals - mean * weight) / weight.sum())
    half_width = units.quantile(LEVEL) * np.sqrt(variance)
    return mean, mean - half_width, mean + half_width
