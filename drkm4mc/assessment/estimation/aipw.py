"""A weighted sample that stands for labelled rows had they been complete, and how far it can be trusted.

The imputer draws each gap given the row's label, so on its own it can make any model look good, or bad. Complete
rows correct it, but only as far as rows like theirs were ever complete. The rest of its work is *unchecked*.
"""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from drkm4mc.learners.tuning.grid import AIPW_FLOOR_RATE, judging_floor
from drkm4mc.missing.imputation.drawing import Drawer
from drkm4mc.missing.subjects import Subjects
from drkm4mc.missing.weighting.methods import DR
from drkm4mc.missing.weighting.recipe import FEW_COMPLETE_ROWS, Recipe
from drkm4mc.missing.weighting.sample import WeightedSample
from drkm4mc.parallel import single_threaded_blas

EVALUATION_IMPUTATIONS = 10  # copies of each row: the draws' noise against time
MOST_IMPUTER_SHARE = 0.5  # of the rows, for which the imputer alone may answer before the figures are withheld
HARMLESS_SLACK = 0.1  # unless it could move the Brier score by no more than this share: the model hardly needs it
SITE_SHARE = 0.05  # of the rows. A group so large is a site, for which other groups' complete rows cannot answer


class WithheldWarning(UserWarning):
    """A table of results has NaN for figures that the rows cannot support."""


@dataclass(frozen=True)
class AipwSample:
    """The doubly robust sample of some subjects.

    Attributes
    ----------
    corrected : bool
        Whether enough rows are complete for the propensity model to be used.
    unchecked : ndarray of shape (n_subjects,)
        The share of each row's imputations that no complete row corrects; 0 for a complete row.
    """

    sample: WeightedSample
    floor: float
    corrected: bool
    unchecked: np.ndarray
    imputer: Drawer | None = None

    @cached_property
    def weights(self) -> np.ndarray:
        """Signed, shape (n_points,)."""
        return self.sample.weights(self.floor) * self.sample.row_weight

    @property
    def imputer_share(self) -> float:
        """The share of the rows for which the imputer alone answers."""
        return float(np.average(self.unchecked, weights=self.sample.subject_weight))

    def slack(self, influence: np.ndarray) -> float:
        """How far an estimate may be off if the unchecked imputations are wrong, from each point's `influence` on it.

        Each row's part in it is allowed to move by its standard deviation over that row's copies. That is the most
        that reweighting the copies could do within a χ² distance of 1, as by keeping only the worse half of them.
        """
        copies = np.flatnonzero((self.sample.anchor > 0) & (self.unchecked[self.sample.subject] > 0))
        subjects, owner, n_copies = np.unique(self.sample.subject[copies], return_inverse=True, return_counts=True)
        deviations = influence[copies] - (np.bincount(owner, influence[copies]) / n_copies)[owner]
        spread = np.sqrt(np.bincount(owner, deviations**2) / np.maximum(n_copies - 1, 1))
        return float(self.unchecked[subjects] @ (n_copies * spread))

    def reason_to_withhold(self, squared_misses: np.ndarray) -> str | None:
        """Why no figure can be given for a model with these `squared_misses` at the points, or None if one can."""
        total = self.weights.sum()
        brier = self.weights @ squared_misses / total
        if brier < 0:
            return "a few rows' corrections outweigh all the others, and would make the squared error negative"
        is_harmless = self.slack(self.weights * squared_misses / total) <= HARMLESS_SLACK * brier
        if is_harmless or self.imputer_share <= MOST_IMPUTER_SHARE:
            return None
        return (
            f"about {self.imputer_share:.0%} of the rows had next to no chance of being complete, so they "
            "would rest mostly on an imputer that has seen the labels"
        )


def aipw_sample(
    subjects: Subjects,
    rng: np.random.Generator,
    population: Drawer | None = None,
    floor: float | None = None,
    n_imputations: int = EVALUATION_IMPUTATIONS,
) -> AipwSample:
    """The propensity model is fitted on these rows, and so is the imputer unless a model's `population` is given.

    The default `floor` falls as the rows grow.
    """
    recipe = Recipe(DR, imputer="mixed", n_imputations=n_imputations, adaptive=True)
    if len(subjects.patterns.masks) > 1:
        subjects = replace(subjects, propensity=None)  # the corrections need each pattern's own
    corrected = not (recipe.needs_propensity(subjects) and recipe.lacks_complete_rows(subjects))
    if floor is None or not corrected:
        floor = judging_floor(recipe, subjects, len(subjects), AIPW_FLOOR_RATE)

    with single_threaded_blas():
        nuisance = recipe.nuisance(subjects, rng, population)
        sample = nuisance.sample(subjects, [floor], rng)
        unchecked = nuisance.unchecked(subjects, floor)
    unchecked = np.maximum(unchecked, _in_a_site_without_complete_rows(subjects))
    return AipwSample(sample, floor, corrected, unchecked, nuisance.imputer)


def _in_a_site_without_complete_rows(subjects: Subjects) -> np.ndarray:
    """The propensity model does not see the groups, and would let other sites' rows stand in. Shape (n_rows,)."""
    n_rows = np.bincount(subjects.cluster)
    n_complete = np.bincount(subjects.cluster, subjects.patterns.complete)
    is_site = n_rows >= max(SITE_SHARE * len(subjects), FEW_COMPLETE_ROWS)
    return (is_site & (n_complete == 0))[subjects.cluster]


def withheld_note(reason: str) -> str:
    return f"The figures had the rows been complete are not given: {reason}."


def warn_of_withheld(reason: str) -> None:
    """For a bare table of results, which has no place for the reason."""
    warnings.warn(f"{withheld_note(reason)} They are NaN.", WithheldWarning, stacklevel=4)
