"""Judging a fitted model on new labelled rows that may have gaps."""

from collections.abc import Sequence

import numpy as np

from drkm4mc.assessment.completing import Completed, complete
from drkm4mc.assessment.decisions import Decision
from drkm4mc.assessment.measures import Points
from drkm4mc.assessment.result import Assessment, Predictions, assess
from drkm4mc.missing.patterns import Subjects
from drkm4mc.model.fitted import FittedModel
from drkm4mc.options import Seed, check_fraction, random_streams
from drkm4mc.tables.classes import class_probabilities
from drkm4mc.tables.labelled import LabelledRows


def tables_to_predict(subjects: Subjects, completed: Completed) -> list[tuple[np.ndarray, np.ndarray]]:
    """The rows as they stand, then each weighted sample: its encoded points, and the subject of each."""
    samples = (completed.sample, *completed.refits)
    return [(subjects.X, np.arange(len(subjects))), *((sample.X, sample.subject) for sample in samples)]


def gather(chances: Sequence[np.ndarray], subjects: Subjects, completed: Completed, decision: Decision) -> Predictions:
    """`chances` has the probabilities for each of `tables_to_predict`."""
    weights = [subjects.weight, *map(completed.weights, (completed.sample, *completed.refits))]
    as_given, if_complete, *refits = (
        Points(subjects.y[subject], decision(own), own, weight, subject, decision.positive)
        for (_, subject), own, weight in zip(tables_to_predict(subjects, completed), chances, weights, strict=True)
    )
    return Predictions(as_given, if_complete, refits)


def chances_of(model: FittedModel, X: np.ndarray) -> np.ndarray:
    """Probabilities at encoded rows. A fit without calibration gets stand-ins that rank the rows as it does."""
    values = model.values(X)
    return model.probabilities(values) if model.rule.has_probabilities else class_probabilities(values)


def evaluate(
    model: FittedModel, rows: LabelledRows, decision: Decision, min_propensity: float, random_state: Seed
) -> Assessment:
    if decision.threshold is not None and not model.rule.has_probabilities:
        raise ValueError("A threshold needs probabilities. Fit with cv=5 rather than cv=None.")
    model.warn_of_far_values(rows.X)
    subjects = Subjects.from_rows(rows)
    rng = random_streams(random_state)[0]
    completed = complete(
        subjects, model.classes, check_fraction("min_propensity", min_propensity), rng, model.population
    )
    chances = [chances_of(model, X) for X, _ in tables_to_predict(subjects, completed)]
    predictions = gather(chances, subjects, completed, decision)
    return Assessment(**assess(predictions, subjects, completed, model.classes, decision, model.rule.has_probabilities))
