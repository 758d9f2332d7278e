"""Estimating a fitted model's error from labelled rows that have gaps."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from drkm4mc.constants import EVALUATION_IMPUTATIONS
from drkm4mc.missing.methods import DR
from drkm4mc.missing.patterns import Subjects
from drkm4mc.missing.recipe import Recipe
from drkm4mc.missing.sample import WeightedSample
from drkm4mc.model.fitted import FittedModel
from drkm4mc.options import Seed, check_fraction, random_streams
from drkm4mc.parallel import single_threaded_blas
from drkm4mc.tables.classes import winners
from drkm4mc.tables.labelled import LabelledRows


@dataclass(frozen=True, repr=False)
class ErrorEstimate:
    """`error` is the doubly robust estimate of the error rate had the rows been complete.

    `observed_error` is the share of the rows that are misclassified as they stand, gaps and all.
    """

    error: float
    standard_error: float
    observed_error: float
    observed_standard_error: float
    rows: int
    complete_rows: int
    corrected: bool

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        """A normal confidence interval for `error`."""
        half = float(ndtri((1 + level) / 2)) * self.standard_error
        return max(0.0, self.error - half), min(1.0, self.error + half)

    def __repr__(self) -> str:
        low, high = self.interval()
        how = "doubly robust" if self.corrected else "from imputations alone: too few rows are complete"
        return (
            f"Rows                    {self.rows:,}, of which {self.complete_rows:,} complete\n"
            f"Error without gaps      {self.error:.1%} (standard error {self.standard_error:.1%}; "
            f"95% interval {low:.1%} to {high:.1%}; {how})\n"
            f"Error on rows as given  {self.observed_error:.1%} (standard error {self.observed_standard_error:.1%})"
        )


def subject_errors(sample: WeightedSample, predicted: np.ndarray, floor: float) -> np.ndarray:
    """Each subject's signed-weighted errors. Their mean estimates the error rate, and they are independent."""
    return np.bincount(sample.subject, sample.weights(floor) * (predicted != sample.y), len(sample.propensity))


def mean_and_standard_error(values: np.ndarray, weight: np.ndarray) -> tuple[float, float]:
    share = weight / weight.sum()
    mean = float(share @ values)
    variance = np.sum((share * (values - mean)) ** 2) * len(values) / (len(values) - 1)
    return mean, float(np.sqrt(variance))


def evaluate(model: FittedModel, rows: LabelledRows, min_propensity: float, random_state: Seed) -> ErrorEstimate:
    """The propensity model is fitted on these rows. Imputations come from the model's own population."""
    subjects = Subjects.from_rows(rows)
    recipe = Recipe(DR, n_imputations=EVALUATION_IMPUTATIONS)
    recipe.check(subjects, model.classes)
    floor = check_fraction("min_propensity", min_propensity)
    if len(subjects) < 2:
        raise ValueError("An error rate needs at least two labelled rows.")
    corrected = bool(subjects.patterns.complete.all() or not recipe.lacks_complete_rows(subjects))
    if not corrected:
        floor = 1.0
    rng = random_streams(random_state)[0]
    with single_threaded_blas():
        sample = recipe.nuisance(subjects, rng, model.population).sample(subjects, [floor], rng)
    errors = subject_errors(sample, winners(model.values(sample.X)), floor)
    error, standard_error = mean_and_standard_error(errors, subjects.weight)
    wrong_as_given = winners(model.values(subjects.X)) != subjects.y
    observed_error, observed_standard_error = mean_and_standard_error(wrong_as_given, subjects.weight)
    return ErrorEstimate(
        error=float(np.clip(error, 0, 1)),
        standard_error=standard_error,
        observed_error=observed_error,
        observed_standard_error=observed_standard_error,
        rows=len(subjects),
        complete_rows=int(subjects.patterns.complete.sum()),
        corrected=corrected,
    )
