"""What the default learner asks of a fit."""

from dataclasses import dataclass

from drkm4mc.learners.plan import FitPlan
from drkm4mc.missing.subjects import Subjects
from drkm4mc.options import ImputerName


@dataclass(frozen=True)
class DefaultPlan(FitPlan):
    """`is_stacked` if a line and boosted trees are stacked with the learnt kernel."""

    is_stacked: bool

    keeps_ranks = True

    @property
    def holds_rows(self) -> bool:
        return False

    def usual_imputer(self, subjects: Subjects) -> ImputerName:
        return "mixed"

    def own_memory(self, subjects: Subjects) -> float:
        return self.recipe.points(subjects) * (4.0 * subjects.X.shape[1] + 48 * subjects.outcome.loss.n_functions)
