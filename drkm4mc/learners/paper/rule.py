"""The rule of a machine with a fixed kernel: f on scaled columns, averaged over what a row's gaps might hold."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from drkm4mc.learners.paper.calibration import calibrated_probabilities
from drkm4mc.learners.paper.machine.kernels import Expansion
from drkm4mc.learners.paper.machine.settings import Settings
from drkm4mc.missing.imputation.population import Population, average_over_gaps
from drkm4mc.options import Estimand
from drkm4mc.outcomes.classes import Classes
from drkm4mc.tables.scaling import Scaling

PREDICTION_TASK_CELLS = 2**22  # small enough that a long prediction is shared among the cores and can be interrupted


@dataclass(frozen=True)
class FixedKernelRule:
    """`slopes`, of shape (2,), is the calibration, if the fit was cross-validated."""

    scaling: Scaling
    function: Expansion
    completion: Population
    slopes: np.ndarray | None
    n_jobs: int | None = 1
    verbose: bool = False

    future_gaps: ClassVar[Estimand] = "random"
    relevance: ClassVar[None] = None
    far_values: ClassVar[str] = "This kernel cannot predict well for such a row; the default one can."

    @classmethod
    def of(
        cls, scaling: Scaling, function: Expansion, population: Population, classes: Classes, settings: Settings
    ) -> Self:
        """Not yet calibrated. A row's gaps are averaged over with the classes in their weighted shares."""
        if np.ptp(classes.weight) > 0:
            shares = population.normals.prior * classes.weight
            population = population.with_prior(shares / shares.sum())
        return cls(scaling, function, population, None, settings.n_jobs, verbose=settings.label is not None)

    def hiding_small_classes(self, is_small: np.ndarray, shares: np.ndarray) -> Self:
        """A small class's function becomes a constant. Its slopes were in proportion to its rows' values."""
        if not is_small.any() or self.holds_rows:
            return self
        is_kept = ~is_small if len(is_small) > 2 else np.zeros(1)
        return replace(self, function=replace(self.function, coef=self.function.coef * is_kept))

    @property
    def has_probabilities(self) -> bool:
        return self.slopes is not None

    @property
    def holds_rows(self) -> bool:
        return not self.function.kernel.is_linear

    def check_shapes(self, width: int, n_functions: int) -> None:
        """NumPy would broadcast some wrong shapes into wrong values."""
        function = self.function
        n_terms = width if function.kernel.is_linear else len(function.centres)
        shapes = self.scaling.centre.shape, function.coef.shape, function.intercept.shape
        if shapes != ((width,), (n_terms, n_functions), (n_functions,)):
            raise ValueError("The function's arrays do not fit together.")
        if self.slopes is not None and (self.slopes.shape != (2,) or not (self.slopes > 0).all()):
            raise ValueError("The calibration needs two positive slopes.")

    def probabilities(self, values: np.ndarray) -> np.ndarray:
        if self.slopes is None:
            raise ValueError("Probabilities are calibrated on held-out folds. Fit with cv=5 rather than cv=None.")
        return calibrated_probabilities(values, self.slopes)

    def at_complete_rows(self, X: np.ndarray) -> np.ndarray:
        return self.function(self.scaling(X))

    def __call__(self, X: np.ndarray) -> np.ndarray:
        block_rows = max(64, PREDICTION_TASK_CELLS // max(1, len(self.function.centres)))
        label = "predicting" if self.verbose else None
        return average_over_gaps(self.at_complete_rows, X, self.completion, self.n_jobs, block_rows, label)
