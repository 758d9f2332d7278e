"""Judging a fitted model on new labelled rows that may have gaps."""

import numpy as np

from drkm4mc.assessment.aipw import aipw_sample
from drkm4mc.assessment.decisions import Decision
from drkm4mc.assessment.predictions import gather
from drkm4mc.assessment.result import Assessment, assess
from drkm4mc.missing.subjects import Subjects
from drkm4mc.missing.weighting.methods import DR
from drkm4mc.missing.weighting.recipe import Recipe
from drkm4mc.model.fitted import FittedModel
from drkm4mc.options import Seed, check_fraction, random_streams
from drkm4mc.outcomes.labelled import LabelledRows
from drkm4mc.outcomes.log_odds import class_probabilities


def probabilities_of(model: FittedModel, X: np.ndarray) -> np.ndarray:
    """Probabilities at encoded rows. A fit without calibration gets stand-ins that rank the rows as it does."""
    values = model.values(X)
    return model.probabilities(values) if model.rule.has_probabilities else class_probabilities(values)


def evaluate(
    model: FittedModel, rows: LabelledRows, decision: Decision, min_propensity: float | None, random_state: Seed
) -> Assessment:
    has_probabilities = model.rule.has_probabilities
    if decision.threshold is not None and not has_probabilities:
        raise ValueError("A threshold needs probabilities. Fit with cv=5 rather than cv=None.")
    model.warn_of_far_values(rows.X)
    subjects = Subjects.from_rows(rows)
    Recipe(DR).check(subjects)
    floor = None if min_propensity is None else check_fraction("min_propensity", min_propensity)
    aipw = aipw_sample(subjects, random_streams(random_state)[0], model.population, floor)
    probabilities = [probabilities_of(model, X) for X in (subjects.X, aipw.sample.X)]
    predictions = gather(probabilities, subjects, aipw, decision)
    fields = assess(predictions, rows, subjects, aipw, decision, has_probabilities)
    return Assessment(**fields, about_model=model.summary.choice_notes())
