"""A user's options, checked: all that a fit needs besides the rows."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import ClassVar

from drkm4mc.criteria.scores import Criterion
from drkm4mc.learners.tuning.folds import Folding
from drkm4mc.missing.subjects import Subjects
from drkm4mc.missing.weighting.recipe import Recipe
from drkm4mc.options import Candidates, FutureGaps, ImputerName, Seed
from drkm4mc.outcomes.classes import ClassWeight


@dataclass(frozen=True)
class FitPlan(ABC):
    """Each learner has its own kind. `chooses_imputer` leaves the imputer to `usual_imputer`."""

    recipe: Recipe
    chooses_imputer: bool
    lam: Candidates
    floor: Candidates
    future_gaps: FutureGaps
    class_weight: ClassWeight
    criterion: Criterion
    n_components: int | None
    memory: float
    n_jobs: int | None
    verbose: bool
    random_state: Seed
    folding: Folding | None = field(default=None, kw_only=True)

    keeps_ranks: ClassVar[bool]  # whether an ordered category is one number, or an indicator for each level

    @property
    @abstractmethod
    def holds_rows(self) -> bool:
        """Whether the model will be made of its training rows."""

    @abstractmethod
    def usual_imputer(self, subjects: Subjects) -> ImputerName: ...

    @abstractmethod
    def own_memory(self, subjects: Subjects) -> float:
        """The bytes that the learner keeps beside the weighted sample."""

    def progress(self, stage: str) -> str | None:
        """The label of a stage's progress bar, or None for no bar."""
        return stage if self.verbose else None
