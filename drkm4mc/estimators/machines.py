"""What either kind of machine hands back to `train`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from drkm4mc.missing.completion import NormalPopulation
from drkm4mc.missing.mixed import MixedModel
from drkm4mc.missing.patterns import Subjects
from drkm4mc.missing.sample import WeightedSample
from drkm4mc.model.fixed_kernel import FixedKernelRule
from drkm4mc.model.learnt_kernel import LearntKernelRule
from drkm4mc.model.questions import Questions
from drkm4mc.options import Question
from drkm4mc.tuning.grid import Candidate


class FoldModel(NamedTuple):
    """The table's rows that a fold held out, and its fit under the chosen settings."""

    held_rows: np.ndarray
    values: Callable[[np.ndarray], np.ndarray]
    probabilities: Callable[[np.ndarray], np.ndarray]

    def predict(self, X: np.ndarray) -> np.ndarray:
        """From encoded rows to probabilities of shape (n_rows, n_classes)."""
        return self.probabilities(self.values(X))


@dataclass(frozen=True)
class Machine:
    """A rule, the sample that it was trained on, and the facts of its fit.

    Attributes
    ----------
    searched : Subjects or None
        The rows that were cross-validated.
    fold_models : dict
        For each question that the rule can answer, the folds' fits.
    """

    rule: LearntKernelRule | FixedKernelRule
    population: NormalPopulation | MixedModel
    sample: WeightedSample
    chosen: Candidate
    kernel: str
    sigma: float | None
    route: str
    n_centres: int
    cv_results: dict[str, np.ndarray] = field(default_factory=dict)
    searched: Subjects | None = None
    fold_models: dict[Question, list[FoldModel]] = field(default_factory=dict)
    questions: Questions | None = None
    unskewed: list[str] = field(default_factory=list)
