"""What a learner hands back to `train`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from drkm4mc.learners.default.rule import LearntKernelRule
from drkm4mc.learners.estimands import EstimandContrast
from drkm4mc.learners.paper.rule import FixedKernelRule
from drkm4mc.learners.tuning.grid import Candidate
from drkm4mc.missing.imputation.population import Population
from drkm4mc.missing.subjects import Subjects
from drkm4mc.missing.weighting.sample import WeightedSample
from drkm4mc.options import Estimand
from drkm4mc.tables.ranges import Ranges


class FoldModel(NamedTuple):
    """The table's rows that a fold held out, and its fit under the chosen settings."""

    held_rows: np.ndarray
    values: Callable[[np.ndarray], np.ndarray]
    probabilities: Callable[[np.ndarray], np.ndarray]

    def predict(self, X: np.ndarray) -> np.ndarray:
        """From encoded rows to probabilities of shape (n_rows, n_classes)."""
        return self.probabilities(self.values(X))


@dataclass(frozen=True)
class LearnerFit:
    """A rule, the sample that it was trained on, and the facts of its fit.

    Attributes
    ----------
    searched : Subjects or None
        The rows that were cross-validated.
    fold_models : dict
        For each estimand that the rule offers, the folds' fits.
    """

    rule: LearntKernelRule | FixedKernelRule
    population: Population
    ranges: Ranges
    sample: WeightedSample
    chosen: Candidate
    kernel: str
    loss: str
    route: str
    n_centres: int
    cv_results: dict[str, np.ndarray] = field(default_factory=dict)
    searched: Subjects | None = None
    fold_models: dict[Estimand, list[FoldModel]] = field(default_factory=dict)
    contrast: EstimandContrast | None = None
    tree_share: float = 0.0
    line_share: float = 0.0
    imputed_share: float = 1.0
    unskewed: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
