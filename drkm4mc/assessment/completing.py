"""Weighted samples that stand for labelled rows, had they been complete."""

from dataclasses import dataclass, replace

import numpy as np

from drkm4mc import constants
from drkm4mc.missing.drawing import Drawer
from drkm4mc.missing.methods import DR
from drkm4mc.missing.patterns import Subjects
from drkm4mc.missing.recipe import Recipe
from drkm4mc.missing.sample import WeightedSample
from drkm4mc.parallel import single_threaded_blas


@dataclass(frozen=True)
class Completed:
    """The doubly robust sample of some subjects, and others from nuisance models fitted on resamples of them.

    Attributes
    ----------
    corrected : bool
        Whether enough rows are complete for the propensity model to be used.
    imputer_share : float
        The share of the rows that had next to no chance of being complete, for which the imputer alone answers.
    """

    sample: WeightedSample
    refits: list[WeightedSample]
    floor: float
    corrected: bool
    imputer_share: float

    def weights(self, sample: WeightedSample) -> np.ndarray:
        return sample.weights(self.floor) * sample.subject_weight[sample.subject]


def complete(
    subjects: Subjects,
    classes: np.ndarray,
    floor: float,
    rng: np.random.Generator,
    population: Drawer | None = None,
    n_refits: int = constants.NUISANCE_REFITS,
) -> Completed:
    """The propensity model is fitted on these rows, and so is the imputer unless a model's `population` is given."""
    recipe = Recipe(DR, imputer="mixed", n_imputations=constants.EVALUATION_IMPUTATIONS, thrifty=True)
    recipe.check(subjects, classes)
    has_gaps = recipe.needs_propensity(subjects)
    corrected = not (has_gaps and recipe.lacks_complete_rows(subjects))
    floor = floor if corrected else 1.0

    can_refit_imputer = (~np.isnan(subjects.X)).sum(axis=0).min() >= constants.REFIT_LEAST_OBSERVED
    refit_recipe = replace(recipe, n_imputations=constants.REFIT_IMPUTATIONS)
    refits = []
    with single_threaded_blas():
        sample = recipe.nuisance(subjects, rng, population).sample(subjects, [floor], rng)
        for _ in range(n_refits if has_gaps else 0):
            weight = subjects.weight * rng.exponential(size=subjects.cluster.max() + 1)[subjects.cluster]
            resample = replace(subjects, weight=weight / weight.mean())
            nuisance = refit_recipe.nuisance(resample, rng, None if can_refit_imputer else population)
            refits.append(nuisance.sample(subjects, [floor], rng))
    return Completed(sample, refits, floor, corrected, _imputer_share(sample, floor))


def _imputer_share(sample: WeightedSample, floor: float) -> float:
    """From the propensities, if every row has one. Otherwise it is the share that the complete rows fail to cover."""
    shares = sample.subject_weight / sample.subject_weight.sum()
    if floor < 1 and not np.isnan(sample.propensity).any():
        return float(shares @ (sample.propensity < max(floor, constants.UNSUPPORTED_PROPENSITY)))
    return float(np.clip(1 - sample.shares(floor)[~sample.imputed].sum(), 0, 1))
