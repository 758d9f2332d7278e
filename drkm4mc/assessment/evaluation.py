"""Estimating a fitted model's error from labelled rows that have gaps."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from drkm4mc.missing.gaussian import ClassNormals
from drkm4mc.missing.normal import NormalImputer
from drkm4mc.missing.patterns import Subjects
from drkm4mc.missing.recipe import Recipe
from drkm4mc.missing.sample import WeightedSample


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
    share, n = weight / weight.sum(), len(values)
    mean = float(share @ values)
    return mean, float(np.sqrt(np.sum((share * (values - mean)) ** 2) * n / (n - 1)))


def estimate_error(
    predict: Callable[[np.ndarray], np.ndarray],
    subjects: Subjects,
    recipe: Recipe,
    normals: ClassNormals,
    floor: float,
    rng: np.random.Generator,
) -> ErrorEstimate:
    """The propensity model is fitted on these rows. Imputations come from `normals`, fitted on others."""
    if len(subjects) < 2:
        raise ValueError("An error rate needs at least two labelled rows.")
    corrected = subjects.patterns.complete.all() or not recipe.lacks_complete_rows(subjects)
    floor, imputer = floor if corrected else 1.0, NormalImputer()
    imputer.normals_ = normals
    sample = recipe.nuisance(subjects, rng, imputer).sample(subjects, [floor], rng)
    error, spread = mean_and_standard_error(subject_errors(sample, predict(sample.X), floor), subjects.weight)
    observed = mean_and_standard_error(predict(subjects.X) != subjects.y, subjects.weight)
    complete = int(subjects.patterns.complete.sum())
    return ErrorEstimate(min(max(error, 0.0), 1.0), spread, *observed, len(subjects), complete, bool(corrected))
