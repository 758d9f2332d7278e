"""What either kind of machine hands back to `train`."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from drkm4mc.missing.completion import Population
from drkm4mc.missing.sample import WeightedSample
from drkm4mc.model.fixed_kernel import FixedKernelRule
from drkm4mc.model.learnt_kernel import LearntKernelRule
from drkm4mc.model.questions import Questions
from drkm4mc.tuning.grid import Candidate


class HeldOutChances(NamedTuple):
    """Out of fold: probabilities of shape (n_points, n_classes), and the points' classes and signed weights."""

    chances: np.ndarray
    y: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True)
class Machine:
    """A rule, the sample that it was trained on, and the facts of its fit.

    Attributes
    ----------
    search_rows : int or None
        The rows that were cross-validated.
    if_complete, as_given : HeldOutChances or None
        On the weighted sample, and on the rows as they stand.
    """

    rule: LearntKernelRule | FixedKernelRule
    population: Population
    sample: WeightedSample
    chosen: Candidate
    kernel: str
    sigma: float | None
    route: str
    n_centres: int
    cv_results: dict[str, np.ndarray] = field(default_factory=dict)
    search_rows: int | None = None
    if_complete: HeldOutChances | None = None
    as_given: HeldOutChances | None = None
    questions: Questions | None = None
    relevance: np.ndarray | None = None
    unskewed: list[str] = field(default_factory=list)
