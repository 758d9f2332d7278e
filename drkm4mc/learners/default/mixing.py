"""Putting the kernel and the trees together, as a function for each estimand.

The trees learn from the rows as they stand. What separates the two estimands is learnt by the kernel, under signed
weights, and is added to the mixture as a whole.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from drkm4mc.learners.default.as_given import Mixture
from drkm4mc.learners.default.kernel.basis import LearntFunction
from drkm4mc.learners.default.learnt_kernel import LearntKernel
from drkm4mc.learners.default.rule import MixedFunction
from drkm4mc.outcomes.recalibration import Recalibration


class KernelSolution(NamedTuple):
    """A function of the kernel alone, and the recalibration that the folds found for it."""

    kernel: LearntKernel
    coordinates: np.ndarray
    recalibration: Recalibration

    def function(self) -> LearntFunction:
        return self.kernel.function(self.coordinates, self.recalibration)


def mixed_functions(
    as_given: KernelSolution, weighted: KernelSolution | None, mixture: Mixture
) -> tuple[MixedFunction, MixedFunction]:
    """For the rows as they stand, and had they been complete."""
    tree_share, recalibration = mixture
    kernel_part = as_given.kernel.function((1 - tree_share) * as_given.coordinates, recalibration)
    mixed = MixedFunction(kernel_part, recalibration.slope * tree_share)
    if weighted is None:
        return mixed, mixed
    corrected = weighted.function()
    if tree_share == 0 or weighted.kernel is not as_given.kernel:  # the fit as given is no guide to the other
        return mixed, MixedFunction(corrected, 0.0)
    correction = corrected.coef - as_given.function().coef
    return mixed, replace(mixed, kernel=replace(kernel_part, coef=kernel_part.coef + correction))
