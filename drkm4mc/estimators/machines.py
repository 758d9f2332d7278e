"""What either kind of machine hands back to `train`."""

from dataclasses import dataclass, field

import numpy as np

from drkm4mc.missing.completion import Population
from drkm4mc.missing.sample import WeightedSample
from drkm4mc.model.fixed_kernel import FixedKernelRule
from drkm4mc.model.learnt_kernel import LearntKernelRule
from drkm4mc.model.questions import Questions
from drkm4mc.tuning.grid import Candidate


@dataclass(frozen=True)
class Machine:
    """A rule, the sample that it was trained on, and the facts of its fit.

    Attributes
    ----------
    search_rows : int or None
        The rows that were cross-validated.
    cv_error, observed_cv_error : float or None
        Had the rows been complete, and as they stand.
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
    cv_error: float | None = None
    observed_cv_error: float | None = None
    questions: Questions | None = None
    relevance: np.ndarray | None = None
    unskewed: list[str] = field(default_factory=list)
