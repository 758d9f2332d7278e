"""A user's options, checked: all that a fit needs besides the rows."""

from dataclasses import dataclass
from typing import Literal

from drkm4mc.criteria import Criterion
from drkm4mc.machine.settings import Settings
from drkm4mc.missing.recipe import Recipe
from drkm4mc.options import Candidates, LossName, Seed
from drkm4mc.tuning.folds import Folds

ClassWeight = dict[object, float] | Literal["balanced"] | None


@dataclass(frozen=True)
class FitPlan:
    recipe: Recipe
    settings: Settings
    loss_name: LossName
    lam: Candidates
    sigma: Candidates
    floor: Candidates
    standardize: bool
    unskew: bool
    class_weight: ClassWeight
    cv: Folds | None
    criterion: Criterion
    random_state: Seed

    def progress(self, stage: str) -> str | None:
        """The label of a stage's progress bar, or None for no bar."""
        return self.settings.label and stage
